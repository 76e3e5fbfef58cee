//! The tick: record what happened, judge what is due, and fill the free seats.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use board::store::{RunQuery, TaskQuery};
use board::{Exit, Host, LaunchId, Name, ProfileState, Queue, Result, Run, Span, Task, TaskId, Time, Tx};
use serde::{Deserialize, Serialize};

use crate::capacity::Capacity;
use crate::why;

/// More claims than this wait for the next tick, so that none sits long between its claim and its start.
const CLAIMS_PER_TICK: usize = 64;

/// News of a worker's processes. Keepers store and send these, so they only ever gain fields and kinds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Started {
        pid: u32,
        workspace: String,
    },
    Output {
        ago: Span,
    },
    TimedOut,
    /// These processes have outlived SIGKILL.
    Survivors(Vec<u32>),
    /// The whole process tree is gone.
    Ended(Exit),
}

/// Time passed that the daemon did not watch, so a lease that ran out meanwhile proves nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disruption {
    Restart,
    /// The daemon was stopped, starved or locked out of the board, or the machine slept.
    Stall,
    /// The clock stepped by this many milliseconds.
    ClockStep(i64),
}

/// What the daemon is trying to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Dispatch,
    /// Start nothing, and let the workers finish.
    Drain,
    /// Stop the workers, and release their runs.
    Kill,
}

/// What a tick is told.
#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    pub host: &'a Host,
    pub mode: Mode,
    /// In the order in which they happened. Repeats are harmless.
    pub reports: &'a [(LaunchId, Report)],
    pub disruption: Option<Disruption>,
}

/// A worker to start.
#[derive(Debug, Clone)]
pub struct Start {
    pub run: Run,
    pub task: Task,
    /// `None` for a task that is a command, which reads no brief.
    pub brief: Option<String>,
}

/// What to do once the tick's transaction has been committed, and not before.
#[derive(Debug, Clone, Default)]
pub struct Orders {
    pub start: Vec<Start>,
    /// Runs that are over, whose processes are to be stopped now.
    pub stop: Vec<Run>,
    /// When a tick is next needed if nothing else happens.
    pub wake_at: Option<Time>,
    /// How many runs have processes, those in `start` included.
    pub seated: u32,
}

/// Runs one tick inside `tx`. Its cost follows what changed, never the size of the backlog.
pub fn tick(tx: &Tx<'_>, input: &Input<'_>) -> Result<Orders> {
    match input.disruption {
        None => {}
        Some(Disruption::Restart) => tx.refresh_leases("a new daemon has adopted it")?,
        Some(Disruption::Stall) => tx.refresh_leases("the daemon was held up, or the machine slept")?,
        Some(Disruption::ClockStep(millis)) => {
            tx.follow_clock_step(millis)?;
            tx.refresh_leases("the clock stepped")?;
        }
    }
    record(tx, input.reports)?;
    tx.catch_up()?;
    tx.lift_outdated_holds()?;
    if input.mode == Mode::Kill {
        tx.shut_down()?;
    }
    let mut orders = Orders::default();
    let mut capacity = Capacity::read(tx)?;
    if capacity.seats.next_due.is_some_and(|due| due <= tx.now) {
        orders.stop = judge_due_runs(tx)?;
        capacity.seats = tx.seats()?;
    }
    if input.mode == Mode::Dispatch {
        orders.start = fill_seats(tx, &mut capacity, input.host)?;
        note_idle_profiles(tx, &capacity)?;
    }
    let more_to_claim = (orders.start.len() >= CLAIMS_PER_TICK).then_some(tx.now);
    orders.wake_at = [more_to_claim, tx.next_due()?, capacity.seats.next_due, capacity.next_probe()]
        .into_iter()
        .flatten()
        .min();
    orders.seated = capacity.seats.total();
    Ok(orders)
}

/// Records what processes did. This is the part of a tick that is safe without being the daemon.
pub fn record(tx: &Tx<'_>, reports: &[(LaunchId, Report)]) -> Result<()> {
    for (launch, report) in reports {
        let Some(run) = tx.launched(*launch)? else { continue };
        match report {
            Report::Started { pid, workspace } => tx.record_start(run, *pid, workspace)?,
            Report::Output { ago } => tx.record_output(run, *ago)?,
            Report::TimedOut => tx.record_timeout(run)?,
            Report::Survivors(pids) => tx.record_survivors(run, pids)?,
            Report::Ended(exit) => tx.record_exit(run, exit)?,
        }
    }
    Ok(())
}

/// Expires leases, and returns the runs whose processes have outstayed them.
fn judge_due_runs(tx: &Tx<'_>) -> Result<Vec<Run>> {
    let mut stop = Vec::new();
    for mut run in tx.runs(&RunQuery::Due(tx.now))? {
        if run.state.is_live() {
            tx.judge_lease(&mut run)?;
        }
        if !run.state.is_live() {
            tx.order_stop(&mut run)?;
            stop.push(run);
        }
    }
    Ok(stop)
}

/// The first task of each queue that somebody could serve, best first.
struct Heads<'a>(BTreeMap<(Reverse<i32>, TaskId), (Task, Queue, Vec<&'a Name>)>);

impl<'a> Heads<'a> {
    fn advance(
        &mut self,
        tx: &Tx<'_>,
        capacity: &Capacity<'_>,
        queue: Queue,
        takers: Vec<&'a Name>,
    ) -> Result<()> {
        if capacity.choose(&takers).is_some()
            && let Some(head) = tx.tasks(&TaskQuery::Head(&queue))?.pop()
        {
            self.0.insert((Reverse(head.spec.priority), head.id), (head, queue, takers));
        }
        Ok(())
    }
}

fn fill_seats(tx: &Tx<'_>, capacity: &mut Capacity<'_>, host: &Host) -> Result<Vec<Start>> {
    let mut heads = Heads(BTreeMap::new());
    for queue in tx.census()?.queues.into_keys() {
        if let Ok(takers) = tx.fleet.takers(&queue) {
            heads.advance(tx, capacity, queue, takers)?;
        }
    }
    let mut starts = Vec::new();
    while starts.len() < CLAIMS_PER_TICK
        && let Some((_, (mut task, queue, takers))) = heads.0.pop_first()
    {
        let Some(profile) = capacity.choose(&takers) else { continue };
        let run = tx.claim_for(profile, &mut task, host)?;
        capacity.take_seat(tx, profile, run.due_at())?;
        let brief = if run.limits.shell { None } else { Some(tx.brief(&task, Some(run.id))?) };
        starts.push(Start { run, task, brief });
        heads.advance(tx, capacity, queue, takers)?;
    }
    Ok(starts)
}

/// Tells each profile's log why it has no worker, whenever the reason changes.
fn note_idle_profiles(tx: &Tx<'_>, capacity: &Capacity<'_>) -> Result<()> {
    for name in capacity
        .fleet
        .names()
        .into_iter()
        .chain(capacity.states.keys().filter(|name| !capacity.fleet.knows(name)))
    {
        let why = (capacity.seats.of(name) == 0)
            .then(|| why::idle(capacity, name))
            .map(|why| (why.code.to_string(), why.message));
        match capacity.states.get(name) {
            Some(state) => tx.note_idle(state, why)?,
            None => tx.note_idle(&ProfileState::new(name.clone()), why)?,
        }
    }
    Ok(())
}
