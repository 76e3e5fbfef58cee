//! `stop`, when the daemon cannot be reached or does not go.

use drover_tests::Sandbox;
use drover_tests::processes::{Signal, is_alive, state};

use crate::dispatch::endings;
use crate::onlooker::{Background, PATIENT, one_running};

#[test]
fn stop_reaches_a_stopped_daemon_that_has_lost_its_socket() {
    for how in [&["stop"][..], &["stop", "--drain"], &["stop", "--kill"]] {
        let sandbox = Sandbox::new();
        let [daemon, _, worker] = one_running(&sandbox, PATIENT, "");
        sandbox.signal(daemon, Signal::STOP);
        sandbox.until("it is stopped", || state(daemon) == Some('T'));
        std::fs::remove_file(sandbox.home.join("state/daemon.sock")).unwrap();
        let mut stop = Background::drover(&sandbox, how, "said");
        if how.contains(&"--drain") {
            sandbox.until("it says why it waits", || {
                sandbox.read("said.err").contains("waiting for run 1 to finish")
            });
            assert!(is_alive(daemon));
            sandbox.write("go", "");
        }
        assert_eq!(stop.finish(&sandbox), Some(0), "{how:?}");
        let ending = [("--drain", "submitted"), ("--kill", "released/shutdown"), ("stop", "working")];
        let (_, ending) = ending.into_iter().find(|(word, _)| how.contains(word)).unwrap();
        assert_eq!(endings(&sandbox, "1"), [ending]);
        assert_eq!(is_alive(worker), ending == "working");
    }
}

#[test]
fn daemon_whose_state_was_deleted_goes_on_and_can_be_stopped() {
    let sandbox = Sandbox::with_own_board();
    let [_, _, worker] = one_running(&sandbox, PATIENT, "");
    std::fs::rename(sandbox.home.join("state"), sandbox.root.join("gone")).unwrap();
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    sandbox.ok(&["stop", "--kill"]);
    assert!(!is_alive(worker));
}

#[test]
fn stop_kill_stops_the_workers_and_names_who_keeps_it_from_recording_that() {
    let sandbox = Sandbox::with_own_board();
    let [_, _, worker] = one_running(&sandbox, PATIENT, "");
    let turn = sandbox.take_the_writers_turn();
    let mut stop = Background::drover(&sandbox, &["stop", "--kill"], "said");
    let holder = format!("waiting for the board: pid {} ", std::process::id());
    sandbox.until("it names the holder", || sandbox.read("said.err").contains(&holder) && !is_alive(worker));
    assert!(sandbox.refused(&["stop", "--kill", "--timeout", "100ms"], 6, "timeout").contains(&holder));
    drop(turn);
    assert_eq!(stop.finish(&sandbox), Some(0));
}

#[test]
fn stop_kills_a_daemon_that_is_hung() {
    let sandbox = Sandbox::with_own_board();
    let [daemon, _, worker] = one_running(&sandbox, PATIENT, "");
    // A tracer that holds up each call to `epoll_wait` stands in for a disk that never answers.
    let hang =
        ["-qqo", "trace", "-e", "trace=/^epoll_p?wait", "-e", "inject=/^epoll_p?wait:delay_enter=100s"];
    let Ok(mut tracer) = sandbox.program("strace").args(hang).args(["-p", &daemon.to_string()]).spawn()
    else {
        return drover_tests::skip("stop_kills_a_daemon_that_is_hung", "strace is not installed");
    };
    sandbox.until("it is hung", || {
        tracer.try_wait().unwrap().is_some() || sandbox.why("").contains(&"daemon_stalled".into())
    });
    if tracer.try_wait().unwrap().is_some() {
        return drover_tests::skip("stop_kills_a_daemon_that_is_hung", "strace may not attach");
    }
    let said = sandbox.run(&["stop", "--kill"]);
    assert!(said.code == 0 && said.stderr.contains("was hung, so it was killed"), "{said:?}");
    assert!(!is_alive(worker));
    let _ = (tracer.kill(), tracer.wait());
}
