//! Authors, reviewers and a target, for the tests of review and of landing.

use drover_tests::Sandbox;
use serde_json::Value;

use crate::repository::{WORKTREE, sh, with_repository};

/// Fails if there is a file called `bad`, or both `oil` and `water`. It notes each commit that it passes.
pub const CHECK: &str = r#"verify = 'if [ -e bad ] || [ -e oil -a -e water ]; then echo "it does not mix"; exit 1; fi; git rev-parse HEAD >> ~/passed'"#;

/// A sandbox whose profile `author` has `settings`. Its worker keeps its brief as `brief-TASK-ATTEMPT`, and runs `$WORK`, or in a later
/// round `$AGAIN`.
pub fn with_author(settings: &str) -> Sandbox {
    let sandbox = with_repository();
    author(&sandbox, settings);
    sandbox
}

pub fn author(sandbox: &Sandbox, settings: &str) {
    let script = r#"cat > ~/brief-$DROVER_TASK-$DROVER_ATTEMPT
if grep -q 'was sent back' ~/brief-$DROVER_TASK-$DROVER_ATTEMPT; then eval "$AGAIN"; else eval "$WORK"; fi"#;
    sandbox.worker(
        "author",
        script,
        &format!("{WORKTREE}base = 'main'\nconcurrency = 8\nbackoff = 0\ntrip_after = 0\n{settings}"),
    );
}

/// Gives the sandbox the profile `critic`, which keeps its brief as `review-RUN` and runs `script`.
pub fn critic(sandbox: &Sandbox, script: &str, settings: &str) {
    sandbox.worker(
        "critic",
        &format!("cat > ~/review-$DROVER_RUN\n{script}"),
        &format!("backoff = 0\nconcurrency = 4\n{settings}"),
    );
}

#[track_caller]
pub fn write(sandbox: &Sandbox, work: &str, again: &str, options: &[&str]) -> String {
    let (work, again) = (format!("WORK={work}"), format!("AGAIN={again}"));
    sandbox.add(&[&["Change it", "--profile", "author", "--env", &work, "--env", &again], options].concat())
}

/// Runs the daemon until nothing moves by itself.
#[track_caller]
pub fn work(sandbox: &Sandbox) {
    let outcome = sandbox.run(&["daemon", "--until-idle"]);
    assert!(outcome.code <= 1, "{outcome:?}");
}

#[track_caller]
pub fn git(sandbox: &Sandbox, arguments: &str) -> String {
    sh(sandbox, &format!("git -C repo {arguments}"))
}

/// The names of the files of `revision`, but for those that every repository starts with.
#[track_caller]
pub fn files(sandbox: &Sandbox, revision: &str) -> String {
    let all = git(sandbox, &format!("ls-tree -r --name-only {revision}"));
    all.lines().filter(|name| !["file", ".gitignore"].contains(name)).collect::<Vec<_>>().join(" ")
}

pub fn states(sandbox: &Sandbox) -> String {
    let tasks = sandbox.json(&["list", "--all"]);
    tasks.as_array().unwrap().iter().map(|task| task["state"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// The data of the events of one kind.
pub fn told(sandbox: &Sandbox, kind: &str) -> Vec<Value> {
    sandbox
        .events()
        .into_iter()
        .filter(|event| event["kind"] == kind)
        .map(|event| event["data"].clone())
        .collect()
}

/// Gives `repo` the remote `origin`, a bare repository with its `main`, and `other`, somebody else's clone of that.
pub fn add_remote(sandbox: &Sandbox) {
    sh(
        sandbox,
        "git clone -q --bare repo origin.git; git -C origin.git config core.logAllRefUpdates true; git -C repo remote add origin ~/origin.git; git clone -q origin.git other",
    );
}

/// Has all of `works` done and approved with no daemon running, so that they are queued together, in this order.
#[track_caller]
pub fn queue_up(sandbox: &Sandbox, works: &[(&str, &str)]) {
    let tasks: Vec<String> = works.iter().map(|(first, again)| write(sandbox, first, again, &[])).collect();
    work(sandbox);
    tasks.iter().for_each(|task| _ = sandbox.ok(&["approve", task]));
}
