//! A confined profile, and ways to see what its runs could do.

use drover_tests::{Sandbox, skip};

use crate::repository::with_repository;

pub const SCRATCH: &str = "workspace = 'scratch'\n";
/// In a script, `can COMMAND` prints the command if it succeeds, and `await NAME` waits for that file in `~/shared`.
pub const PRELUDE: &str = r#"can() { if (eval "$1") >/dev/null 2>&1; then echo "can $1"; fi; }
await() { until [ -e ~/shared/$1 ]; do sleep 0.02; done; }"#;

/// Whether this machine can make a sandbox. If not, the test is skipped.
pub fn can_confine() -> bool {
    let trial = ["--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc", "true"];
    let works = std::process::Command::new("bwrap").args(trial).output().is_ok_and(|it| it.status.success());
    if !works {
        let why =
            "it needs bubblewrap, and user namespaces with their own /proc, which many containers forbid";
        skip(std::thread::current().name().unwrap_or_default(), why);
    }
    works
}

/// A test's world with a repository, and the confined shell profile `boxed`.
pub fn with_boxed(settings: &str, rules: &str) -> Option<Sandbox> {
    let sandbox = can_confine().then(with_repository)?;
    sandbox.write("shared/.keep", "");
    boxed(&sandbox, settings, rules);
    Some(sandbox)
}

/// Its runs may write to `~/shared`, unless `rules` have a `write` of their own.
pub fn boxed(sandbox: &Sandbox, settings: &str, rules: &str) {
    let shared = if rules.contains("write =") { "" } else { "write = ['~/shared']" };
    sandbox.profile(
        "boxed",
        &format!("preset = 'shell'\nbackoff = 0\nconcurrency = 4\n{settings}\n[sandbox]\n{shared}\n{rules}"),
    );
}

#[track_caller]
pub fn add(sandbox: &Sandbox, script: &str, options: &[&str]) -> String {
    sandbox.add(&[&["--profile", "boxed", "--sh", &format!("{PRELUDE}\n{script}")], options].concat())
}

/// Waits for a task, which must succeed, and returns its summary.
#[track_caller]
pub fn summary(sandbox: &Sandbox, task: &str) -> String {
    let outcome = sandbox.run(&["wait", task, "--timeout", "90s"]);
    assert_eq!(outcome.code, 0, "{outcome:?}\n{}", sandbox.run(&["logs", task]).stdout);
    sandbox.show(task)["summary"].as_str().unwrap_or_default().to_owned()
}

/// What `script` prints in a run of `boxed`.
#[track_caller]
pub fn output_of(sandbox: &Sandbox, script: &str) -> String {
    let task = add(sandbox, script, &[]);
    sandbox.run(&["start"]);
    summary(sandbox, &task)
}

/// Those of `commands` that succeed in a run of `boxed`.
#[track_caller]
pub fn possible(sandbox: &Sandbox, commands: &[&str]) -> Vec<String> {
    let script: String =
        commands.iter().map(|command| format!("can '{}'\n", command.replace('\'', r"'\''"))).collect();
    output_of(sandbox, &script)
        .lines()
        .filter_map(|line| line.strip_prefix("can "))
        .map(str::to_owned)
        .collect()
}

/// Has one run of `boxed` try all the commands, of which only the `allowed` ones may succeed.
#[track_caller]
pub fn assert_only(sandbox: &Sandbox, allowed: &[&str], refused: &[&str]) {
    assert_eq!(possible(sandbox, &[allowed, refused].concat()), allowed);
}
