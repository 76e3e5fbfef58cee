//! On a worktree profile, a result is a commit.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::repository::{WORKTREE, add, commit_of, hook, last_run, sh, with_repository};

/// What the task's branch changes, as git lists it.
fn changes(sandbox: &Sandbox, task: &str) -> String {
    sh(sandbox, &format!("echo $(git -C repo diff --name-status --no-renames main drover/{task})"))
}

#[track_caller]
fn assert_rejected(sandbox: &Sandbox, task: &str, cause: &str) {
    let run = last_run(sandbox, task);
    assert_eq!([&sandbox.show(task)["state"], &run["verified"]], [&json!("blocked"), &json!(false)], "{run}");
    assert!(run["detail"].as_str().unwrap().contains(cause), "{run}");
}

#[test]
fn what_a_worker_left_is_committed_before_it_is_verified() {
    let sandbox = with_repository();
    let script = r"echo edit > file; mkdir new; touch -- new/a ignored '-r *' $(printf 'caf\351')";
    let check = r#"test -z "$(git status --porcelain)" && git rev-parse HEAD > ~/checked"#;
    add(&sandbox, script, &["--verify", check]);
    add(
        &sandbox,
        "touch ignored; rm file; mkdir file; touch file/inner; drover submit early; touch late",
        &[],
    );
    add(&sandbox, "touch ignored", &[]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(changes(&sandbox, "1").matches("A ").count(), 3);
    assert_eq!(last_run(&sandbox, "1")["commit"], sandbox.read("checked").trim());
    assert_eq!(sandbox.read("checked").trim(), commit_of(&sandbox, "drover/1"));
    assert_eq!(changes(&sandbox, "2"), "D file A file/inner A late");
    assert_eq!(last_run(&sandbox, "2")["verified"], Value::Null);
    assert_eq!(sh(&sandbox, "git -C repo log -1 --format='%an %(trailers)' drover/2"), "Test Drover-Task: 2");
    assert_eq!(commit_of(&sandbox, "drover/3"), commit_of(&sandbox, "main"));
    assert_eq!(sandbox.events().iter().filter(|event| event["kind"] == "committed").count(), 2);
}

#[test]
fn run_without_a_result_commits_nothing() {
    let sandbox = with_repository();
    let tasks = ["exit 1", "drover block stuck", "drover submit part; drover block stuck"]
        .map(|end| add(&sandbox, &format!("touch half; {end}"), &[]));
    sandbox.run(&["daemon", "--until-idle"]);
    assert_eq!(tasks.map(|task| changes(&sandbox, &task)), ["", "", ""]);
}

#[test]
fn what_setup_and_verify_wrote_is_left_out_unless_the_worker_changed_it() {
    let sandbox = with_repository();
    let toml = format!(
        "{WORKTREE}backoff = 0\nsetup = 'mkdir deps; touch deps/a deps/b staged claimed; git add staged; echo setup >> file'\n\
         verify = 'date +%N | tee report > mended; test -e second'"
    );
    let script =
        "[ $DROVER_ATTEMPT = 1 ] && { touch first deps/a; echo patch > deps/b; git add claimed; exit; }
        touch second; echo by hand > mended";
    sandbox.worker("w", script, &toml);
    sandbox.add(&["work", "--profile", "w"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(changes(&sandbox, "1"), "A claimed A deps/b A first A mended A second");
    assert_eq!(sh(&sandbox, "git -C repo show drover/1:mended"), "by hand");
}

#[test]
fn what_a_killed_check_wrote_is_left_out_too() {
    let sandbox = with_repository();
    let check = "[ -e ~/keeper ] && exec test -e second; touch report; echo $PPID > ~/keeper; sleep 999";
    add(&sandbox, "[ $DROVER_ATTEMPT = 1 ] || touch second", &["--verify", check, "--attempts", "2"]);
    sandbox.start();
    sandbox.kill(sandbox.until_written("keeper").parse().unwrap());
    sandbox.until_state("1", "done");
    assert_eq!(changes(&sandbox, "1"), "A second");
}

#[test]
fn refusing_hook_fails_the_attempt_and_the_next_one_reads_why() {
    let sandbox = with_repository();
    hook(&sandbox, "pre-commit", "test ! -e draft || { echo 'no drafts, please'; echo bye >&2; exit 1; }");
    sandbox.worker(
        "w",
        "cat > ~/brief; touch work; [ $DROVER_ATTEMPT = 1 ] && touch draft || rm draft",
        &format!("{WORKTREE}backoff = 0"),
    );
    sandbox.add(&["work", "--profile", "w"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    let task = sandbox.show("1");
    assert_eq!([&task["runs"][0]["verified"], &task["failures"]], [&json!(false), &json!(1)]);
    assert!(sandbox.read("brief").contains("no drafts, please"), "{}", sandbox.read("brief"));
    assert_eq!(changes(&sandbox, "1"), "A work");
}

#[test]
fn what_a_hook_rewrites_is_committed_too() {
    let sandbox = with_repository();
    hook(&sandbox, "pre-commit", "echo formatted > new");
    add(&sandbox, "echo untidy > new", &[]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(sh(&sandbox, "git -C repo show drover/1:new"), "formatted");
}

#[test]
fn secret_or_large_file_fails_the_attempt_and_never_enters_the_repository() {
    let mut sandbox = with_repository();
    sandbox.env.push(("KEY".into(), "s3cr3t-value".into()));
    sandbox.write("repo/known", "s3cr3t-value\n");
    sh(&sandbox, "cd repo; truncate -s 51M huge; git add .; git commit -qm known");
    sandbox.profile("git", &format!("preset = 'shell'\nsecrets = ['KEY']\ntrip_after = 0\n{WORKTREE}"));
    let leak = add(&sandbox, "echo token=$KEY > notes", &[]);
    let own = add(&sandbox, "echo key=$KEY >> file; git commit -qam leak", &[]);
    let large = add(&sandbox, "truncate -s 52M dump", &[]);
    let fine = add(&sandbox, "echo more >> known; echo $KEY > ignored; mv huge renamed", &[]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert_rejected(&sandbox, &leak, "notes has the value of a secret");
    assert_rejected(&sandbox, &own, "file has the value of a secret");
    assert_rejected(&sandbox, &large, "dump has 52");
    assert_eq!(changes(&sandbox, &fine), "D huge M known A renamed");
    sh(
        &sandbox,
        "cd home/work; for file in 1.repo/notes 3.repo/dump; do
        if git -C ~/repo cat-file -e $(git hash-object $file); then exit 1; fi; done",
    );
}

#[test]
fn work_that_no_commit_could_hold_fails_the_attempt() {
    let sandbox = with_repository();
    sh(
        &sandbox,
        "cd repo; git switch -qc other; echo other > file; git commit -qam other; git switch -q main",
    );
    sandbox.profile("git", &format!("preset = 'shell'\ntrip_after = 0\n{WORKTREE}"));
    let mine = "echo mine > file; git commit -qam mine";
    let cases = [
        (format!("{mine}; git merge other; true"), "file has a conflict"),
        (format!("{mine}; git rebase other; true"), "a rebase is under way"),
        (format!("{mine}; git switch -q --detach main; touch new"), "without the commits of drover/3"),
        ("git init -q inner; touch inner/work".to_owned(), "inner is a git repository of its own"),
        (
            "git clone -q . inner; git add .; git commit -qm all".to_owned(),
            "inner is a git repository of its own",
        ),
    ];
    let tasks = cases.each_ref().map(|(script, _)| add(&sandbox, script, &[]));
    sandbox.run(&["daemon", "--until-idle"]);
    tasks.iter().zip(cases).for_each(|(task, (_, cause))| assert_rejected(&sandbox, task, cause));
}

#[test]
fn work_left_on_another_branch_goes_to_the_tasks_own() {
    let sandbox = with_repository();
    sh(&sandbox, "git -C repo branch release; rm .gitconfig");
    add(&sandbox, "git switch -q release; touch new", &[]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(
        (changes(&sandbox, "1").as_str(), &last_run(&sandbox, "1")["branch"]),
        ("A new", &json!("drover/1"))
    );
    assert_eq!(commit_of(&sandbox, "release"), commit_of(&sandbox, "main"));
}

#[test]
fn commit_honours_the_users_own_ignore_file_whatever_the_workers_home_is() {
    let mut sandbox = with_repository();
    sandbox.write("settings/git/ignore", "*.swp\n");
    sandbox.env.push(("XDG_CONFIG_HOME".into(), sandbox.root.join("settings").display().to_string()));
    add(&sandbox, "touch new .new.swp", &["--env", "HOME=/nowhere"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(changes(&sandbox, "1"), "A new");
    assert_eq!(sh(&sandbox, "git -C repo log -1 --format=%an drover/1"), "Test");
}

#[test]
fn secret_or_large_file_in_any_of_the_workers_own_commits_fails_the_attempt() {
    let mut sandbox = with_repository();
    sandbox.env.push(("KEY".into(), "s3cr3t-value".into()));
    sandbox.profile("git", &format!("preset = 'shell'\nsecrets = ['KEY']\ntrip_after = 0\n{WORKTREE}"));
    let buried = "git add .; git commit -qm in; git rm -q slip; git commit -qm out";
    let leak = add(&sandbox, &format!("seq 9 > a; seq 7 > z; echo $KEY > slip; {buried}"), &[]);
    let large = add(&sandbox, &format!("truncate -s 52M slip; {buried}"), &[]);
    let rewritten = add(&sandbox, &format!("touch kept; echo $KEY > slip; {buried}; git reset -q main"), &[]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert_rejected(&sandbox, &leak, "since committing it failed: slip has the value of a secret in it; ");
    assert_rejected(&sandbox, &large, "slip has 52");
    assert_rejected(&sandbox, &large, "rewrite the commits");
    assert_eq!(changes(&sandbox, &rewritten), "A kept");
}

#[test]
fn what_is_verified_is_the_tasks_branch_wherever_the_worker_went() {
    let sandbox = with_repository();
    let work = "touch new; git add new; git commit -qm work";
    let left = add(&sandbox, &format!("{work}; git switch -q --detach main"), &["--verify", "test ! -e new"]);
    let aside = add(&sandbox, &format!("git switch -qc mine; {work}"), &[]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert_rejected(&sandbox, &left, "without the commits of drover/1");
    assert_eq!(changes(&sandbox, &aside), "A new");
}

#[test]
fn settings_that_make_git_warn_or_overlook_edits_change_nothing() {
    let sandbox = with_repository();
    sh(&sandbox, "git config --global core.fsyncObjectFiles true; git config --global core.ignoreStat true");
    add(&sandbox, "echo edit > file", &[]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(changes(&sandbox, "1"), "M file");
}

#[test]
fn secret_of_several_lines_that_a_hook_prints_is_masked() {
    let mut sandbox = with_repository();
    sandbox.env.push(("KEY".into(), "first-line\nsecond-line".into()));
    sandbox.profile("git", &format!("preset = 'shell'\nsecrets = ['KEY']\n{WORKTREE}"));
    hook(&sandbox, "pre-commit", r#"echo "bad key $KEY"; exit 1"#);
    add(&sandbox, "touch new", &[]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert_rejected(&sandbox, "1", "bad key ***");
    assert!(!sandbox.ok(&["export"]).contains("second-line"));
}

#[test]
fn result_waits_for_a_repository_that_moves_during_its_run() {
    let sandbox = with_repository();
    sandbox.worker("w", "touch new; echo > ~/began; await go", WORKTREE);
    sandbox.add(&["work", "--profile", "w"]);
    sandbox.start();
    sandbox.until_written("began");
    sh(&sandbox, "mv repo moved; touch go");
    sandbox.until("the commit is put off", || {
        sandbox.events().iter().any(|event| event["kind"] == "verify_interrupted")
    });
    sandbox.worker("w", "exit 1", &WORKTREE.replace("repo", "moved"));
    assert_eq!(sandbox.until_state("1", "done")["failures"], 0);
    assert_eq!(sh(&sandbox, "git -C moved diff --name-only main drover/1"), "new");
}

#[test]
fn slow_checkout_of_one_task_delays_no_other() {
    let sandbox = with_repository();
    sandbox.write("repo/.git/info/attributes", "file filter=slow\n");
    let filter = "[ $DROVER_TASK != 1 ] || { echo > ~/slow; until [ -e ~/go ]; do sleep 0.02; done; }; cat";
    sh(&sandbox, &format!("git -C repo config filter.slow.smudge '{filter}'"));
    hook(&sandbox, "post-checkout", r#"echo "$1 $3 ${PWD##*/}" > ~/hook-$DROVER_TASK"#);
    sandbox.start();
    add(&sandbox, "true", &[]);
    sandbox.until_written("slow");
    sandbox.until_state(&add(&sandbox, "true", &[]), "done");
    assert_eq!(sandbox.read("hook-2"), format!("{} 1 2.repo\n", "0".repeat(40)));
    sandbox.write("go", "");
    sandbox.until_state("1", "done");
}

#[test]
fn check_that_mends_a_file_does_not_pass_on_its_own_mending() {
    let sandbox = with_repository();
    let fixer = "! grep -q bad file || { echo good > file; exit 1; }";
    add(&sandbox, "[ $DROVER_ATTEMPT = 2 ] || echo bad > file", &["--attempts", "2", "--verify", fixer]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert_rejected(&sandbox, "1", "`verify` exited with code 1");
    assert_eq!(sandbox.show("1")["failures"], 2);
}

#[test]
fn edit_that_git_is_told_to_overlook_is_committed_unless_setup_told_it() {
    let sandbox = with_repository();
    sh(&sandbox, "cd repo; touch local other; git add .; git commit -qm more");
    let setup = "setup = 'git update-index --skip-worktree local; echo mine > local'";
    let script = "git update-index --assume-unchanged file; git update-index --skip-worktree other; echo edit | tee file other";
    sandbox.worker("w", script, &format!("{WORKTREE}{setup}"));
    sandbox.add(&["work", "--profile", "w"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(changes(&sandbox, "1"), "M file M other");
}

#[test]
fn secret_outside_a_files_content_fails_the_attempt_too() {
    let mut sandbox = with_repository();
    sandbox.env.push(("KEY".into(), "s3cr3t-value".into()));
    sandbox.profile("git", &format!("preset = 'shell'\nsecrets = ['KEY']\ntrip_after = 0\n{WORKTREE}"));
    sh(
        &sandbox,
        "git clone -q repo lib; cd repo; git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib",
    );
    let tasks = [
        "ln -s $KEY link",
        "touch $KEY",
        "touch $KEY; git add .; git commit -qm named",
        "git commit -q --allow-empty -m \"use $KEY\"",
        "cd lib; echo $KEY >> file; git commit -qam leak",
    ]
    .map(|script| add(&sandbox, script, &[]));
    sandbox.run(&["daemon", "--until-idle"]);
    tasks.iter().for_each(|task| assert_rejected(&sandbox, task, "has the value of a secret"));
}
