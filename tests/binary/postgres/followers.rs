//! Those who read the events in order miss none, though every host writes at once.

use serde_json::Value;

use super::fleet::{Fleet, Host, LONG_LEASE, SHORT_LEASE};
use crate::onlooker::Background;

/// Gives every host the very same receiver, which notes each alert and the host that sent it.
fn name_a_receiver(fleet: &Fleet) {
    for host in &fleet.hosts {
        let desk = fleet.desk.root.display();
        host.write("name", host.name);
        let command = format!(r#"read -r alert; printf "%s %s\n" "$(cat ~/name)" "$alert" >> {desk}/alerts"#);
        fleet.settings(host, &format!("[[notify]]\nname = 'pager'\non = ['done']\ncommand = '{command}'"));
    }
}

/// Who sent each alert, and its `seq`.
fn alerts(fleet: &Fleet) -> Vec<(String, u64)> {
    let alert = |line: &str| {
        let (host, alert) = line.split_once(' ').unwrap();
        (host.to_owned(), seq(&serde_json::from_str(alert).unwrap()))
    };
    fleet.desk.read("alerts").split_inclusive('\n').filter(|line| line.ends_with('\n')).map(alert).collect()
}

fn seq(event: &Value) -> u64 {
    event["seq"].as_u64().unwrap()
}

/// Each of `hosts` publishes tasks, one by one, while the others do. Returns when all are done.
fn work(hosts: &[&Host], each: usize) {
    std::thread::scope(|scope| {
        for host in hosts {
            scope.spawn(move || {
                let tasks: Vec<_> = (0..each).map(|_| host.add(&["work", "--profile", "w"])).collect();
                tasks.iter().for_each(|task| _ = host.until_state(task, "done"));
            });
        }
    });
}

#[track_caller]
fn until_each_alert_came_once(fleet: &Fleet) {
    let done: Vec<u64> =
        fleet.desk.events().iter().filter(|event| event["kind"] == "done").map(seq).collect();
    let heard = || alerts(fleet).into_iter().map(|(_, seq)| seq).collect::<Vec<_>>();
    fleet.desk.until("the last alert has come", || heard().last() == done.last());
    assert_eq!(heard(), done);
}

#[test]
fn no_follower_worker_log_or_receiver_skips_an_event_while_every_host_writes() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    fleet.profile("w", 6, "note begin; drover heartbeat one; drover heartbeat two; note end", "");
    name_a_receiver(&fleet);
    // Unequal delays let a transaction that began later be the first to end, if anything does.
    for (host, millis) in fleet.hosts.iter().zip([0, 1, 4]) {
        host.proxy.delay(std::time::Duration::from_millis(millis));
    }
    fleet.start_all();
    let follow = |host: &Host| Background::drover(host, &["--json", "events", "--follow"], "followed");
    let _followers = fleet.hosts.each_ref().map(follow);
    work(&fleet.hosts.each_ref(), 10);
    fleet.hosts[1].proxy.reset();
    fleet.hosts[1].proxy.mend();
    work(&fleet.hosts.each_ref(), 10);
    until_each_alert_came_once(&fleet);

    let events = fleet.desk.events();
    let all: Vec<u64> = events.iter().map(seq).collect();
    let of_runs: Vec<u64> =
        events.iter().filter(|event| event["worker"] == "w" && !event["run"].is_null()).map(seq).collect();
    assert!(of_runs.len() >= 60 * 5);
    for host in &fleet.hosts {
        let followed = host.find("the follower has caught up", || {
            Some(host.read("followed"))
                .filter(|text| text.contains(&format!("\"seq\":{},", all[all.len() - 1])))
        });
        let followed = serde_json::Deserializer::from_str(&followed).into_iter().map_while(Result::ok);
        assert_eq!(
            followed.map(|event| seq(&event)).take(all.len()).collect::<Vec<_>>(),
            all,
            "{}",
            host.name
        );

        // The file is read as it lies, since `logs` would bring it up to date.
        let logged = || {
            let log = host.read("home/logs/workers/w.log");
            let seq = |line: &str| line.split(' ').nth(1).unwrap()["seq=".len()..].parse().unwrap();
            log.lines().filter(|line| !line.contains(" run=- ")).map(seq).collect::<Vec<u64>>()
        };
        host.until("the worker's log has caught up", || logged().last() == of_runs.last());
        assert_eq!(logged(), of_runs, "{}", host.name);
    }
}

#[test]
fn receiver_that_every_host_names_gets_each_alert_once_though_its_senders_stop() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    fleet.profile("w", 3, "note begin; note end", "");
    name_a_receiver(&fleet);
    fleet.start_all();
    let mut left: Vec<&Host> = fleet.hosts.iter().collect();
    while !left.is_empty() {
        work(&left, 4);
        until_each_alert_came_once(&fleet);
        let (sender, _) = alerts(&fleet).pop().unwrap();
        left.remove(left.iter().position(|host| host.name == sender).unwrap()).ok(&["stop"]);
    }
    fleet.judge();
    until_each_alert_came_once(&fleet);
}

#[test]
fn alerts_go_on_from_another_host_when_their_sender_dies() {
    let Some(fleet) = Fleet::new(SHORT_LEASE) else { return };
    fleet.profile("w", 3, "note begin; note end", "");
    name_a_receiver(&fleet);
    let daemons = fleet.start_all();
    work(&fleet.hosts.each_ref(), 2);
    until_each_alert_came_once(&fleet);
    // An alert that was taken, and not yet marked so, may be repeated.
    fleet.desk.until("none waits", || fleet.hosts[0].json(&["notify", "list"])[0]["pending"] == 0);
    let (sender, _) = alerts(&fleet).pop().unwrap();
    let place = fleet.hosts.iter().position(|host| host.name == sender).unwrap();
    fleet.hosts[place].kill(daemons[place]);
    work(&fleet.hosts.each_ref(), 2);
    until_each_alert_came_once(&fleet);
    assert_ne!(alerts(&fleet).pop().unwrap().0, sender);
}
