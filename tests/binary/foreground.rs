//! `drover run`, and reading one stream of a log.

use std::process::Stdio;

use drover_tests::Sandbox;
use drover_tests::processes::Signal;

use crate::crew::ok;
use crate::dispatch::assert_says;

#[test]
fn run_passes_each_stream_through_and_exits_with_the_commands_code() {
    let sandbox = Sandbox::new();
    sandbox.start();
    let ran = sandbox.run(&["run", "--sh", "printf 'out\\0'; echo err >&2; echo more; exit 7"]);
    assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (7, "out\0more\n", "1\nerr\n"));
    let checked = sandbox.run(&["run", "--verify", "echo checked", "--", "echo", "work"]);
    assert_eq!((checked.code, checked.stdout.as_str()), (0, "work\n"));
    assert_says(&ok(&sandbox, "logs 2 --stderr"), &["checked"]);
    assert_eq!(sandbox.run(&["run", "--verify", "false", "--", "true"]).code, 1);
    assert_eq!(sandbox.run(&["run", "--sh", "kill -9 $$"]).code, 137);
    assert_says(&sandbox.refused(&["run", "sleep 2"], 2, "usage"), &["drover run --sh 'sleep 2'"]);
    let missing = sandbox.run(&["run", "--", "no-such-program"]);
    assert!(missing.code == 127 && missing.stderr.contains("no-such-program"), "{missing:?}");
    sandbox.profile("quick", "preset = 'shell'\nbackoff = 0\nattempts = 2");
    let retried =
        sandbox.run(&["run", "--profile", "quick", "--sh", "echo try; [ -e tried ] || ! touch tried"]);
    assert_eq!((retried.code, retried.stdout.as_str()), (0, "try\ntry\n"));
}

#[test]
fn interrupting_run_cancels_its_task() {
    let sandbox = Sandbox::new();
    sandbox.start();
    let mut command = sandbox.command(&["run", "--sh", "echo up > up; sleep 600"]);
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    sandbox.until_written("up");
    sandbox.signal(run.id(), Signal::INT);
    assert_eq!(run.wait().unwrap().code(), Some(130));
    sandbox.until_state("1", "cancelled");
}

#[test]
fn log_of_the_first_release_is_printed_whole_for_either_stream_with_a_note() {
    let sandbox = Sandbox::with_own_board();
    ok(&sandbox, "add -- true");
    crate::dispatch::drain(&sandbox, 0);
    let old = drover_tests::repository().join("tests/fixtures/0.1.0/home/logs/runs/6");
    for name in ["0.log", "0.times"] {
        sandbox.write(sandbox.home.join("logs/runs/1").join(name), std::fs::read(old.join(name)).unwrap());
    }
    let read = sandbox.run(&["logs", "1", "--stdout"]);
    assert_eq!(read.stdout, std::fs::read_to_string(old.join("0.log")).unwrap());
    assert_says(&read.stderr, &["does not tell stdout from stderr"]);
}
