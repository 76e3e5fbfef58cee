//! Whatever runs a confined worker's code is confined too.

use super::world::*;
use crate::delivery::{critic, files};
use crate::repository::{WORKTREE, hook, last_run, sh};

/// A command that notes `step` in `~/shared/steps`, with what it could read of `~/notes`.
fn noting(step: &str) -> String {
    format!("echo {step} $(cat ~/notes 2>/dev/null) >> ~/shared/steps")
}

#[test]
fn setup_hooks_verify_and_the_landings_check_are_confined() {
    let settings = format!(
        "{WORKTREE}base = 'main'\nland = 'squash'\nsetup = '{}'\nverify = '{}'",
        noting("setup"),
        noting("verify")
    );
    let Some(sandbox) = with_boxed(&settings, "") else { return };
    sandbox.write("notes", "DECOY");
    ["pre-commit", "post-checkout"].iter().for_each(|name| hook(&sandbox, name, &noting(name)));
    let task = add(&sandbox, "touch work; echo > ~/shared/begun; await go", &[]);
    sandbox.start();
    sandbox.until_written("shared/begun");
    sh(&sandbox, "cd repo; touch moved; git add .; git commit -qnm moved; touch ~/shared/go");
    summary(&sandbox, &task);
    assert_eq!(files(&sandbox, "main"), "moved work");
    assert_eq!(
        sandbox.read("shared/steps"),
        "post-checkout\nsetup\npre-commit\nverify\npost-checkout\nsetup\nverify\n"
    );
}

#[test]
fn hook_that_refuses_the_commit_fails_the_run() {
    let Some(sandbox) = with_boxed(WORKTREE, "") else { return };
    hook(&sandbox, "pre-commit", "echo not tidy >&2; exit 1");
    let task = add(&sandbox, "touch work", &[]);
    sandbox.start();
    assert!(sandbox.until_state(&task, "blocked")["blocked_reason"].as_str().unwrap().contains("not tidy"));
}

#[test]
fn authors_setup_is_confined_in_a_reviewers_checkout() {
    let Some(sandbox) =
        with_boxed(&format!("{WORKTREE}review = 'critic'\nsetup = '{}'", noting("setup")), "")
    else {
        return;
    };
    sandbox.write("notes", "DECOY");
    critic(&sandbox, "ls work && drover approve", "sandbox = true");
    output_of(&sandbox, "touch work");
    assert_eq!(sandbox.read("shared/steps"), "setup\nsetup\n");
}

#[test]
fn task_stays_confined_when_a_fallback_with_no_sandbox_takes_it() {
    let Some(sandbox) = with_boxed("", "") else { return };
    sandbox.write("notes", "DECOY");
    sandbox.worker("w", "exit 75", "fallback = 'spare'\ncooldown = '1h'\nsandbox.write = ['~/shared']");
    sandbox.worker("spare", &noting("spare"), "");
    let task = sandbox.add(&["Work", "--profile", "w"]);
    sandbox.start();
    summary(&sandbox, &task);
    assert_eq!(
        (sandbox.read("shared/steps"), &last_run(&sandbox, &task)["sandbox"]),
        ("spare\n".into(), &true.into())
    );
    summary(&sandbox, &sandbox.add(&["Its own", "--profile", "spare"]));
    assert_eq!(sandbox.read("shared/steps"), "spare\nspare DECOY\n");
}
