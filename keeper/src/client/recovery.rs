//! What became of a run whose keeper is gone. These wait for processes, so each gets a thread.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use board::{Exit, LaunchId, Status, Time};
use dispatcher::Report;
use sys::{Cgroup, Process};

use crate::KeepersFolder;
use crate::protocol::SURVIVOR_AFTER;
use crate::record::{Marker, Record, keeper_is_alive};

const RESTARTED: &str = "the machine restarted while it ran, so how it ended is unknown";
const NO_RECORD: &str = "its keeper's record is missing or damaged, so how it ended is unknown";
const KEEPER_DIED: &str =
    "its keeper died, so its processes were stopped and how it would have ended is unknown";

/// Takes what a recovery has found.
pub type Reporter<'a> = &'a dyn Fn(LaunchId, Report);

/// Waits for a keeper to be gone, and reports on its last launch. `sent` is the launch that it was
/// last given, if that is known, and `unstarted` the status of that launch if it never began.
pub fn recover_from_record(record: &Path, sent: Option<LaunchId>, unstarted: Status, report: Reporter) {
    let mut pause = Duration::from_millis(1);
    while keeper_is_alive(record) {
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(250));
    }
    let Record { current, launch, worker, early_exit, exit, damaged, .. } = Record::read(record);
    if let Some(marker) = &launch {
        if let Some((worker, workspace)) = worker.clone() {
            report(marker.id, Report::Started { pid: worker.pid, workspace });
        }
        let exit = exit.unwrap_or_else(|| {
            stop_orphans(marker, worker.map(|(worker, _)| worker).filter(|_| current), current, report);
            let lost = Status::Lost(if current { KEEPER_DIED } else { RESTARTED }.into());
            early_exit.unwrap_or_else(|| Exit::bare(lost, Time::now()))
        });
        report(marker.id, Report::Ended(exit));
    }
    // With a doubtful record the launch is left unclaimed, for `recover_without_record` to search for.
    if let Some(sent) = sent.filter(|&sent| !damaged && launch.is_none_or(|marker| marker.id != sent)) {
        report(sent, Report::Ended(Exit::bare(unstarted, Time::now())));
    }
}

/// Reports on a launch that no keeper and no record knows of.
///
/// A keeper marks a launch before it spawns, so this one never started, unless the marker may have
/// been lost: with the page cache in a restart, or in a damaged record.
pub fn recover_without_record(marker: &Marker, same_boot: bool, damaged: bool, report: Reporter) {
    let found = stop_orphans(marker, None, same_boot, report);
    let status = match (same_boot, found || damaged) {
        (false, _) => Status::Lost(RESTARTED.into()),
        (true, true) => Status::Lost(NO_RECORD.into()),
        (true, false) => Status::NeverStarted,
    };
    report(marker.id, Report::Ended(Exit::bare(status, Time::now())));
}

/// Stops a tree that has no keeper, and returns whether there was one. It returns only once all of it is gone.
fn stop_orphans(marker: &Marker, worker: Option<Process>, may_live: bool, report: Reporter) -> bool {
    let kill_at = Instant::now() + Duration::from(marker.kill_grace);
    let mut known = BTreeSet::new();
    let mut survivors = Vec::new();
    let mut first_killed: Option<Instant> = None;
    // A process is invisible for a moment as it forks or execs, so one empty sweep proves too little.
    let mut empty_sweeps = 0;
    let cgroup = KeepersFolder::cgroup(&marker.mark);
    while may_live && empty_sweeps < 2 {
        // A sweep can be slow, and only one that begins well after SIGKILL was sent can find a survivor.
        let late = first_killed.is_some_and(|at| at.elapsed() >= SURVIVOR_AFTER);
        let mut tree = sys::marked_processes(&marker.mark, worker, &known);
        tree.extend(cgroup.iter().flat_map(Cgroup::processes));
        empty_sweeps = if tree.is_empty() { empty_sweeps + 1 } else { 0 };
        let now = Instant::now();
        for &process in &tree {
            match known.insert(process) {
                _ if now >= kill_at => process.kill(),
                true => process.terminate(),
                false => {}
            }
        }
        if now >= kill_at {
            first_killed.get_or_insert_with(Instant::now);
            cgroup.iter().for_each(Cgroup::kill);
        }
        let overdue = late && !tree.is_empty();
        let pids: Vec<u32> = tree.iter().map(|process| process.pid).take(100).collect();
        if overdue && pids != survivors {
            report(marker.id, Report::Survivors(pids.clone()));
            survivors = pids;
        }
        let pause = Duration::from_millis(if tree.is_empty() { 10 } else { 50 });
        std::thread::sleep(if overdue { SURVIVOR_AFTER } else { pause });
    }
    cgroup.iter().for_each(Cgroup::remove);
    !known.is_empty()
}
