//! A confined run has its own processes, and none outlives it.

use drover_tests::{Sandbox, processes};
use serde_json::json;

use super::world::*;
use crate::crew::fields;
use crate::onlooker::Background;
use crate::repository::{WORKTREE, last_run};

/// Leaves a process that has neither the run's session nor its variables.
const DETACH: &str = "(setsid env -i sleep 987 >/dev/null 2>&1 &)";

fn detached(sandbox: &Sandbox) -> usize {
    sandbox
        .processes()
        .into_iter()
        .filter(|&pid| processes::command_line(pid).starts_with("sleep 987"))
        .count()
}

/// The process that serves a task's sandbox from outside, and its keeper.
fn outside(sandbox: &Sandbox, task: &str) -> [u32; 2] {
    let own = sandbox.find("the board has the pid", || last_run(sandbox, task)["pid"].as_u64()) as u32;
    [own, processes::parent(own).unwrap()]
}

/// Leaves nothing that could put the task's workspace right.
pub fn kill_all_outside(sandbox: &Sandbox, task: &str) {
    let [own, keeper] = outside(sandbox, task);
    sandbox.signal(keeper, processes::Signal::STOP);
    [own, keeper].into_iter().for_each(|pid| sandbox.kill(pid));
}

#[test]
fn run_can_neither_see_nor_signal_another_process() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    let decoy = Background::start(sandbox.program("sleep").arg("600"));
    let refused = [
        format!("kill {}", decoy.pid()),
        format!("ls /proc/{}", decoy.pid()),
        "grep -a 'sleep.60[0]' /proc/*/cmdline".into(),
    ];
    assert_only(&sandbox, &["ls /proc/$$"], &refused.each_ref().map(String::as_str));
    assert!(processes::is_alive(decoy.pid()));
}

#[test]
fn no_process_outlives_its_run_whatever_is_killed() {
    for victim in ["keeper", "all outside", "nothing"] {
        let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
        let task = add(&sandbox, &format!("{DETACH}; await go"), &[]);
        sandbox.start();
        sandbox.until("it has detached", || detached(&sandbox) == 1);
        match victim {
            "keeper" => sandbox.kill(outside(&sandbox, &task)[1]),
            "all outside" => kill_all_outside(&sandbox, &task),
            _ => _ = sandbox.write("shared/go", ""),
        }
        sandbox.until_state(&task, if victim == "nothing" { "done" } else { "blocked" });
        assert_eq!(detached(&sandbox), 0, "with {victim} killed");
    }
}

#[test]
fn commits_of_a_run_whose_keeper_is_killed_are_kept() {
    let Some(sandbox) = with_boxed(&format!("{WORKTREE}attempts = 2"), "") else { return };
    let script = "if [ $DROVER_ATTEMPT = 1 ]; then git commit -q --allow-empty -m early; echo > ~/shared/begun; await never; fi; git log --format=%s";
    let task = add(&sandbox, script, &[]);
    sandbox.start();
    sandbox.until_written("shared/begun");
    kill_all_outside(&sandbox, &task);
    assert_eq!(summary(&sandbox, &task), "early\nstart");
}

#[test]
fn exit_code_signal_and_time_to_tidy_up_are_as_without_a_sandbox() {
    let Some(sandbox) = with_boxed(&format!("{SCRATCH}trip_after = 0"), "") else { return };
    let tidy =
        "trap 'sleep 0.2; echo tidied > ~/shared/end; exit 0' TERM; echo > ~/shared/begun; await never";
    let [code, signal, stopped, late] = ["exit 143", "kill -SEGV $$", tidy, "(sleep 0.3; echo late) &"]
        .map(|script| add(&sandbox, script, &[]));
    sandbox.start();
    for (task, ending) in [(code, json!([143, null])), (signal, json!([null, 11]))] {
        assert_eq!(fields(&sandbox.until_state(&task, "blocked")["runs"][0], "exit_code signal"), ending);
    }
    assert_eq!(summary(&sandbox, &late), "late");
    sandbox.until_written("shared/begun");
    sandbox.ok(&["cancel", &stopped, "--force"]);
    assert_eq!(sandbox.until_written("shared/end"), "tidied");
}
