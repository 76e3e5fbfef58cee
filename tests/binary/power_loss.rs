//! What a loss of power leaves in a worktree is never taken for work. Here the damage is done by hand, and `tests/vm` does it for real.

use drover_tests::Sandbox;

use crate::repository::{WORKTREE, add, hook, sh, with_repository};

const STOP: &str = "test -e ~/reached || { echo > ~/reached; sleep 900; }";

/// Kills everything once `STOP` is reached, empties `file` in the task's worktree, and lets the work go on in another boot.
fn lose_power(sandbox: &Sandbox, file: &str) {
    sandbox.start();
    sandbox.until_written("reached");
    sandbox.kill_all();
    sandbox.write(format!("home/work/1.repo/{file}"), "");
    let path = sh(sandbox, "find home -name '*.deed'");
    let mut manifest: serde_json::Value = serde_json::from_str(&sandbox.read(&path)).unwrap();
    assert!(manifest["worktree"]["unsynced_in"].is_string(), "{manifest}");
    manifest["worktree"]["unsynced_in"] = "an earlier boot".into();
    sandbox.write(&path, manifest.to_string());
    sandbox.ok(&["daemon", "--until-idle"]);
}

fn committed(sandbox: &Sandbox, file: &str) -> String {
    let task = sandbox.show("1");
    assert_eq!(task["state"], "done");
    sh(sandbox, &format!("git -C home/work/1.repo show HEAD:{file}"))
}

#[test]
fn file_that_was_being_checked_out_is_written_again() {
    let sandbox = with_repository();
    hook(&sandbox, "post-checkout", STOP);
    add(&sandbox, "touch new", &["--attempts", "2"]);
    lose_power(&sandbox, "file");
    assert_eq!(committed(&sandbox, "file"), "start");
}

#[test]
fn file_that_a_worker_was_rewriting_is_put_back_and_its_other_changes_stay() {
    let sandbox = with_repository();
    add(
        &sandbox,
        &format!("[ $DROVER_ATTEMPT = 2 ] || {{ echo more >> .gitignore; echo other > file; {STOP}; }}"),
        &["--attempts", "2"],
    );
    lose_power(&sandbox, "file");
    assert_eq!(["file", ".gitignore"].map(|file| committed(&sandbox, file)), ["start", "ignored\nmore"]);
}

#[test]
fn result_whose_files_were_not_on_the_disk_is_rejected_and_setup_runs_again() {
    let sandbox = with_repository();
    let script = format!("echo whole > new; drover submit; {STOP}");
    sandbox.worker("w", &script, &format!("{WORKTREE}backoff = 0\nsetup = 'echo ran >> ~/setup'"));
    sandbox.add(&["write", "--profile", "w"]);
    lose_power(&sandbox, "new");
    assert_eq!((committed(&sandbox, "new"), sandbox.read("setup")), ("whole".into(), "ran\nran\n".into()));
    assert!(sandbox.ok(&["show", "1"]).contains("before its files were on the disk"));
}
