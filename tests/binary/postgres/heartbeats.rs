//! A worker's heartbeats go through its daemon's connection, and by themselves when they cannot.

use drover_tests::postgres::Server;
use drover_tests::processes::Signal;
use drover_tests::proxy::Proxy;
use serde_json::json;

use super::connection::home_on;
use crate::crew::fields;

#[test]
fn heartbeats_need_no_login_of_their_own_while_the_daemon_answers() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    let home = home_on(&proxy.url());

    home.worker(
        "w",
        r#"echo $DROVER_TOKEN > "$HOME/token"; exec sleep 999"#,
        "secrets = ['KEY']\nenv.KEY = 'hunter2hunter2'",
    );
    home.add(&["work", "--profile", "w"]);
    let daemon = home.start();
    let token = home.until_written("token");
    let beat = |note: &str| home.json(&["heartbeat", "--token", token.trim(), note]);
    // One that the daemon is slow to answer logs in after all.
    let beat_with_no_login = |note: &str| {
        home.find("a heartbeat takes no new connection", || {
            let (before, reply) = (proxy.connections(), beat(note));
            (proxy.connections() == before).then_some(reply)
        })
    };
    home.ok(&["send", "w", "hurry"]);
    let first = beat_with_no_login("with hunter2hunter2");
    assert_eq!(first["messages"][0]["text"], "hurry");
    assert!(!first.to_string().contains("hunter2") && !json!(home.events()).to_string().contains("hunter2"));
    let again = beat_with_no_login("with hunter2hunter2");
    assert!(again["lease_expires_at"].as_str() > first["lease_expires_at"].as_str());
    let lease = "note heartbeat_at lease_expires_at";
    assert_eq!(fields(&home.show("1")["runs"][0], lease), fields(&again, lease));

    let mut elsewhere = home.command(&["heartbeat", "--token", token.trim(), "for another board"]);
    assert_eq!(elsewhere.env("DROVER_BOARD", server.database()).output().unwrap().status.code(), Some(4));

    home.signal(daemon, Signal::STOP);
    assert_eq!(beat("past a stopped daemon")["note"], "past a stopped daemon");
    home.signal(daemon, Signal::KILL);
    assert_eq!(beat("past a dead one")["note"], "past a dead one");
    home.start();
    home.ok(&["cancel", "1", "--force"]);
    home.refused(&["heartbeat", "--token", token.trim()], 5, "run_over");
    assert_eq!(home.events().iter().filter(|event| event["kind"] == "heartbeat").count(), 3);
}
