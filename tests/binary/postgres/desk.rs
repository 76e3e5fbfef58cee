//! What an operator is told on a machine that runs no daemon.

use super::fleet::{Fleet, LONG_LEASE};

#[test]
fn machine_with_no_daemon_is_warned_only_of_the_work_that_waits_for_it() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    let (desk, ash) = (&fleet.desk, &fleet.hosts[0]);
    let notes = |arguments: &[&str]| {
        let outcome = desk.run(arguments);
        assert_eq!(outcome.code, 0, "{outcome:?}");
        outcome.stderr
    };
    ash.profile("gpu", "command = 'true'\ncapabilities = ['cuda']\nattempts = 7");
    fleet.start(ash);
    fleet.until_host(ash, "up");

    assert!(notes(&["add", "--", "true"]).contains("`--needs`"));
    assert!(notes(&["schedule", "add", "here", "--every", "1d", "--", "true"]).contains("`--needs`"));
    assert!(desk.run(&["wait", "1", "--timeout", "1s"]).stderr.contains("on this host"));
    assert!(desk.run(&["status", "--check"]).stderr.contains("on this host"));

    assert_eq!(notes(&["add", "train", "--profile", "gpu"]), "");
    assert_eq!(notes(&["wait", "2"]), "");
    assert_eq!(notes(&["schedule", "add", "there", "train", "--every", "1d", "--profile", "gpu"]), "");
    assert_eq!(notes(&["schedule", "list"]), "");

    let listed = desk.ok(&["profiles"]);
    let row: Vec<&str> =
        listed.lines().find(|row| row.starts_with("gpu")).unwrap().split_whitespace().collect();
    assert_eq!(row[4..].join(" "), "7 cuda (on another host)");

    ash.ok(&["stop"]);
    assert!(notes(&["schedule", "list"]).contains("no slot will fire"));
}
