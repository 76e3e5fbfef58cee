//! Hosts that die, hang or are cut off, and a database that restarts.

use drover_tests::postgres::Server;
use drover_tests::processes::{Signal, is_alive};
use drover_tests::proxy::Break;

use super::fleet::{Fleet, Host, LONG_LEASE, SHORT_LEASE};
use crate::dispatch::endings;
use crate::onlooker::{Background, sh};

/// Workers that are ever harder to stop, by the task's `KIND`.
const AWKWARD: &str = r#"
    case $KIND in
        detached) [ ! -e "$HOME/hold" ] || setsid sleep 999 & ;;
        stubborn) trap "" TERM ;;
    esac
    note begin; held; note end
"#;
const QUICK: &str = "note begin; note end";

/// Fills every seat of the profile `w` with a held worker on the first host, and leaves more tasks
/// waiting for those seats and for the pool's. Returns the daemons' pids, and the held tasks.
fn busy(fleet: &Fleet) -> ([u32; 3], [String; 3]) {
    let [ash, birch, cedar] = &fleet.hosts;
    fleet.profile("w", 3, AWKWARD, "pools = ['shared']");
    fleet.profile("pooled", 3, "note begin; sleep 0.2; note end", "pools = ['shared']");
    fleet.profile("slot", 1, QUICK, "");
    fleet.profile_on(ash, "only-ash", 1, QUICK, "");
    ash.hold();
    let first = fleet.start(ash);
    let held = ["plain", "detached", "stubborn"].map(|kind| {
        let task = ash.add(&[kind, "--profile", "w", "--env", &format!("KIND={kind}")]);
        assert_eq!(fleet.until_begun(&task), "ash");
        task
    });
    let daemons = [first, fleet.start(birch), fleet.start(cedar)];
    fleet.tick_each_second();
    for profile in ["w", "pooled"].repeat(4) {
        birch.add(&["waiting", "--profile", profile]);
    }
    (daemons, held)
}

/// After `fault` on the first host, the others finish its tasks. After `repair`, it works again.
fn others_take_over(fault: impl Fn(&Host, u32), repair: impl Fn(&Host, u32)) {
    let Some(fleet) = Fleet::new(SHORT_LEASE) else { return };
    let ([daemon, ..], held) = busy(&fleet);
    let ash = &fleet.hosts[0];
    fault(ash, daemon);
    for task in &held {
        fleet.desk.until_state(task, "done");
        assert_eq!(endings(&fleet.desk, task)[0], "failed/lost");
        assert!(!fleet.noted("end", task).contains(&"ash".into()));
    }
    assert_eq!(fleet.status_of(ash)["state"], "lost");
    fleet.until_it_ticks();

    ash.let_go();
    repair(ash, daemon);
    fleet.until_host(ash, "up");
    ash.until_state(&ash.add(&["again", "--profile", "only-ash"]), "done");
    fleet.judge();
}

#[test]
fn keepers_of_a_killed_daemon_stop_their_workers_before_other_hosts_take_over() {
    others_take_over(|host, daemon| host.kill(daemon), |host, _| _ = host.start());
}

#[test]
fn tasks_of_a_host_that_loses_every_process_go_to_other_hosts() {
    others_take_over(|host, daemon| (host.kill(daemon), host.kill_all()).1, |host, _| _ = host.start());
}

#[test]
fn host_whose_daemon_hangs_is_fenced_and_rejoins_when_it_wakes() {
    others_take_over(
        |host, daemon| host.signal(daemon, Signal::STOP),
        |host, daemon| host.signal(daemon, Signal::CONT),
    );
}

#[test]
fn host_that_is_cut_off_is_fenced_and_rejoins_when_it_is_back() {
    others_take_over(|host, _| host.proxy.cut(), |host, _| host.proxy.mend());
}

#[test]
fn host_whose_connections_are_refused_is_fenced_and_rejoins_when_they_are_not() {
    others_take_over(|host, _| host.proxy.reset(), |host, _| host.proxy.mend());
}

#[test]
fn daemon_that_is_killed_and_back_within_the_lease_costs_no_run() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    let ([daemon, ..], held) = busy(&fleet);
    fleet.hosts[0].kill(daemon);
    fleet.until_it_ticks();
    fleet.start(&fleet.hosts[0]);
    fleet.judge();
    assert_eq!(held.map(|task| endings(&fleet.desk, &task)), [["submitted"]; 3]);
}

/// While the database is down, one worker of each host heartbeats, one submits and one exits.
fn short_restart_costs_no_run(end: fn(&Server)) {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    let beating = "note begin
        until drover heartbeat || exit 1; note beat; [ -e over ]; do sleep 0.2; done; note end";
    let scripts = [
        ("beats", beating),
        ("submits", "note begin; held; note end; drover submit kept && note submitted"),
        ("exits", "note begin; held; note end; echo kept"),
    ];
    fleet.profile("slot", 1, QUICK, "");
    let mut tasks = Vec::new();
    for host in &fleet.hosts {
        host.hold();
        for (kind, script) in scripts {
            let name = format!("{kind}-{}", host.name);
            fleet.profile_on(host, &name, 1, script, "");
            tasks.push((kind, host.add(&[kind, "--profile", &name])));
        }
    }
    let daemons = fleet.start_all();
    fleet.tick_each_second();
    let of = |wanted| tasks.iter().filter(move |(kind, _)| *kind == wanted).map(|(_, task)| task);
    tasks.iter().for_each(|(_, task)| _ = fleet.until_begun(task));

    end(&fleet.server);
    fleet.hosts.iter().for_each(Host::let_go);
    for task in of("submits").chain(of("exits")) {
        fleet.desk.until("it has its result", || !fleet.noted("end", task).is_empty());
    }
    for host in &fleet.hosts {
        let before = host.proxy.connections();
        host.until("the host has tried again", || host.proxy.connections() >= before + 6);
    }
    fleet.server.start_again();

    for task in of("beats") {
        let before = fleet.noted("beat", task).len();
        fleet.desk.until("it beats again", || fleet.noted("beat", task).len() > before + 1);
    }
    fleet.desk.write("over", "");
    assert!(daemons.into_iter().all(is_alive));
    for task in fleet.judge() {
        let task = task["id"].to_string();
        assert_eq!(endings(&fleet.desk, &task), ["submitted"], "task {task}");
        assert_eq!(fleet.noted("begin", &task).len(), 1, "task {task}");
    }
    for task in of("submits").chain(of("exits")) {
        assert_eq!(fleet.desk.show(task)["summary"], "kept");
    }
    assert!(of("submits").all(|task| fleet.noted("submitted", task).len() == 1));
}

#[test]
fn database_restart_shorter_than_the_lease_costs_no_run() {
    short_restart_costs_no_run(Server::stop);
}

#[test]
fn database_crash_shorter_than_the_lease_costs_no_run() {
    short_restart_costs_no_run(Server::crash);
}

fn long_outage_loses_no_task(end: fn(&Server)) {
    let Some(fleet) = Fleet::new(SHORT_LEASE) else { return };
    let (daemons, held) = busy(&fleet);
    end(&fleet.server);
    for task in &held {
        let lock = std::fs::File::open(fleet.desk.root.join(format!("held/task{task}"))).unwrap();
        fleet.desk.until("its processes are stopped", || lock.try_lock().is_ok());
        lock.unlock().unwrap();
    }
    fleet.hosts[0].let_go();
    fleet.server.start_again();
    fleet.hosts.iter().for_each(|host| fleet.until_host(host, "up"));
    assert!(daemons.into_iter().all(is_alive));
    fleet.judge();
    assert_eq!(held.map(|task| endings(&fleet.desk, &task)[0].clone()), ["failed/lost"; 3]);
}

#[test]
fn database_restart_longer_than_the_lease_stops_the_workers_and_loses_no_task() {
    long_outage_loses_no_task(Server::stop);
}

#[test]
fn database_crash_longer_than_the_lease_stops_the_workers_and_loses_no_task() {
    long_outage_loses_no_task(Server::crash);
}

#[test]
fn daemons_whose_commits_keep_breaking_run_each_task_and_slot_once() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    fleet.profile("w", 3, QUICK, "");
    fleet.profile("slot", 1, QUICK, "");
    fleet.start_all();
    fleet.tick_each_second();
    for when in [Break::BeforeCommit, Break::AfterCommit].repeat(4) {
        fleet.hosts.iter().for_each(|host| host.proxy.break_at_commit(when));
        fleet.desk.until("each daemon has had a commit broken", || {
            let tasks = ["1", "2", "3"].map(|title| fleet.desk.add(&[title, "--profile", "w"]));
            tasks.iter().for_each(|task| _ = fleet.desk.until_state(task, "done"));
            fleet.hosts.iter().all(|host| !host.proxy.is_armed())
        });
    }
    for task in fleet.judge() {
        let task = task["id"].to_string();
        assert_eq!(endings(&fleet.desk, &task), ["submitted"], "task {task}");
        assert_eq!(fleet.noted("begin", &task).len(), 1, "task {task}");
    }
}

#[test]
fn copy_of_a_home_is_refused_until_it_has_its_own_id_or_the_original_is_forgotten() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    let [ash, heir, newcomer] = &fleet.hosts;
    fleet.start(ash);
    ash.ok(&["schedule", "add", "nightly", "--every", "24h", "--", "true"]);
    ash.ok(&["stop"]);
    let task = ash.add(&["--", "true"]);
    for copy in [heir, newcomer] {
        sh(copy, &format!("rm -r home; cp -a '{}' home", ash.home.display()));
        fleet.settings(copy, "");
        assert!(copy.refused(&["start"], 2, "invalid_settings").contains("copy of that of host `ash`"));
    }
    std::fs::remove_file(newcomer.home.join("host.id")).unwrap();
    fleet.start(newcomer);
    let said = heir.run(&["host", "forget", "ash"]).stderr;
    assert!(said.contains("could run 1 ready task") && said.contains("schedule nightly"), "{said}");
    fleet.start(heir);
    assert_eq!(heir.until_state(&task, "done")["runs"][0]["host"], heir.name);
}

#[test]
fn clone_of_a_disk_does_not_make_a_task_run_twice() {
    let Some(fleet) = Fleet::new(SHORT_LEASE) else { return };
    let [ash, copy, _] = &fleet.hosts;
    fleet.profile("w", 3, AWKWARD, "");
    ash.hold();
    fleet.start(ash);
    ash.ok(&["stop"]);
    // As in a clone, the id's file is as old as the original's.
    sh(copy, &format!("rm -r home; cp -a '{0}' home; ln -f '{0}/host.id' home", ash.home.display()));
    fleet.settings(copy, "");
    fleet.profile_on(copy, "w", 3, AWKWARD, "");
    fleet.start(ash);
    let held = ash.add(&["held", "--profile", "w", "--env", "KIND=stubborn"]);
    fleet.until_begun(&held);

    // The copy finds a live run under its own id, and no keeper for it.
    let _second = Background::drover(copy, &["daemon"], "said");
    copy.until("it says what to do", || copy.read("home/logs/daemon.log").contains("delete its host.id"));
    let first_lease: board::Time =
        fleet.status_of(ash)["lease_expires_at"].as_str().unwrap().parse().unwrap();
    ash.until("the lease that it found has ended", || {
        board::Time::now() > first_lease + board::Span::seconds(2)
    });
    assert_eq!(fleet.until_begun(&ash.add(&["more", "--profile", "w"])), "ash");
    assert_eq!(endings(ash, &held), ["working"]);
    copy.ok(&["stop"]);
    fleet.judge();
    assert_eq!(fleet.noted("begin", &held), ["ash"]);
}

#[test]
fn worker_that_finished_on_a_lost_host_has_its_exit_and_output_recorded_when_the_host_returns() {
    let Some(fleet) = Fleet::new(SHORT_LEASE) else { return };
    let [ash, birch, _] = &fleet.hosts;
    birch.settings(&format!("board = '{}'\n[[notify]]\ncommand = 'cat >> ~/alerts'", birch.proxy.url()));
    let daemon = fleet.start(ash);
    birch.start();
    let task =
        ash.add(&["--sh", "echo > began; until [ -e go ]; do sleep 0.05; done; echo sent; echo > ended"]);
    ash.until_written("began");
    ash.kill(daemon);
    ash.write("go", "");
    ash.until_written("ended");
    assert!(fleet.desk.until_state(&task, "blocked")["runs"][0]["exit_code"].is_null());
    birch.until("the operator is told", || birch.read("alerts").contains("host ash is lost, with 1 run"));

    fleet.start(ash);
    fleet.desk.until("the exit is known", || fleet.desk.show(&task)["runs"][0]["exit_code"] == 0);
    assert_eq!(endings(&fleet.desk, &task), ["failed/lost"]);
    assert_eq!(fleet.desk.ok(&["logs", &task]), "sent\n");
}
