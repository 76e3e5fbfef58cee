//! Three hosts on one board, each behind a proxy of its own, and workers that keep their own records.

use std::ops::Deref;

use drover_tests::Sandbox;
use drover_tests::postgres::Server;
use drover_tests::proxy::Proxy;
use serde_json::Value;

use super::journal::{self, Entry};

/// A host is fenced 7 seconds after it falls silent, and its runs are taken after 9.
pub const SHORT_LEASE: &str = "4s";
/// Longer than any test.
pub const LONG_LEASE: &str = "10m";
/// The seats of the pool `shared`.
pub const POOL: usize = 4;

/// Every process of a worker's tree inherits its locks, so the kernel says whether an earlier tree is
/// gone, on whichever host it was. Only exit code 99 of `flock` means that a lock is taken.
/// `held` waits for as long as its host has the file `hold`.
const WORKER: &str = r#"
    cd "$DESK"
    note() { echo "$1 $DROVER_TASK $HOST ${DROVER_SCHEDULED_AT:--}" >> journal; }
    held() { while [ -e "$HOME/hold" ]; do sleep 0.1; done; }
    take() { flock -n -E 99 "$1"; case $? in 0) ;; 99) return 1 ;; *) exit 1 ;; esac; }
    sit() { seat=1; until eval "exec $1>> held/$2-$seat"; take "$1"; do seat=$((seat + 1)); done; [ "$seat" -le "$3" ]; }
    exec 9>> "held/task$DROVER_TASK"; take 9 || note task-held-twice
    sit 8 "$DROVER_PROFILE" "$SEATS" || note concurrency-passed
    [ -z "$POOL" ] || sit 7 pool "$POOL" || note pool-passed
"#;

pub struct Host {
    pub name: &'static str,
    sandbox: Sandbox,
    pub proxy: Proxy,
}

impl Deref for Host {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Host {
    /// Keeps its workers from finishing, until `let_go`.
    pub fn hold(&self) {
        self.write("hold", "");
    }

    pub fn let_go(&self) {
        let _ = std::fs::remove_file(self.root.join("hold"));
    }
}

pub struct Fleet {
    pub hosts: [Host; 3],
    /// An operator's home, with no daemon and no proxy. The workers' records are in its root.
    pub desk: Sandbox,
    pub server: Server,
    lease: &'static str,
}

impl Fleet {
    /// The hosts `ash`, `birch` and `cedar`, with no profile of their own and no daemon yet.
    pub fn on(server: Server, lease: &'static str) -> Self {
        let host = |name| Host { name, sandbox: Sandbox::with_own_board(), proxy: Proxy::to(&server) };
        let hosts = ["ash", "birch", "cedar"].map(host);
        let fleet = Self { hosts, desk: Sandbox::with_own_board(), server, lease };
        fleet.desk.write("journal", "");
        std::fs::create_dir(fleet.desk.root.join("held")).unwrap();
        fleet.desk.settings(&format!("board = '{}'\npools.shared = {POOL}", fleet.server.url()));
        fleet.hosts.iter().for_each(|host| fleet.settings(host, ""));
        fleet
    }

    pub fn new(lease: &'static str) -> Option<Self> {
        Some(Self::on(Server::start()?, lease))
    }

    pub fn settings(&self, host: &Host, more_toml: &str) {
        let (url, name, lease) = (host.proxy.url(), host.name, self.lease);
        host.settings(&format!(
            "board = '{url}'\nhost_name = '{name}'\nhost_lease = '{lease}'\npools.shared = {POOL}\n{more_toml}"
        ));
    }

    /// Gives one host a profile whose worker takes its locks and then runs `script`, which must
    /// `note begin` and `note end`. Only a fence can kill a worker that ignores SIGTERM.
    pub fn profile_on(&self, host: &Host, name: &str, seats: usize, script: &str, more_toml: &str) {
        let limits = "attempts = 1000\nbackoff = '1ms'\ntrip_after = 0\nkill_grace = '1h'";
        let (desk, here) = (self.desk.root.display(), host.name);
        let pool = if more_toml.contains("'shared'") { POOL.to_string() } else { String::new() };
        let env = format!("env = {{ DESK = '{desk}', HOST = '{here}', SEATS = '{seats}', POOL = '{pool}' }}");
        host.worker(
            name,
            &format!("{WORKER}{script}"),
            &format!("concurrency = {seats}\n{limits}\n{env}\n{more_toml}"),
        );
    }

    /// Gives every host the same profile.
    pub fn profile(&self, name: &str, seats: usize, script: &str, more_toml: &str) {
        self.hosts.iter().for_each(|host| self.profile_on(host, name, seats, script, more_toml));
    }

    /// Starts a host's daemon, waits until the board has it, and returns its pid.
    #[track_caller]
    pub fn start(&self, host: &Host) -> u32 {
        let pid = host.start();
        self.until_host(host, "up");
        pid
    }

    #[track_caller]
    pub fn start_all(&self) -> [u32; 3] {
        self.hosts.each_ref().map(|host| self.start(host))
    }

    /// A host as the desk's `status` shows it, or null.
    #[track_caller]
    pub fn status_of(&self, host: &Host) -> Value {
        let status = self.desk.json(&["status"]);
        let mut hosts = status["hosts"].as_array().into_iter().flatten();
        hosts.find(|shown| shown["name"] == host.name).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn until_host(&self, host: &Host, state: &str) {
        self.desk.until(&format!("{} is {state}", host.name), || self.status_of(host)["state"] == state);
    }

    /// Adds a schedule, for the profile `slot`, that leaves out no slot.
    pub fn tick_each_second(&self) {
        let words = "schedule add ticks tick --every 1s --overlap queue --catch-up all --profile slot";
        self.desk.ok(&words.split(' ').collect::<Vec<_>>());
    }

    pub fn journal(&self) -> Vec<Entry> {
        journal::parse(&self.desk.read("journal"))
    }

    /// The hosts on which a task has noted `word`, in order.
    pub fn noted(&self, word: &str, task: &str) -> Vec<String> {
        let entries = self.journal().into_iter();
        entries
            .filter(|entry| entry.word == word && entry.task.to_string() == task)
            .map(|entry| entry.host)
            .collect()
    }

    /// Waits until a task has begun, and returns where it first did.
    #[track_caller]
    pub fn until_begun(&self, task: &str) -> String {
        self.desk.find(&format!("task {task} has begun"), || self.noted("begin", task).into_iter().next())
    }

    /// Waits until the schedule has fired for a time that is still to come.
    #[track_caller]
    pub fn until_it_ticks(&self) {
        let now = board::Time::now();
        self.desk.until("the schedule has caught up", || {
            self.journal().iter().any(|entry| entry.slot > Some(now))
        });
    }

    /// Lets the work end, stops the daemons, and requires that no promise was broken. Returns the tasks.
    #[track_caller]
    pub fn judge(&self) -> Vec<Value> {
        self.hosts.iter().for_each(Host::let_go);
        if self.desk.json(&["schedule", "list"]) != serde_json::json!([]) {
            self.until_it_ticks();
            self.desk.ok(&["schedule", "remove", "ticks"]);
        }
        self.desk.until("every task is done", || {
            let status = self.desk.json(&["status"]);
            status["tasks"].as_object().unwrap().iter().all(|(state, count)| state == "done" || count == 0)
        });
        for host in &self.hosts {
            host.ok(&["stop"]);
            host.until(&format!("no process is left on {}", host.name), || host.processes().is_empty());
        }
        let tasks: Vec<Value> = serde_json::from_value(self.desk.json(&["list", "--all"])).unwrap();
        assert_eq!(journal::broken_promises(&self.journal(), &tasks), [""; 0]);
        tasks
    }
}

impl Drop for Fleet {
    /// After a failure each sandbox prints the board's events, so it must be able to reach the board.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.hosts.iter().for_each(|host| (host.kill_all(), host.proxy.mend()).1);
            let journal = self.desk.read("journal");
            let lines: Vec<_> = journal.lines().collect();
            eprintln!("--- journal\n{}", lines[lines.len().saturating_sub(60)..].join("\n"));
        }
    }
}
