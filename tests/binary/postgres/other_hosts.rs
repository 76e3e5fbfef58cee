//! What one host's runs leave can be read from another, and neither host meddles with what is the other's.

use std::fs;
use std::process::Stdio;

use drover_tests::postgres::Server;
use drover_tests::web::Web;
use drover_tests::{Outcome, Sandbox};
use serde_json::{Value, json};

use crate::crew::{all, fields, get, ok, token, words};
use crate::dispatch::assert_says;
use crate::mcp::client::Client;

const END: usize = 64 * 1024;

fn settle(host: &Sandbox, server: &Server, name: &str, more_toml: &str) {
    host.settings(&format!("board = '{}'\nhost_name = '{name}'\n{more_toml}", server.url()));
}

/// The hosts `ash` and `birch`, with no daemon yet.
fn pair(server: &Server) -> [Sandbox; 2] {
    ["ash", "birch"].map(|name| {
        let host = Sandbox::with_own_board();
        settle(&host, server, name, "");
        host
    })
}

fn on_shelf(server: &Server, shelf: &str) -> usize {
    server.sql(&format!("SELECT count(*) FROM drover.records WHERE shelf = '{shelf}'")).parse().unwrap()
}

/// Bytes of every value, in no short cycle.
pub fn noise(length: usize) -> Vec<u8> {
    (0..length as u64).map(|index| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8).collect()
}

/// Stdout unchanged, and stderr.
#[track_caller]
pub fn raw(host: &Sandbox, line: &str) -> (Vec<u8>, String) {
    let output = host.command(&words(line)).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{line}: {said}");
    (output.stdout, said)
}

#[test]
fn end_of_a_log_is_there_byte_for_byte_once_its_task_is_done() {
    let Some(server) = Server::start() else { return };
    let [ash, birch] = pair(&server);
    let output = [noise(200_000), b"\nlast but one\nlast\n".to_vec()].concat();
    ash.write("output", &output);
    all(&ash, &["add -- cat output", "add -- echo short", "add -- true", "start"]);
    ok(&birch, "wait 1 2 3");

    let (end, said) = raw(&birch, "logs 1");
    assert!(end == output[output.len() - END..], "{} bytes", end.len());
    assert_says(
        &said,
        &[&format!("{} bytes are left out", output.len() - END), "`drover logs --run 1` on ash"],
    );
    assert!(raw(&ash, "logs 1") == (output.clone(), String::new()));
    assert_eq!(raw(&birch, "logs --run 1 --tail 2"), (b"last but one\nlast\n".to_vec(), String::new()));
    assert_says(&raw(&birch, "logs 1 --since 1h").1, &["left out"]);
    assert_eq!(raw(&birch, "logs 2"), (b"short\n".to_vec(), String::new()));
    assert_eq!(ok(&birch, "logs 2 --timestamps"), ok(&ash, "logs 2 --timestamps"));
    assert_says(&raw(&birch, "logs 3").1, &["has no output"]);
    assert_eq!(on_shelf(&server, "log_end"), 2, "a silent run costs nothing");

    let web = Web::start(&birch);
    let size = output.len();
    assert_eq!(
        fields(&web.get("/runs/1/log?limit=5"), "text size elsewhere"),
        json!(["last\n", size, "ash"])
    );
    assert_eq!(web.get("/runs/1/log?from=0")["cut"], size - END);
}

#[test]
fn live_log_is_followed_from_another_host_to_its_end_with_secrets_masked() {
    let Some(server) = Server::start() else { return };
    let [ash, birch] = pair(&server);
    let secret = "secrets = ['KEY']\nenv = { KEY = 'hunter2-hunter2' }\nverify = 'echo checked'";
    ash.worker("w", r#"echo "first $KEY"; await go; echo second"#, secret);
    all(&ash, &["add t --profile w", "start"]);
    let seen = fs::File::create(birch.root.join("seen")).unwrap();
    let mut follower = birch.command(&words("logs 1 --follow")).stdout(seen).spawn().unwrap();
    assert_eq!(birch.until_written("seen"), "first ***");
    assert_says(&raw(&birch, "logs 1").1, &["goes on, on ash"]);
    ash.write("go", "");
    assert!(follower.wait().unwrap().success());
    assert_eq!(birch.read("seen"), "first ***\nsecond\n\n[drover: verify: echo checked]\nchecked\n");
}

#[test]
fn command_that_collects_an_exit_keeps_the_end_of_the_log_too() {
    let Some(server) = Server::start() else { return };
    let [ash, birch] = pair(&server);
    ash.worker("w", r#"echo up > "$HOME/up"; await go; echo unwatched"#, "");
    all(&ash, &["add t --profile w", "start"]);
    ash.until_written("up");
    ok(&ash, "stop");
    ash.write("go", "");
    ok(&ash, "stop --drain");
    assert_eq!(birch.show("1")["state"], "done");
    assert_eq!(ok(&birch, "logs 1"), "unwatched\n");
}

#[test]
fn artifacts_reach_another_host_by_command_http_and_mcp() {
    let Some(server) = Server::start() else { return };
    let [ash, birch] = pair(&server);
    let large = noise(700_000);
    ash.write("large.bin", &large);
    ash.write("notes.md", "né\0e\n");
    ash.write("empty", "");
    let submit = "drover submit ok --artifact large.bin --artifact notes.md --artifact empty";
    ash.add(&["--sh", &format!("{submit} && {submit}")]);
    ok(&ash, "daemon --until-idle");
    assert_eq!(ash.show("1")["runs"][0]["exit_code"], 0);
    assert_eq!((on_shelf(&server, "parcel"), on_shelf(&server, "chunk")), (3, 4));
    fs::remove_dir_all(ash.home.join("artifacts")).unwrap();

    assert_eq!(
        get(&birch, "artifact 1")[0],
        json!({ "run": 1, "name": "large.bin", "size": 700_000, "host": "ash" })
    );
    assert!(!birch.home.join("artifacts").exists(), "listing fetches nothing");
    assert!(raw(&birch, "artifact 1 large.bin").0 == large);
    assert_eq!(ok(&birch, "artifact 1 empty"), "");
    let mut agent = Client::enrolled(&birch, "lead");
    let fetched = agent.ok("artifact", json!({ "task_id": 1, "name": "notes.md" }));
    assert_eq!(fetched["text"], "né\0e\n");
    let path = fetched["path"].as_str().unwrap();
    assert!(path.starts_with(birch.home.to_str().unwrap()) && birch.read(path) == "né\0e\n", "{path}");
    let download = Web::start(&ash).call("GET /runs/1/artifacts/large.bin", &[], &Value::Null).bytes();
    assert!(download == large);

    fs::remove_dir_all(birch.home.join("artifacts")).unwrap();
    server.sql(r#"UPDATE drover.records SET doc = regexp_replace(doc, '"bytes":"....', '"bytes":"zzzz') WHERE shelf = 'chunk'"#);
    assert_says(
        &birch.refused(&words("artifact 1 large.bin"), 1, "board_damaged"),
        &["does not match its digest"],
    );
    assert!(!birch.home.join("artifacts").exists());
}

#[test]
fn dependent_on_another_host_reads_an_artifact_as_its_brief_says() {
    let Some(server) = Server::start() else { return };
    let [ash, birch] = pair(&server);
    let make = "mkdir a b; echo one > 'a/-my file'; echo two > 'b/-my file'";
    ash.worker(
        "maker",
        &format!("{make}; drover submit ok --artifact 'a/-my file' --artifact 'b/-my file'"),
        "",
    );
    birch.worker("reader", r#"sed -n 's/^Artifact .*: `\(.*\)` prints it.*/\1/p' | sh"#, "");
    all(&ash, &["add make --profile maker", "start"]);
    all(&birch, &["add read --profile reader --after 1", "start", "wait 2"]);
    assert_eq!(birch.show("2")["summary"], "one\ntwo");
    assert_says(&ok(&birch, "brief 2"), &["on the host ash"]);
    assert_says(&ok(&ash, "brief 2"), &[&format!("Artifact -my file: {}/artifacts/1/", ash.home.display())]);
}

#[test]
fn upload_that_no_result_names_expires() {
    let Some(server) = Server::start() else { return };
    let [ash, birch] = pair(&server);
    ash.write("kept", "kept");
    ash.write("dropped", noise(300_000));
    all(&ash, &["agent enroll a", "add t --profile a"]);
    let run = token(&ash, "claim --as a");
    ok(&ash, &format!("heartbeat --key used --token {run}"));
    ash.refused(&words(&format!("submit --artifact dropped --key used --token {run}")), 4, "key_reused");
    ok(&birch, "gc");
    assert_eq!(on_shelf(&server, "chunk"), 2, "a live run may yet name it");
    ok(&ash, &format!("submit --artifact kept --token {run}"));
    ok(&birch, "gc");
    assert_eq!((on_shelf(&server, "parcel"), on_shelf(&server, "chunk")), (1, 1));
    assert_eq!(ok(&birch, "artifact 1 kept"), "kept");
}

#[test]
fn ends_of_logs_go_after_their_time_but_not_while_their_runs_live() {
    let Some(server) = Server::start() else { return };
    let [ash, birch] = pair(&server);
    ash.worker("w", "echo alive; await go", "");
    ok(&ash, "add t --profile w");
    (0..20).for_each(|_| drop(ok(&ash, "add -- echo over")));
    ok(&ash, "start");
    ash.until("every log is on the board", || on_shelf(&server, "log_end") == 21);
    ash.until("the commands are done", || get(&ash, "status")["tasks"]["done"] == 20);
    ok(&birch, "gc");
    assert_eq!(on_shelf(&server, "log_end"), 21);
    settle(&birch, &server, "birch", "logs.keep = '1ms'");
    ok(&birch, "gc");
    assert_eq!(on_shelf(&server, "log_end"), 1);
    assert_eq!(
        (ok(&birch, "logs 1"), ok(&birch, "logs 2"), ok(&ash, "logs 2")),
        ("alive\n".into(), "".into(), "over\n".into())
    );
}

#[test]
fn each_host_clears_its_own_files_of_tasks_that_another_has_forgotten() {
    let Some(server) = Server::start() else { return };
    let [ash, birch] = pair(&server);
    ash.worker("w", "echo said; echo made > file; drover submit ok --artifact file", "");
    all(&ash, &["add old --profile w", "add needed --profile w", "daemon --until-idle"]);
    all(&ash, &["add later --profile w --after 2 --hold"]);
    all(&birch, &["artifact 1 file", "artifact 2 file"]);
    let has = |host: &Sandbox, paths: &str| {
        json!(words(paths).iter().map(|path| host.home.join(path).exists()).collect::<Vec<_>>())
    };

    let report = get(&birch, "gc --workspaces 0 --tasks 0");
    assert_eq!((&report["removed"], &report["forgotten"]["tasks"]), (&json!([]), &json!(1)));
    assert_eq!(has(&birch, "artifacts/1 artifacts/2"), json!([false, true]));
    assert_eq!(["log_end", "parcel", "chunk"].map(|shelf| on_shelf(&server, shelf)), [1, 1, 1]);
    ok(&ash, "gc --dry-run --workspaces 0");
    assert_eq!(has(&ash, "work/1 logs/runs/1 artifacts/1"), json!([true, true, true]));

    assert_eq!(get(&ash, "gc --workspaces 1h")["kept"][0]["code"], "recent");
    assert_eq!(has(&ash, "work/1 logs/runs/1 artifacts/1"), json!([true, false, false]));
    ok(&ash, "gc --workspaces 0");
    assert_eq!(has(&ash, "work/1 work/2 logs/runs/2 artifacts/2"), json!([false, true, true, true]));
    assert!(ash.events().iter().all(|event| event["task"] != 1), "nothing would ever delete such an event");
}

#[test]
fn workspace_of_a_homes_earlier_board_is_not_taken_for_a_forgotten_tasks() {
    let Some(server) = Server::start() else { return };
    let [ash, birch] = pair(&server);
    ash.settings("");
    ash.worker("w", "echo precious > file; exit 78", "");
    ok(&ash, "add unfinished --profile w");
    ash.run(&words("daemon --until-idle"));
    settle(&ash, &server, "ash", "");
    ok(&ash, "gc --workspaces 0");
    all(&birch, &["add -- true", "cancel 1", "gc --tasks 0"]);
    assert_eq!(get(&ash, "gc --workspaces 0")["kept"][0]["code"], "not_ours");
    assert_eq!(ash.read(ash.home.join("work/1/file")), "precious\n");
}

/// A task with a run on each host, of which ash's is inside the command of the effect `mail`.
fn mailing(server: &Server) -> ([Sandbox; 2], std::process::Child) {
    let [ash, birch] = pair(server);
    ash.worker("w", r#"drover once mail -- sh -c 'echo sent; echo $$ > "$HOME/began"; until [ -e "$HOME/go" ]; do sleep 0.02; done'; await leave"#, "");
    all(&ash, &["agent enroll a --capability x", "agent enroll lead"]);
    ash.write(
        ash.home.join("profiles/w.toml"),
        ash.read(ash.home.join("profiles/w.toml")) + "capabilities = ['x']\n",
    );
    all(&ash, &["add t --needs x --runs 2 --own --as lead", "start"]);
    ash.until_written("began");
    let run = token(&birch, "claim 1 --as a");
    let mut once = birch.command(&words(&format!("once mail --token {run} -- touch twice")));
    let once = once.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // It holds its own host's turn while it waits.
    birch.until("`once` waits", || {
        let refusal = birch.refused(&words("effect 1 mail --happened"), 4, "run_live");
        !refusal.contains("on another host")
    });
    ([ash, birch], once)
}

#[test]
fn once_waits_for_an_effect_that_another_host_is_causing() {
    let Some(server) = Server::start() else { return };
    let ([ash, birch], once) = mailing(&server);
    let cedar = Sandbox::with_own_board();
    settle(&cedar, &server, "cedar", "");
    assert_says(
        &cedar.refused(&words("effect 1 mail --did-not-happen"), 4, "run_live"),
        &["run 1 on another host"],
    );
    assert_eq!(birch.show("1")["runs"][1]["host"], "birch");
    ash.write("go", "");
    let outcome = Outcome::from(once.wait_with_output().unwrap());
    assert_eq!((outcome.code, outcome.stdout.as_str()), (0, "sent\n"), "{outcome:?}");
    assert!(!birch.root.join("twice").exists());
}

#[test]
fn intent_of_another_host_is_in_doubt_once_its_run_is_gone() {
    let Some(server) = Server::start() else { return };
    let ([ash, birch], once) = mailing(&server);
    let command: u32 = ash.until_written("began").parse().unwrap();
    let stat = fs::read_to_string(format!("/proc/{command}/stat")).unwrap();
    ash.kill(stat.split(' ').nth(3).unwrap().parse().unwrap());
    ash.write("leave", "");
    let outcome = Outcome::from(once.wait_with_output().unwrap());
    assert_eq!(outcome.code, 5, "{outcome:?}");
    assert_eq!(birch.show("1")["effects"][0]["state"], "in_doubt");
    assert!(!birch.root.join("twice").exists());
    ok(&birch, "effect 1 mail --happened");
}

#[test]
fn mcp_server_takes_no_local_folder_for_another_hosts_workspace() {
    let Some(server) = Server::start() else { return };
    let [ash, birch] = pair(&server);
    ash.worker("w", r#"echo mine > file; echo "$DROVER_TOKEN" > "$HOME/token"; await go"#, "");
    all(&ash, &["add t --profile w", "start"]);
    let mut run = Client::connect(&birch, &["--token", &ash.until_written("token")]);
    assert_says(
        &run.refused("complete", json!({ "artifacts": ["file"] }), "not_allowed"),
        &["on the host ash"],
    );
    assert_eq!(run.ok("complete", json!({ "summary": "done" }))["state"], "submitted");
}
