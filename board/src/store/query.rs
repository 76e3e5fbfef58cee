//! The ways in which rows are asked for.

use super::Shelf;
use crate::{HostId, Name, Queue, RunId, TaskId, TaskState, Time};

/// What a transaction is likely to read. It changes no answer, only how soon that comes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Prefetch<'a> {
    pub runs: &'a [RunId],
    /// And those runs' tasks, with their dependents.
    pub their_tasks: bool,
    /// Records, by shelf and key.
    pub records: &'a [(Shelf, &'a str)],
    /// What every tick of this host reads: the census, the seats, the hosts, the profiles' standings, the
    /// resumable runs, the next slot and the queues' heads.
    pub tick: Option<HostId>,
}

/// Which tasks to read.
#[derive(Debug, Clone, Copy)]
pub enum TaskQuery<'a> {
    Id(TaskId),
    /// The first task of a queue: highest priority, then oldest.
    Head(&'a Queue),
    /// Those whose due time is this or earlier, earliest first.
    Due(Time),
    /// The newest that pass a filter, newest first.
    Newest(&'a TaskFilter),
    /// The next by id.
    Page {
        after: TaskId,
        limit: usize,
    },
}

/// What `list` narrows by.
#[derive(Debug, Clone, Default)]
pub struct TaskFilter {
    /// Any of these; empty for all.
    pub states: Vec<TaskState>,
    /// The profile that the task names, or that last worked on it.
    pub profile: Option<Name>,
    /// All of these.
    pub labels: Vec<String>,
    pub schedule: Option<Name>,
    /// A store gives every task that it finds, and may give others whose spec or body has each of its ASCII parts.
    pub search: Option<crate::Search>,
    pub with_archived: bool,
    /// Only those older than this one, for the next page.
    pub before: Option<TaskId>,
    pub limit: usize,
}

/// Which runs to read.
#[derive(Debug, Clone, Copy)]
pub enum RunQuery<'a> {
    Id(RunId),
    /// The latest `last` of a task.
    Of {
        task: TaskId,
        last: usize,
    },
    /// The latest `last` that came before `run`.
    Before {
        run: RunId,
        last: usize,
    },
    /// All that are live or still have processes.
    Open,
    /// Those with a seat on this host.
    Seated(Option<HostId>),
    /// Those with a seat on this host whose due time is this or earlier.
    Due(Option<HostId>, Time),
    /// Those without a seat whose due time is this or earlier.
    Lapsed(Time),
    /// Those of this actor that are open, and neither have a seat nor want one. An agent's live runs are such.
    Unseated(&'a Name),
    /// Those that are parked and want a seat again.
    Resumable,
}

/// Events after `after`, oldest first.
#[derive(Debug, Clone, Copy)]
pub struct EventQuery {
    pub after: u64,
    pub task: Option<TaskId>,
    pub limit: usize,
}

/// The newest events of some kinds, newest first. It may read every event between `after` and `before`.
#[derive(Debug, Clone, Copy)]
pub struct EventSearch<'a> {
    pub kinds: &'a [&'a str],
    pub after: u64,
    pub before: u64,
    pub task: Option<TaskId>,
    pub worker: Option<&'a Name>,
    pub limit: usize,
}

/// Which records of a shelf to read.
#[derive(Debug, Clone, Copy)]
pub enum RecordQuery<'a> {
    Key(&'a str),
    Group(&'a str),
    /// Those whose due time is this or earlier.
    Due(Time),
    /// The next by key.
    Page {
        after: &'a str,
        limit: usize,
    },
    All,
}
