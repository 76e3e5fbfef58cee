//! The storm: a daemon that is always started again, clients that keep at it, and the signals.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{ScopedJoinHandle, sleep};
use std::time::{Duration, Instant};

use drover_tests::Sandbox;
use drover_tests::processes::{self, Signal};
use fastrand::Rng;
use serde_json::Value;

use super::plan::Plan;

/// How many tasks the publisher may be ahead of the workers, and of the kills that are due.
const AHEAD: usize = 60;
/// A storm in which nothing is finished or killed for this long has hung.
const HUNG: Duration = Duration::from_secs(90);
const VICTIMS: [&str; 7] = ["daemon", "keeper", "keeper", "worker", "worker", "client", "client"];

pub struct Aftermath {
    /// The id that `add` acknowledged for each task of the plan.
    pub ids: Vec<u64>,
    pub counts: BTreeMap<String, usize>,
}

struct Storm<'a> {
    sandbox: &'a Sandbox,
    plan: &'a Plan,
    kills: usize,
    killed: AtomicUsize,
    /// How many tasks have reached their end at least once.
    finished: AtomicUsize,
    over: AtomicBool,
    counts: Mutex<BTreeMap<String, usize>>,
}

/// Works the whole of `plan` through `kills` kills and about as many stops, and then stops the daemon.
pub fn rage(sandbox: &Sandbox, plan: &Plan, kills: usize, random: &mut Rng) -> Aftermath {
    let (killed, finished, over, counts) = Default::default();
    let storm = Storm { sandbox, plan, kills, killed, finished, over, counts };
    let [publishing, meddling] = [random.fork(), random.fork()];
    let ids = std::thread::scope(|scope| {
        let _wreck = Wreck(&storm);
        let publisher = scope.spawn(|| storm.publish(publishing));
        let lasting = [
            scope.spawn(|| storm.keep_a_daemon()),
            scope.spawn(|| storm.meddle(meddling)),
            scope.spawn(|| storm.settle_doubts()),
        ];
        storm.strike(random, &lasting);
        let ids = publisher.join().unwrap();
        sandbox.until("every task is done", || sandbox.json(&["status"])["tasks"]["done"] == ids.len());
        storm.over.store(true, SeqCst);
        sandbox.until("the daemon has stopped", || {
            sandbox.ok(&["stop"]);
            lasting.iter().all(ScopedJoinHandle::is_finished)
        });
        ids
    });
    Aftermath { ids, counts: storm.counts.into_inner().unwrap() }
}

/// After a failure, ends the processes that the other threads are waiting for.
struct Wreck<'a>(&'a Storm<'a>);

impl Drop for Wreck<'_> {
    fn drop(&mut self) {
        let Storm { sandbox, over, .. } = self.0;
        over.store(true, SeqCst);
        for _ in (0..20).filter(|_| std::thread::panicking()) {
            sandbox
                .processes()
                .into_iter()
                .for_each(|pid| _ = processes::signal(&sandbox.root, pid, Signal::KILL));
            sleep(Duration::from_millis(50));
        }
    }
}

impl Storm<'_> {
    fn goes_on(&self) -> bool {
        !self.over.load(SeqCst)
    }

    fn count(&self, what: impl Into<String>) {
        *self.counts.lock().unwrap().entry(what.into()).or_default() += 1;
    }

    /// Runs a client, and returns its stdout if it succeeded. It may be killed, or refused with one of
    /// `excuses`, and nothing else.
    fn client(&self, arguments: &[&str], excuses: &[&str]) -> Option<String> {
        let output = self.sandbox.command(&[&["--json"], arguments].concat()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        let excused = excuses.iter().any(|code| said.contains(&format!("\"{code}\"")));
        let killed = output.status.signal() == Some(9);
        assert!(output.status.success() || killed || excused, "drover {arguments:?}: {output:?}");
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    fn tasks_in(&self, state: &str) -> Vec<u64> {
        self.client(&["list", "--state", state], &[]).map(|tasks| ids_in(&tasks)).unwrap_or_default()
    }

    fn keep_a_daemon(&self) {
        while self.goes_on() {
            let said = File::create(self.sandbox.root.join("daemon.err")).unwrap();
            let status = self.sandbox.command(&["daemon"]).stderr(said).status().unwrap();
            let expected = status.signal() == Some(9) || (status.success() && !self.goes_on());
            assert!(expected, "the daemon left by itself, {status}: {}", self.sandbox.read("daemon.err"));
            // Sometimes long enough for workers to finish, and clients to act, with no daemon.
            sleep(Duration::from_millis(self.killed.load(SeqCst) as u64 % 4 * 60));
        }
    }

    /// Publishes the plan a few rows at a time, repeating each `add` until it is acknowledged.
    fn publish(&self, mut random: Rng) -> Vec<u64> {
        let (mut ids, total) = (Vec::new(), self.plan.tasks.len());
        while ids.len() < total && self.goes_on() {
            let struck = self.killed.load(SeqCst) * total / self.kills;
            if ids.len() > self.finished.load(SeqCst).min(struck) + AHEAD {
                sleep(Duration::from_millis(10));
                continue;
            }
            let places = ids.len()..total.min(ids.len() + random.usize(1..10));
            let rows: String = places.map(|place| format!("{}\n", self.plan.row(place, &ids))).collect();
            self.sandbox.write("rows.jsonl", rows);
            while self.goes_on() {
                if let Some(tasks) = self.client(&["add", "--from", "rows.jsonl"], &[]) {
                    ids.extend(ids_in(&tasks));
                    break;
                }
                self.count("adds repeated");
            }
        }
        ids
    }

    /// An operator who reads, and takes runs away from their workers for as long as the kills last.
    fn meddle(&self, mut random: Rng) {
        const READERS: [&[&str]; 3] = [&["status"], &["why"], &["locks"]];
        while self.goes_on() {
            self.client(READERS[random.usize(..READERS.len())], &[]);
            let task =
                random.choice(self.tasks_in("running")).filter(|_| self.killed.load(SeqCst) < self.kills);
            if task.and_then(|task| self.client(&["reclaim", &task.to_string()], &["wrong_state"])).is_some()
            {
                self.count("reclaims");
            }
            sleep(Duration::from_millis(random.u64(..600)));
        }
    }

    /// An operator who looks up whether an effect in doubt happened. No task is blocked for another reason.
    fn settle_doubts(&self) {
        while self.goes_on() {
            for task in self.tasks_in("blocked") {
                let ending = format!(" {task}");
                let is_its_effect = |line: &str| line.starts_with("effect ") && line.ends_with(&ending);
                let happened = self.sandbox.read("journal").lines().any(is_its_effect);
                let finding = if happened { "--happened" } else { "--did-not-happen" };
                if self.client(&["effect", &task.to_string(), "send", finding], &[]).is_some() {
                    self.count("doubts settled");
                }
            }
            sleep(Duration::from_millis(400));
        }
    }

    /// Sends the signals, spread over the work, and returns once every task has reached its end.
    fn strike(&self, random: &mut Rng, lasting: &[ScopedJoinHandle<'_, ()>]) {
        let (root, total) = (&self.sandbox.root, self.plan.tasks.len());
        let mut journal = BufReader::new(File::open(root.join("journal")).unwrap());
        let (mut line, mut finished) = (String::new(), BTreeSet::new());
        let mut stopped: Vec<(u32, Instant)> = Vec::new();
        let mut progress = ((0, 0), Instant::now());
        let mut victim = None;
        while finished.len() < total || self.killed.load(SeqCst) < self.kills || !stopped.is_empty() {
            sleep(Duration::from_millis(random.u64(..40)));
            while journal.read_line(&mut line).unwrap() > 0 && line.ends_with('\n') {
                finished.extend(std::mem::take(&mut line).strip_prefix("end ").map(str::to_owned));
            }
            self.finished.store(finished.len(), SeqCst);
            stopped.retain(|&(pid, until)| {
                Instant::now() < until
                    || (!processes::signal(root, pid, Signal::CONT) && processes::state(pid) == Some('T'))
            });
            let killed = self.killed.load(SeqCst);
            if progress.0 != (finished.len(), killed) {
                progress = ((finished.len(), killed), Instant::now());
            }
            assert!(progress.1.elapsed() < HUNG, "hung with (finished, killed) = {:?}", progress.0);
            assert!(!lasting.iter().any(ScopedJoinHandle::is_finished), "another thread has failed");
            if killed == self.kills || killed * total > finished.len() * self.kills {
                continue;
            }
            // Short-lived kinds would seldom be hit if each got only one look.
            let kind = *victim.insert(
                victim.filter(|_| random.u8(..8) > 0).unwrap_or(VICTIMS[random.usize(..VICTIMS.len())]),
            );
            let found: Vec<u32> =
                self.sandbox.processes().into_iter().filter(|&pid| kind_of(pid) == kind).collect();
            let Some(pid) = random.choice(found) else { continue };
            let kill = random.bool();
            if !processes::signal(root, pid, if kill { Signal::KILL } else { Signal::STOP }) {
                continue;
            }
            victim = None;
            self.count(format!("{kind}s {}", if kill { "killed" } else { "stopped" }));
            if kill {
                self.killed.fetch_add(1, SeqCst);
            } else {
                // A few stops outlast a lease, and the daemon's patience with a busy board.
                let millis = if random.u8(..50) == 0 { 2500 } else { random.u64(10..200) };
                stopped.push((pid, Instant::now() + Duration::from_millis(millis)));
            }
        }
    }
}

fn kind_of(pid: u32) -> &'static str {
    let line = processes::command_line(pid);
    let arguments =
        line.strip_prefix(&*drover_tests::binary().to_string_lossy()).or(line.strip_prefix("drover"));
    match arguments.map(|arguments| arguments.split_whitespace().next()) {
        Some(Some("daemon")) => "daemon",
        Some(Some("keeper")) => "keeper",
        Some(_) => "client",
        None => "worker",
    }
}

fn ids_in(tasks: &str) -> Vec<u64> {
    let tasks: Vec<Value> = serde_json::from_str(tasks).unwrap();
    tasks.iter().map(|task| task["id"].as_u64().unwrap()).collect()
}
