//! A confined run reaches the board through its broker, as itself and as nothing else.

use serde_json::{Value, json};

use super::world::*;
use crate::crew::fields;
use crate::repository::last_run;

#[test]
fn command_is_the_runs_own_whatever_it_claims_to_be() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    sandbox.ok(&["agent", "enroll", "pilot"]);
    assert_eq!(sandbox.add(&["Another's", "--at", "+1h", "--env", "KEY=DECOY", "--sh", "true"]), "1");
    let bare = "env -i $(command -v drover) --home $DROVER_HOME";
    let refused = [
        &format!("{bare} cancel 1"),
        "drover --as pilot cancel 1",
        "drover pause",
        "(drover show 1 --json; drover list --json; drover events --json; drover brief 1) | grep DEC[O]Y",
        "drover stop",
        "drover backup ~/shared/copy",
        "drover start",
        "drover sandbox boxed -- true",
        "drover --home ~/home/../home cancel 1",
        "env | grep DROVER_BOAR[D]",
    ];
    assert_only(
        &sandbox,
        &[&format!("{bare} comment $DROVER_TASK hello"), "drover heartbeat", "drover show 1"],
        &refused,
    );
    assert_eq!(
        (&sandbox.show("1")["state"], &sandbox.show("2")["comments"][0]["author"]),
        (&json!("waiting"), &json!("boxed"))
    );
}

#[test]
fn broker_works_while_the_daemon_is_down() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    let task = add(&sandbox, "echo > ~/shared/begun; await go; echo from stdin | drover submit -", &[]);
    let daemon = sandbox.start();
    sandbox.until_written("shared/begun");
    sandbox.kill(daemon);
    sandbox.write("shared/go", "");
    sandbox.until("it has submitted", || last_run(&sandbox, &task)["state"] == "submitted");
    sandbox.start();
    assert_eq!(summary(&sandbox, &task).trim(), "from stdin");
}

#[test]
fn paths_are_opened_and_commands_run_inside() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    sandbox.write("notes", "{\"title\": \"DECOY\"}\n");
    let allowed = [
        "drover once mail -- sh -c 'cat ~/notes; echo sent >> ~/shared/mail'",
        "drover once mail -- false",
        "echo rows > /tmp/report; drover submit --artifact /tmp/report",
    ];
    let script = [
        "drover submit --artifact ~/notes",
        "ln -s ~/notes link; drover submit --artifact link",
        "drover add --from ~/notes",
    ];
    assert_eq!(
        possible(&sandbox, &[&script[..], &allowed].concat()),
        [""; 0],
        "its summary is the one that it submitted"
    );
    assert_eq!([sandbox.read("shared/mail"), sandbox.ok(&["artifact", "1", "report"])], ["sent\n", "rows\n"]);
    let log = sandbox.ok(&["logs", "1"]);
    assert_eq!(log.lines().filter_map(|line| line.strip_prefix("can ")).collect::<Vec<_>>(), allowed);
    let reader = add(&sandbox, "drover artifact 1 report -o ~/notes; cat ~/notes", &["--after", "1"]);
    assert_eq!([summary(&sandbox, &reader), sandbox.read("notes")], ["rows", "{\"title\": \"DECOY\"}\n"]);
}

#[test]
fn run_reads_no_log_or_artifact_but_its_own_and_its_prerequisites_artifacts() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    output_of(&sandbox, "echo DECOY | tee report; drover submit made --artifact report");
    assert_only(
        &sandbox,
        &["drover logs $DROVER_TASK"],
        &[
            "drover logs 1 | grep DECOY",
            "drover artifact 1 report",
            "drover logs --worker boxed",
            "drover logs --daemon",
        ],
    );
}

#[test]
fn run_publishes_no_command_and_only_to_the_profiles_that_it_may() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    sandbox.worker("free", "true", "");
    sandbox.worker("named", "true", "");
    let refused = [
        "drover add -- true",
        "drover add --profile boxed -- true",
        "drover add x --profile free",
        "drover add x --profile named --verify true",
    ];
    assert_only(&sandbox, &[], &[&refused[..], &["drover add x --profile named"]].concat());
    boxed(&sandbox, &format!("{SCRATCH}may_publish_to = ['named']"), "");
    sandbox.ok(&["stop"]);
    assert_only(&sandbox, &["drover add x --profile named"], &refused);
}

#[test]
fn mcp_server_inside_acts_as_the_run() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    sandbox.write("notes", "DECOY");
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
    let complete = |file: &str| json!({ "name": "kanban_complete", "arguments": { "summary": "By MCP", "artifacts": [file] } });
    let calls = [("initialize", hello), ("tools/call", complete("link")), ("tools/call", complete("report"))];
    let line = |(id, (method, params)): (usize, &(&str, Value))| {
        format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
    };
    sandbox.write("shared/calls", calls.iter().enumerate().map(line).collect::<String>());
    let script = "ln -s ~/notes link; echo rows > report; : > ~/shared/replies; n=0
        while read -r call; do echo \"$call\"; n=$((n + 1)); until [ $(wc -l < ~/shared/replies) = $n ]; do sleep 0.02; done; done < ~/shared/calls |
        env -i $(command -v drover) --home $DROVER_HOME mcp >> ~/shared/replies";
    assert_eq!(output_of(&sandbox, script), "By MCP");
    assert!(sandbox.read("shared/replies").lines().nth(1).unwrap().contains("cannot read this artifact"));
    assert_eq!(
        (fields(&last_run(&sandbox, "1"), "actor"), sandbox.ok(&["artifact", "1", "report"])),
        (json!(["boxed"]), "rows\n".into())
    );
}

#[test]
fn request_that_is_too_large_is_refused_and_a_crowd_of_them_waits_its_turn() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    let script = r#"printf 'D\377\377\377\177' | socat -t 60 - UNIX-CONNECT:/run/drover/board,shut-none | grep -ac Exit
        for nth in $(seq 40); do (await go | drover comment 1 - 2>/dev/null; true) & done; echo > ~/shared/asked; wait"#;
    let task = add(&sandbox, script, &[]);
    sandbox.start();
    sandbox.until_written("shared/asked");
    let count = |words: &str| {
        sandbox
            .processes()
            .into_iter()
            .filter(|&pid| drover_tests::processes::command_line(pid).contains(words))
            .count()
    };
    sandbox.until("all have asked", || count("drover comment 1 - ") >= 40 && count(" sandbox-broker ") >= 16);
    assert_eq!(count(" sandbox-broker "), 16);
    sandbox.write("shared/go", "");
    assert_eq!(summary(&sandbox, &task), "1");
}

#[test]
fn flood_of_requests_is_taken_at_fifty_a_second_after_the_first_hundred() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    let flood = "import socket, time
began = time.monotonic()
for _ in range(302):
    with socket.socket(socket.AF_UNIX) as board:
        board.connect('/run/drover/board'); board.shutdown(socket.SHUT_WR); board.recv(1)
print(time.monotonic() - began)";
    sandbox.write("shared/flood.py", flood);
    let seconds: f64 = output_of(&sandbox, "python3 ~/shared/flood.py").parse().unwrap();
    assert!(seconds >= 4.0, "{seconds}");
}
