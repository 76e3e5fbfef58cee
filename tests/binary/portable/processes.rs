//! Processes with no subreaper, sleep, and launchd. `tests/run` also runs the usual tests of processes this way.

use drover_tests::Sandbox;
use drover_tests::processes::is_alive;
use serde_json::{Value, json};

use crate::repository::sh;

fn portable(mut sandbox: Sandbox) -> Sandbox {
    sandbox.env.push(("DROVER_TEST_SYSTEM".into(), "portable".into()));
    sandbox
}

#[test]
fn orphan_is_found_by_its_session_or_by_its_variables() {
    // The sockets' paths are too long for an address, too.
    let sandbox = portable(Sandbox::with_home(&"long-name-".repeat(12)));
    let detach = "perl -MPOSIX -e 'setsid; print qq($$\\n); close STDOUT; sleep 999'";
    let script = format!(
        "(env -i sleep 999 & echo $! > ~/cleared); ({detach} > ~/detached &); echo $PPID > ~/keeper; sleep 999"
    );
    let task = sandbox.add(&["--sh", &script]);
    sandbox.start();
    let [cleared, detached, keeper] =
        ["cleared", "detached", "keeper"].map(|file| sandbox.until_written(file).parse().unwrap());
    assert_ne!(drover_tests::processes::parent(cleared), Some(keeper), "there is a subreaper");
    sandbox.ok(&["cancel", "--force", &task]);
    sandbox.until_state(&task, "cancelled");
    assert_eq!([cleared, detached].map(is_alive), [false, false]);
}

#[test]
fn machine_is_kept_awake_just_while_a_task_runs() {
    let mut sandbox = portable(Sandbox::new());
    sandbox.write("bin/caffeinate", "#!/bin/sh\necho \"$$ $*\" > ~/awake; exec sleep 999\n");
    sh(&sandbox, "chmod +x bin/caffeinate");
    sandbox.env.push(("PATH".into(), format!("{}/bin:/usr/bin:/bin", sandbox.root.display())));
    let daemon = sandbox.start();
    let task = sandbox.add(&["--sh", "until [ -e ~/go ]; do sleep 0.02; done"]);
    let said = sandbox.until_written("awake");
    let (pid, arguments) = said.split_once(' ').unwrap();
    assert_eq!((arguments, is_alive(pid.parse().unwrap())), (format!("-i -w {daemon}").as_str(), true));
    sandbox.write("go", "");
    sandbox.until_state(&task, "done");
    sandbox.until("it may sleep again", || !is_alive(pid.parse().unwrap()));
}

#[test]
fn launchd_agent_is_a_property_list_whatever_the_paths_hold() {
    let sandbox = Sandbox::with_home("a <b> & \"é\"");
    sandbox.write("agent.plist", sandbox.ok(&["service", "--launchd"]));
    let read = "import json, plistlib; print(json.dumps(plistlib.load(open('agent.plist', 'rb'))))";
    let Ok(printed) = sandbox.program("/usr/bin/python3").args(["-c", read]).output() else {
        return drover_tests::skip("launchd_agent_is_a_property_list", "it needs Python");
    };
    let agent: Value = serde_json::from_slice(&printed.stdout).unwrap();
    assert_eq!(agent["ProgramArguments"], json!([sandbox.binary, "daemon", "--home", sandbox.home]));
    assert_eq!(
        (&agent["AbandonProcessGroup"], &agent["KeepAlive"]),
        (&json!(true), &json!({ "SuccessfulExit": false }))
    );
}
