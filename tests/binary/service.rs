//! Running under systemd. No test touches a real service manager.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use drover_tests::processes::{Signal, is_alive, state};
use drover_tests::{Outcome, Sandbox};

use crate::dispatch::endings;
use crate::onlooker::{Background, pid_in};

/// The test's own stand-in for the service manager.
struct Manager(UnixDatagram);

impl Manager {
    fn at(address: &SocketAddr) -> Self {
        let socket = UnixDatagram::bind_addr(address).unwrap();
        socket.set_nonblocking(true).unwrap();
        Self(socket)
    }

    fn next(&self) -> Option<String> {
        let mut message = [0; 1024];
        self.0.recv(&mut message).ok().map(|length| String::from_utf8_lossy(&message[..length]).into_owned())
    }

    #[track_caller]
    fn until(&self, sandbox: &Sandbox, state: &str) {
        sandbox.until(state, || {
            std::iter::from_fn(|| self.next()).any(|said| said.lines().any(|line| line == state))
        });
    }
}

fn daemon_under(sandbox: &Sandbox, socket: &str) -> Background {
    let mut daemon = sandbox.command(&["daemon"]);
    Background::start(
        daemon
            .env("NOTIFY_SOCKET", socket)
            .env("WATCHDOG_USEC", "200000")
            .stderr(std::process::Stdio::null()),
    )
}

#[test]
fn units_pass_systemds_own_check_whatever_the_paths_hold() {
    let mut sandbox = Sandbox::with_home(r#"my 100% $HOME "é" \n"#);
    if sandbox.program("systemd-analyze").arg("--version").output().is_err() {
        return drover_tests::skip(
            "units_pass_systemds_own_check_whatever_the_paths_hold",
            "no systemd-analyze",
        );
    }
    let folder = sandbox.root.join("my %h $bin");
    fs::create_dir(&folder).unwrap();
    // By another process, since one that this one forked meanwhile would keep the copy open for writing.
    assert!(
        sandbox.program("cp").arg(&sandbox.binary).arg(folder.join("drover")).status().unwrap().success()
    );
    sandbox.binary = folder.join("drover");
    let root = sandbox.root.display().to_string();
    for scope in ["--user", "--system"] {
        let unit = sandbox.ok(&["service", scope]);
        let start = format!(
            r#"ExecStart="{root}/my %%h $bin/drover" daemon --home "{root}/my 100%% $$HOME \"é\" \\n""#
        );
        for line in
            [start.as_str(), "Type=notify", "KillMode=process", "WatchdogSec=60", "OOMPolicy=continue"]
        {
            assert!(unit.lines().any(|found| found == line), "{line} is not in:\n{unit}");
        }
        assert_eq!(unit.contains("\nUser="), scope == "--system");
        assert_eq!(sandbox.json(&["service", scope])["unit"], unit);
        let mut verify = sandbox.program("systemd-analyze");
        verify
            .env("XDG_RUNTIME_DIR", &sandbox.root)
            .args([scope, "verify"])
            .arg(sandbox.write("drover.service", &unit));
        let checked = Outcome::from(verify.output().unwrap());
        assert!(checked.code == 0 && !checked.stderr.contains("drover"), "{checked:?}\n{unit}");
    }
}

#[test]
fn path_that_a_unit_cannot_hold_is_refused() {
    let sandbox = Sandbox::with_home("two\nlines");
    assert!(sandbox.refused(&["service"], 2, "invalid_input").contains("control character"));
}

#[test]
fn restart_under_a_manager_leaves_workers_running_and_none_can_speak_for_the_daemon() {
    let sandbox = Sandbox::new();
    let socket = sandbox.root.join("manager");
    let manager = Manager::at(&SocketAddr::from_pathname(&socket).unwrap());
    let script = r#"env > "$HOME/env"; echo $$ > "$HOME/pid"; await go"#;
    sandbox.worker("w", script, "pass_env = ['NOTIFY_SOCKET', 'WATCHDOG_USEC']");
    let mut daemon = daemon_under(&sandbox, socket.to_str().unwrap());
    manager.until(&sandbox, "READY=1");
    assert!(sandbox.json(&["status", "--check"])["daemon"]["last_tick_at"].is_string());
    sandbox.add(&["work", "--profile", "w"]);
    let worker = pid_in(&sandbox, "pid");
    let env = sandbox.read("env");
    assert!(
        env.contains("DROVER_RUN") && !env.contains("NOTIFY_SOCKET") && !env.contains("WATCHDOG"),
        "{env}"
    );

    // A full queue would have no room for the last message.
    while manager.next().is_some() {}
    sandbox.signal(daemon.pid(), Signal::TERM);
    manager.until(&sandbox, "STOPPING=1");
    assert_eq!(daemon.finish(&sandbox), Some(0));
    let _next = daemon_under(&sandbox, socket.to_str().unwrap());
    manager.until(&sandbox, "READY=1");
    assert!(is_alive(worker));
    sandbox.write("go", "");
    sandbox.until_state("1", "done");
    assert_eq!(endings(&sandbox, "1"), ["submitted"]);
}

#[test]
fn watchdog_goes_unfed_while_the_loop_is_stuck() {
    let sandbox = Sandbox::new();
    let name = sandbox.root.to_str().unwrap();
    let manager = Manager::at(&SocketAddr::from_abstract_name(name).unwrap());
    let daemon = daemon_under(&sandbox, &format!("@{name}"));
    (0..3).for_each(|_| manager.until(&sandbox, "WATCHDOG=1"));

    // The loop keeps a copy of each file that it reads, and opening a named pipe waits for its other end.
    let draft = sandbox.home.join("state/last-good/draft");
    assert!(sandbox.program("mkfifo").arg(&draft).status().unwrap().success());
    sandbox.settings("max_workers = 3");
    sandbox.until("the loop has stalled", || sandbox.json(&["status"])["daemon"]["stalled"] == true);
    while manager.next().is_some() {}
    std::thread::sleep(Duration::from_millis(500));
    assert_eq!((manager.next(), state(daemon.pid())), (None, Some('S')));
    assert_eq!(fs::read_to_string(&draft).unwrap(), "max_workers = 3");
    manager.until(&sandbox, "WATCHDOG=1");
}

#[test]
fn daemon_that_cannot_start_never_says_that_it_is_ready() {
    let sandbox = Sandbox::new();
    let socket = sandbox.root.join("manager");
    let manager = Manager::at(&SocketAddr::from_pathname(&socket).unwrap());
    sandbox.settings("max_workers = 0");
    assert_eq!(daemon_under(&sandbox, socket.to_str().unwrap()).finish(&sandbox), Some(2));
    assert_eq!(manager.next(), None);
}
