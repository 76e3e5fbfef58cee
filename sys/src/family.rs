//! Finding all that a process has started, where no subreaper keeps hold of it.
//!
//! A process belongs if it was seen to before, if its parent does, if it is in the leader's session or process group, or if it
//! has the mark in its environment. So one escapes only if it detaches, clears its environment and loses its parent, all unseen.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::process::other_entries;
use crate::types::{Entry, Process};
use crate::{os, wait_until};

fn has_variable(process: Process, variable: &str) -> bool {
    os::environment(process.pid).iter().any(|entry| entry == variable)
}

/// Adds to `found` those of `rest` that are its descendants, or that `are_kin` of one.
fn spread(found: &mut Vec<Entry>, mut rest: Vec<Entry>, are_kin: impl Fn(&Entry, &Entry) -> bool) {
    let mut next = 0;
    while let Some(member) = found.get(next).cloned() {
        found.extend(
            rest.extract_if(.., |other| other.parent == member.process.pid || are_kin(&member, other)),
        );
        next += 1;
    }
}

/// A leader and its descendants, as its own parent follows them from its start.
pub struct Family {
    leader: Process,
    /// As `NAME=value`.
    mark: String,
    /// The leader's session or group still had a process at the last look, so its id has not been given to another.
    is_its_own_id: bool,
    known: BTreeSet<Process>,
}

impl Family {
    pub fn new(leader: Process, mark: String) -> Self {
        Self { leader, mark, is_its_own_id: true, known: [leader].into() }
    }

    /// Those that live, parents first.
    pub fn members(&mut self) -> Vec<Process> {
        // A process that forks and exits while the table is read hides its child from that one look.
        let found = self.look();
        if found.is_empty() { self.look() } else { found }
    }

    fn look(&mut self) -> Vec<Process> {
        let Process { pid: id, start } = self.leader;
        let table: Vec<Entry> = other_entries().filter(|entry| entry.process.start >= start).collect();
        let has_the_id = |entry: &Entry| entry.session == id || entry.group == id;
        self.is_its_own_id &=
            table.iter().all(|entry| entry.process.pid != id || entry.process == self.leader);
        let belongs = |entry: &Entry| {
            entry.process == self.leader
                || self.known.contains(&entry.process)
                || (self.is_its_own_id && has_the_id(entry))
                || has_variable(entry.process, &self.mark)
        };
        let (mut found, rest): (Vec<Entry>, Vec<Entry>) = table.into_iter().partition(belongs);
        spread(&mut found, rest, |_, _| false);
        let was_empty =
            std::mem::replace(&mut self.known, found.iter().map(|entry| entry.process).collect()).is_empty();
        self.is_its_own_id &= found.iter().any(has_the_id)
            || (found.is_empty() && !was_empty)
            || Process::with_pid(id) == Some(self.leader);
        let pids: BTreeSet<u32> = found.iter().map(|entry| entry.process.pid).collect();
        let (mut ordered, rest): (Vec<Entry>, Vec<Entry>) =
            found.into_iter().partition(|entry| !pids.contains(&entry.parent));
        spread(&mut ordered, rest, |_, _| false);
        ordered.into_iter().map(|entry| entry.process).collect()
    }
}

/// The living processes of a tree that has lost its keeper: those in `known`, those with `variable`
/// (`NAME=value`) in their environment, the rest of the session of `leader`, and all their descendants.
pub fn marked_processes(
    variable: &str,
    leader: Option<Process>,
    known: &BTreeSet<Process>,
) -> BTreeSet<Process> {
    let is_marked = |&Entry { process, .. }: &Entry| {
        known.contains(&process) || Some(process) == leader || has_variable(process, variable)
    };
    let (mut found, rest): (Vec<Entry>, Vec<Entry>) = other_entries().partition(is_marked);
    // A session's id cannot have been reused while a process that is surely ours is in it.
    let is_ours = |session| leader.is_some_and(|leader| leader.pid == session);
    spread(&mut found, rest, |member, other| is_ours(member.session) && other.session == member.session);
    found.into_iter().map(|entry| entry.process).collect()
}

/// Ends what [`marked_processes`] finds, and returns whether all of it is gone. Each process has `grace` to answer SIGTERM.
pub fn kill_marked(variable: &str, leader: Option<Process>, grace: Duration) -> bool {
    let (began, mut known) = (Instant::now(), BTreeSet::new());
    wait_until(grace + Duration::from_secs(2), Duration::from_millis(10), || {
        let found = marked_processes(variable, leader, &known);
        match began.elapsed() < grace {
            true => found.difference(&known).for_each(|process| process.terminate()),
            false => found.iter().for_each(|process| process.kill()),
        }
        known = found;
        known.is_empty()
    })
}
