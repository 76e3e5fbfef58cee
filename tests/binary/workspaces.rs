//! Worktrees, bases and `setup`, with real git.

use drover_tests::{Sandbox, processes};
use serde_json::{Value, json};

use crate::repository::{COMMIT, WORKTREE, add, commit_of, last_run, sh, with_repository};

#[track_caller]
fn assert_says(text: &Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "{text} lacks {part:?}");
}

#[test]
fn eight_worktrees_are_made_at_once_and_in_turn() {
    let mut sandbox = with_repository();
    // This git fails if another is adding a worktree.
    let real = sh(&sandbox, "command -v git");
    let turn = "case $* in *'worktree add'*) mkdir ~/turn && sleep 0.05 && rmdir ~/turn || exit 1; esac";
    sandbox.write("bin/git", format!("#!/bin/sh\n{turn}\nexec {real} \"$@\"\n"));
    sh(&sandbox, "chmod +x bin/git");
    sandbox.env.push(("PATH".into(), format!("{}/bin:/usr/bin:/bin", sandbox.root.display())));
    let tasks: Vec<String> = (0..8).map(|_| add(&sandbox, COMMIT, &[])).collect();
    sandbox.ok(&["daemon", "--until-idle"]);
    for task in tasks {
        let (run, branch) = (last_run(&sandbox, &task), format!("drover/{task}"));
        assert_eq!((&run["attempt"], &run["branch"]), (&json!(1), &json!(branch)));
        assert_eq!(run["commit"], commit_of(&sandbox, &branch));
        assert_eq!(run["workspace"], json!(sandbox.home.join(format!("work/{task}.repo"))));
        assert_eq!(
            sh(&sandbox, &format!("git -C repo diff --name-only main {branch}")),
            format!("task-{task}")
        );
    }
    assert_eq!(sh(&sandbox, "git -C repo status --short --branch"), "## main");
}

#[test]
fn the_configured_base_is_used_and_recorded_though_the_repository_is_parked_elsewhere() {
    let sandbox = with_repository();
    sh(
        &sandbox,
        "cd repo; git switch -qc parked; touch stray; git add .; git commit -qm stray; echo edit > file",
    );
    sandbox.profile("head", &format!("command = 'ls'\n{WORKTREE}"));
    add(&sandbox, "ls; cat file", &[]);
    add(&sandbox, "ls", &["--base", "parked"]);
    sandbox.add(&["no base", "--profile", "head"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    for (task, base, summary) in
        [("1", "main", "file\nstart"), ("2", "parked", "file\nstray"), ("3", "parked", "file\nstray")]
    {
        let run = last_run(&sandbox, task);
        assert_eq!(
            [&run["base"], &run["base_commit"], &run["summary"]],
            [base, &commit_of(&sandbox, base), summary]
        );
    }
    assert_eq!(sandbox.read("repo/file"), "edit\n");
}

#[test]
fn a_retry_has_the_same_branch_and_files_even_after_its_folder_was_deleted() {
    let sandbox = with_repository();
    let task =
        add(&sandbox, &format!("cat ignored; echo left > ignored; {COMMIT}; exit 1"), &["--attempts", "2"]);
    sandbox.start();
    sandbox.until_state(&task, "blocked");
    assert_eq!(sandbox.ok(&["logs", &task]), "left\n");
    sandbox.refused(&["edit", &task, "--base", "main"], 4, "wrong_state");
    sh(&sandbox, "rm -r home/work/1.repo; git -C repo commit -q --allow-empty -m later");
    sandbox.ok(&["edit", &task, "--sh", "git log --format=%s"]);
    sandbox.ok(&["retry", &task]);
    let runs = sandbox.until_state(&task, "done")["runs"].clone();
    assert_eq!(runs[2]["summary"], "work\nwork\nstart");
    assert!(runs.as_array().unwrap().iter().all(|run| run["branch"] == "drover/1"));
    assert_eq!(runs[2]["base_commit"], commit_of(&sandbox, "main~"));
}

#[test]
fn a_reviewer_starts_from_the_authors_commit_and_is_told_of_it() {
    let sandbox = with_repository();
    sandbox.worker("reviewer", "cat > ~/brief; git rev-parse HEAD", WORKTREE);
    let rows = [
        json!({"title": "review", "profile": "reviewer", "base": "task:write"}),
        json!({"name": "write", "profile": "git", "sh": format!("{COMMIT}; drover submit written")}),
    ];
    sandbox.write("plan.json", json!(rows).to_string());
    sandbox.add(&["--from", "plan.json"]);
    let review = sandbox.show("1");
    assert_eq!(
        [&review["state"], &review["after"], &review["base"]],
        [&json!("waiting"), &json!([2]), &json!("task:2")]
    );
    sandbox.ok(&["daemon", "--until-idle"]);
    let (commit, run) = (commit_of(&sandbox, "drover/2"), last_run(&sandbox, "1"));
    assert_eq!([&run["summary"], &run["base"], &run["branch"]], [&commit, "task:2", "drover/1"]);
    assert!(sandbox.read("brief").contains(&format!("Branch: drover/2\nCommit: {commit}\n")));

    // What is committed after the result is no part of it.
    sh(&sandbox, "git -C home/work/2.repo commit -q --allow-empty -m afterwards");
    let again = sandbox.add(&["--like", "1"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(
        (&sandbox.show(&again)["after"], &last_run(&sandbox, &again)["summary"]),
        (&json!([2]), &json!(commit))
    );
}

#[test]
fn work_that_was_finished_by_hand_is_what_a_dependent_starts_from() {
    let sandbox = with_repository();
    add(&sandbox, &format!("{COMMIT}; exit 1"), &[]);
    add(&sandbox, "git log -1 --format=%s", &["--base", "task:1"]);
    sandbox.start();
    sandbox.until_state("1", "blocked");
    sh(&sandbox, "git -C home/work/1.repo commit -q --allow-empty -m mended");
    sandbox.ok(&["complete", "1", "mended it"]);
    assert_eq!(sandbox.until_state("2", "done")["summary"], "mended");
}

#[test]
fn a_bad_base_or_repository_is_refused_when_it_is_given() {
    let sandbox = with_repository();
    sandbox.add(&["--", "true"]);
    for (options, cause) in [
        (&["--profile", "git", "--base", "mian"][..], "did you mean `main`"),
        (&["--profile", "git", "--base", "task:1"], "runs on `shell`, which makes no worktree"),
        (&["--profile", "git", "--dir", "home"], "not a git repository"),
        (&["--base", "main"], "`shell` makes none"),
    ] {
        let said = sandbox.refused(&[&["add", "--sh", "true"], options].concat(), 2, "invalid_input");
        assert!(said.contains(cause), "{said}");
    }
    sandbox.refused(&["add", "--profile", "git", "--sh", "true", "--base=--force"], 2, "usage");
    sandbox.refused(&["add", "--profile", "git", "--sh", "true", "--base", "task:9"], 3, "no_such_task");
    sandbox.write("circle.json", r#"[{"name": "a", "profile": "git", "sh": "true", "base": "task:a"}]"#);
    sandbox.refused(&["add", "--from", "circle.json"], 2, "cycle");
    assert_eq!(add(&sandbox, "true", &[]), "2");
    sandbox.refused(&["edit", "2", "--base", "gone"], 2, "invalid_input");
    assert!(
        sandbox
            .refused(&["edit", "2", "--base", "task:1"], 2, "invalid_input")
            .contains("not a prerequisite")
    );

    sandbox.write("repo/inner/file", "");
    for (toml, cause) in [
        ("workspace = 'worktree'", "needs a `dir`"),
        ("workspace = 'worktree'\ndir = '~/nowhere'", "line 3: there is no folder"),
        ("workspace = 'worktree'\ndir = '~/repo/inner'", "is not the top of a git repository"),
        ("workspace = 'worktree'\ndir = '~/repo'\nbase = 'trunk'", "names no commit"),
        ("base = 'main'", "is for workspace"),
        ("dir = '~/repo'\nsetup = 'make'", "runs in a new workspace"),
    ] {
        sandbox.profile("bad", &format!("command = 'true'\n{toml}"));
        let said = sandbox.refused(&["profiles", "--check"], 2, "invalid_settings");
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn a_broken_repository_holds_the_profile_and_a_lost_base_fails_only_its_task() {
    let sandbox = with_repository();
    sh(&sandbox, "git -C repo branch brief; git -C repo branch drover/2");
    add(&sandbox, "true", &["--base", "brief"]);
    add(&sandbox, "true", &[]);
    sh(&sandbox, "git -C repo branch -D brief");
    sandbox.start();
    assert_says(&sandbox.until_state("1", "blocked")["blocked_reason"], "names no commit");
    assert_says(&sandbox.until_state("2", "blocked")["blocked_reason"], "was not made for this task");
    assert_eq!(last_run(&sandbox, "2")["branch"], Value::Null);
    assert!(!sandbox.events().iter().any(|event| event["kind"] == "profile_held"));
    sandbox.ok(&["edit", "1", "--base", "main"]);
    sandbox.ok(&["retry", "1"]);
    sandbox.until_state("1", "done");

    // The repository around it must not stand in for it.
    sh(&sandbox, "git init -q; git commit -q --allow-empty -m outer; mv repo/.git/HEAD repo/.git/AWAY");
    let task = add(&sandbox, "true", &[]);
    let held = sandbox
        .find("it is held", || sandbox.events().into_iter().find(|event| event["kind"] == "profile_held"));
    assert_says(&held["data"]["reason"], "cannot be used as a git repository");
    sh(&sandbox, "mv repo/.git/AWAY repo/.git/HEAD");
    assert_eq!(sandbox.until_state(&task, "done")["failures"], 0);
}

#[test]
fn setup_is_repeated_until_it_succeeds_and_never_after() {
    for workspace in ["", WORKTREE] {
        let sandbox = with_repository();
        let setup = r#"setup = '''
            echo $DROVER_ATTEMPT >> ~/setups; cat; echo installing
            [ $DROVER_ATTEMPT != 1 ] || { echo no network; exit 75; }
            printf '#!/bin/sh\ngrep "^# Task"; [ $DROVER_ATTEMPT = 3 ]' > tool; chmod +x tool'''"#;
        sandbox.profile("builder", &format!("command = './tool'\nbackoff = 0\n{workspace}{setup}"));
        sandbox.add(&["build", "--profile", "builder"]);
        sandbox.ok(&["daemon", "--until-idle"]);
        let runs = sandbox.show("1")["runs"].clone();
        assert_eq!(
            [&runs[0]["reason"], &runs[0]["detail"]],
            ["spawn", "setup failed with exit code 75: no network"]
        );
        assert_eq!([&runs[1]["detail"], &runs[2]["summary"]], ["exit code 1", "# Task 1: build"]);
        assert_eq!(sandbox.read("setups"), "1\n2\n");
        assert!(sandbox.ok(&["logs", "1", "--run", "2"]).contains("installing\n"));
    }
}

#[test]
fn setups_output_is_not_in_the_summary_nor_its_files_among_the_changes() {
    let sandbox = with_repository();
    sandbox.worker(
        "editor",
        "echo new > file; echo edited",
        &format!("{WORKTREE}setup = 'echo noise | tee cache'"),
    );
    sandbox.add(&["edit", "--profile", "editor", "--file", "repo/file"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    let run = last_run(&sandbox, "1");
    assert_eq!(
        [&run["summary"], &run["changed"]],
        [&json!("edited"), &json!([{"path": "file", "declared": true}])]
    );
}

#[test]
fn a_missing_program_holds_its_profile_after_setup_too() {
    let sandbox = Sandbox::new();
    sandbox.profile("absent", "command = ['no-such-agent']\nsetup = 'true'");
    sandbox.add(&["work", "--profile", "absent"]);
    assert_eq!(sandbox.run(&["daemon", "--until-idle"]).code, 1);
    assert_says(&last_run(&sandbox, "1")["detail"], "cannot start `no-such-agent`: no such program");
    assert_eq!(sandbox.show("1")["failures"], 0);
}

#[test]
fn setup_is_stopped_with_its_whole_tree_and_begun_again() {
    let sandbox = Sandbox::new();
    let setup =
        "setup = '[ $DROVER_RUN = 3 ] || { setsid sleep 999 & echo $! $PPID > ~/pids-$DROVER_RUN; wait; }'";
    sandbox.worker("slow", "echo $DROVER_RUN >> ~/worked", &format!("backoff = 0\n{setup}"));
    sandbox.add(&["work", "--profile", "slow"]);
    sandbox.start();
    let pids = |run: u32| -> Vec<u32> {
        sandbox.until_written(&format!("pids-{run}")).split(' ').map(|pid| pid.parse().unwrap()).collect()
    };
    let first = pids(1);
    sandbox.ok(&["reclaim", "1"]);
    let second = pids(2);
    let keeper = sh(&sandbox, &format!("cut -d' ' -f4 /proc/{}/stat", second[1]));
    sandbox.kill(keeper.parse().unwrap());
    assert_eq!(sandbox.until_state("1", "done")["runs"][1]["reason"], "lost");
    assert!(!first.into_iter().chain(second).any(processes::is_alive));
    assert_eq!(sandbox.read("worked"), "3\n");
}

#[test]
fn a_worktree_whose_checkout_was_killed_is_made_again() {
    let sandbox = with_repository();
    // The first checkout hangs part of the way through, and the filter names the git that must not clean up.
    sandbox.write("repo/.git/info/attributes", "file filter=slow\n");
    sandbox.write("smudge", "[ -e ~/stuck ] || { cut -d' ' -f6 /proc/$$/stat > ~/stuck; sleep 999; }; cat\n");
    sh(&sandbox, "git -C repo config filter.slow.smudge 'sh ~/smudge'");
    add(&sandbox, "git status --short; cat file", &["--attempts", "2"]);
    sandbox.start();
    let session = sandbox.until_written("stuck");
    let field =
        |pid: &str, nth| sandbox.read(format!("/proc/{pid}/stat")).split(' ').nth(nth).map(str::to_owned);
    let sessions = [field(&session, 3), Some(session)];
    let in_session = |pid: &u32| sessions.contains(&field(&pid.to_string(), 5));
    let tree: Vec<u32> = sandbox.processes().into_iter().filter(in_session).collect();
    for signal in [processes::Signal::STOP, processes::Signal::KILL] {
        tree.iter().for_each(|&pid| _ = processes::signal(&sandbox.root, pid, signal));
    }
    let task = sandbox.until_state("1", "done");
    assert_eq!([&task["runs"][0]["reason"], &task["summary"]], ["signal", "start"]);
}

#[test]
fn independent_runs_and_a_task_that_changes_profile_get_workspaces_of_their_own() {
    let sandbox = with_repository();
    for name in ["a", "b.lock"] {
        sandbox.worker(name, COMMIT, &format!("capabilities = ['code']\n{WORKTREE}"));
    }
    sandbox.worker("plain", "touch notes; exit 78", "");
    sandbox.add(&["twice", "--needs", "code", "--runs", "2"]);
    sandbox.add(&["moved", "--profile", "plain"]);
    sandbox.start();
    sandbox.until_state("2", "blocked");
    sandbox.ok(&["reassign", "2", "a"]);
    sandbox.ok(&["wait", "1", "2"]);
    let branches = sh(&sandbox, "git -C repo branch --no-merged main --format='%(refname:short)'");
    assert_eq!(branches, "drover/1-a\ndrover/1-b+lock\ndrover/2");
    assert!(sandbox.home.join("work/2/notes").exists());
}

#[test]
fn a_task_with_a_base_goes_only_to_a_profile_that_makes_worktrees() {
    let sandbox = with_repository();
    sandbox.worker("w", "exit 75", &format!("{WORKTREE}capabilities = ['x']\ncooldown = '1h'"));
    sandbox.worker("plain", "true", "capabilities = ['x']\nattempts = 1");
    let based =
        [["--profile", "w"], ["--needs", "x"]].map(|to| sandbox.add(&["t", "--base", "main", to[0], to[1]]));
    let free = sandbox.add(&["t", "--needs", "x"]);
    sandbox.start();
    sandbox.until_state(&free, "done");
    for task in &based {
        let task = sandbox.until_state(task, "ready");
        assert!(task["runs"].as_array().unwrap().iter().all(|run| run["branch"].is_string()), "{task}");
        assert_eq!(task["failures"], 0);
    }
    sandbox.worker("w", "true", "capabilities = ['x']");
    based.iter().for_each(|task| assert!(sandbox.ok(&["why", task]).contains("makes no worktree")));
}

#[test]
fn work_done_by_hand_in_a_worktree_whose_hook_failed_survives_a_retry() {
    let sandbox = with_repository();
    sandbox.write("repo/.git/hooks/post-checkout", "#!/bin/sh\nexit 1\n");
    sh(&sandbox, "chmod +x repo/.git/hooks/post-checkout");
    let task = add(&sandbox, "cat mine", &["--base", "main", "--attempts", "2"]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.show(&task)["state"], "blocked");
    sandbox.write("home/work/1.repo/mine", "precious");
    sandbox.ok(&["retry", &task]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(last_run(&sandbox, &task)["summary"], "precious");
}
