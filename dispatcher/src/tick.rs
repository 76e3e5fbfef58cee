//! The tick: record what happened, judge what is due, and fill the free seats.

use board::store::{Census, RunQuery};
use board::{
    Attendance, Exit, Host, LaunchId, Line, Name, ProfileState, Queue, Result, Run, Span, Task, Time, Tx,
    Vigil,
};
use serde::{Deserialize, Serialize};

use crate::capacity::Capacity;
use crate::share::Peers;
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
    /// All that the agent has said so far.
    Agent(board::AgentNews),
    TimedOut,
    /// The worker's own process has exited. It left others behind, or git has yet to look at its workspace.
    Exited,
    /// The keeper is waiting for these processes, which the worker left behind.
    Leftovers(Vec<board::Leftover>),
    /// These processes have outlived SIGKILL.
    Survivors(Vec<u32>),
    /// The whole process tree is gone.
    Ended(Exit),
}

/// Time passed that the daemon did not watch, so a lease that ran out meanwhile proves nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disruption {
    Restart,
    /// The daemon was stopped, or the machine slept.
    Stall,
    /// The daemon was starved or kept from the board for this long, and its workers may have been too.
    Delay(Span),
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
    /// `None` for a check, or a task that is a command: neither reads a brief.
    pub brief: Option<String>,
    /// In place of the brief, for a parked run whose agent resumes its conversation.
    pub resumption: Option<String>,
    /// If the task's base is another task: git's name for that one's last commit, if it has one.
    pub base: Option<String>,
}

/// What to do once the tick's transaction has been committed, and not before.
#[derive(Debug, Clone, Default)]
pub struct Orders {
    pub start: Vec<Start>,
    /// Runs that are over, whose processes are to be stopped now.
    pub stop: Vec<Run>,
    /// Runs whose keepers must stop or start the timeout's clock.
    pub clocks: Vec<Run>,
    /// When a tick is next needed if nothing else happens.
    pub wake_at: Option<Time>,
    /// How many runs have processes on this host, those in `start` included.
    pub seated: u32,
    /// On a shared board, what became of the host's lease.
    pub attendance: Option<Attendance>,
}

/// Runs one tick inside `tx`. Its cost follows what changed, never the size of the backlog.
pub fn tick(tx: &Tx<'_>, input: &Input<'_>) -> Result<Orders> {
    let vigil = match input.disruption {
        None => Vigil::Unbroken,
        Some(Disruption::Restart) => Vigil::Beginning,
        Some(Disruption::Stall | Disruption::Delay(_) | Disruption::ClockStep(_)) => Vigil::Broken,
    };
    if let Some(Disruption::ClockStep(millis)) = input.disruption {
        tx.follow_clock_step(millis)?;
    }
    let attendance = tx.attend_host(input.host, vigil, input.mode != Mode::Dispatch)?;
    match input.disruption {
        None => {}
        Some(Disruption::Restart) => tx.refresh_leases("a new daemon has adopted it")?,
        Some(Disruption::Stall) => tx.refresh_leases("the daemon was held up, or the machine slept")?,
        Some(Disruption::Delay(lost)) => tx.extend_leases(lost)?,
        Some(Disruption::ClockStep(_)) => tx.refresh_leases("the clock stepped")?,
    }
    record(tx, input.reports)?;
    let next_loss =
        input.host.tenure.as_ref().map(|tenure| tx.reclaim_lost_hosts(tenure)).transpose()?.flatten();
    tx.catch_up()?;
    tx.lift_outdated_holds()?;
    if input.mode == Mode::Kill {
        tx.shut_down()?;
    }
    // A daemon that is leaving neither fires a slot nor wakes for one.
    let next_slot = match input.mode {
        Mode::Dispatch => tx.fire_slots(vigil == Vigil::Beginning && tx.others_present()?.is_empty())?,
        Mode::Drain | Mode::Kill => None,
    };
    let mut orders = Orders { attendance, ..Orders::default() };
    let mut capacity = Capacity::read(tx)?;
    if capacity.seats.next_due.is_some_and(|due| due <= tx.now) {
        judge_due_runs(tx, &mut orders)?;
        capacity = Capacity::read(tx)?;
    }
    let census = tx.census()?;
    if input.mode != Mode::Kill {
        orders.start = resume_runs(tx, &mut capacity, input)?;
    }
    if input.mode == Mode::Dispatch {
        fill_seats(tx, &census, &mut capacity, input.host, &mut orders.start)?;
    }
    let more_to_claim = (orders.start.len() >= CLAIMS_PER_TICK).then_some(tx.now);
    orders.wake_at = [
        more_to_claim,
        next_slot,
        next_loss,
        attendance.map(|attendance| attendance.renew_at),
        tx.next_due()?,
        capacity.seats.next_due,
        capacity.next_probe(),
    ]
    .into_iter()
    .flatten()
    .min();
    orders.seated = capacity.seats.on(tx.here);
    if input.mode == Mode::Dispatch {
        note_idle_profiles(tx, &census, &capacity.with_lasting_holds())?;
    }
    Ok(orders)
}

/// Records what processes did. This is the part of a tick that is safe without being the daemon.
pub fn record(tx: &Tx<'_>, reports: &[(LaunchId, Report)]) -> Result<()> {
    let mut reports = reports.iter().peekable();
    while let Some((launch, report)) = reports.next() {
        let Some(mut run) = tx.launched(*launch)? else {
            if let Report::Ended(exit) = report {
                tx.record_late_exit(*launch, exit)?;
            }
            continue;
        };
        match report {
            Report::Started { pid, workspace } => match reports.peek() {
                // A short run's start and exit come together, and it is stored once for both.
                Some((same, Report::Ended(exit))) if same == launch => {
                    tx.note_start(&mut run, *pid, workspace)?;
                    tx.record_exit(run, exit)?;
                    reports.next();
                }
                Some(_) | None => tx.record_start(run, *pid, workspace)?,
            },
            Report::Output { ago } => tx.record_output(run, *ago)?,
            Report::Agent(news) => tx.record_agent_news(run, news)?,
            Report::TimedOut => tx.record_timeout(run)?,
            Report::Exited => tx.record_worker_exit(run)?,
            Report::Leftovers(leftovers) => tx.record_leftovers(run, leftovers)?,
            Report::Survivors(pids) => tx.record_survivors(run, pids)?,
            Report::Ended(exit) => tx.record_exit(run, exit)?,
        }
    }
    Ok(())
}

/// Expires leases, and orders stopped the processes that have outstayed their runs.
fn judge_due_runs(tx: &Tx<'_>, orders: &mut Orders) -> Result<()> {
    for mut run in tx.runs(&RunQuery::Due(tx.here, tx.now))? {
        if run.keeper_is_behind() {
            tx.order_clock(&mut run)?;
            orders.clocks.push(run.clone());
        }
        if run.lease_end().is_some_and(|end| end <= tx.now) {
            tx.judge_lease(&mut run)?;
        }
        if !run.state.is_live() || run.stop_at.is_some_and(|at| at <= tx.now) {
            tx.order_stop(&mut run)?;
            orders.stop.push(run);
        }
    }
    Ok(())
}

/// Gives seats back to parked runs: first for checks, which even a daemon that is draining sees through.
fn resume_runs(tx: &Tx<'_>, capacity: &mut Capacity<'_>, input: &Input<'_>) -> Result<Vec<Start>> {
    let (checks, answered): (Vec<Run>, Vec<Run>) =
        tx.runs(&RunQuery::Resumable)?.into_iter().partition(Run::awaits_check);
    let mut starts = Vec::new();
    for mut run in checks.into_iter().chain(answered.into_iter().filter(|_| input.mode == Mode::Dispatch)) {
        if starts.len() < CLAIMS_PER_TICK && capacity.can_resume(&run) {
            if tx.task_in_the_way_of(&run)?.is_some() {
                continue;
            }
            if run.awaits_check() {
                tx.begin_check(&mut run, input.host)
            } else {
                tx.unpark(&mut run, input.host)
            }?;
            let task = tx.task(run.task)?;
            starts.push(seat(tx, capacity, run, task)?);
        }
    }
    Ok(starts)
}

/// Claims the best of the queues that somebody can serve.
fn fill_seats<'a>(
    tx: &Tx<'a>,
    census: &Census,
    capacity: &mut Capacity<'a>,
    host: &Host,
    starts: &mut Vec<Start>,
) -> Result<()> {
    let (mut line, mut peers) = (Line::default(), Peers::read(tx)?);
    for queue in census.queues.keys() {
        if let Some(takers) = capacity.takers(queue) {
            admit(tx, capacity, &mut line, queue.clone(), takers)?;
        }
    }
    while starts.len() < CLAIMS_PER_TICK
        && let Some((mut task, queue, takers)) = line.take()
    {
        let Some(profile) = capacity.choose(&takers, &queue) else { continue };
        if peers.are_owed(tx, capacity, profile, &queue)? {
            continue;
        }
        if capacity.has_a_better_probe(profile, &queue, census) {
            continue;
        }
        if let Some(run) =
            tx.claim_for(profile, capacity.own_profile(profile, &takers, &queue), &mut task, host)?
        {
            // A task that wants more results now stands in another queue.
            if let Some(queue) = task.queue()
                && let Some(takers) = capacity.takers(&queue)
            {
                admit(tx, capacity, &mut line, queue, takers)?;
            }
            starts.push(seat(tx, capacity, run, task)?);
        }
        admit(tx, capacity, &mut line, queue, takers)?;
    }
    Ok(())
}

fn admit<'n>(
    tx: &Tx<'_>,
    capacity: &Capacity<'n>,
    line: &mut Line<Vec<&'n Name>>,
    queue: Queue,
    takers: Vec<&'n Name>,
) -> Result<()> {
    if capacity.choose(&takers, &queue).is_some() { line.admit(tx, queue, takers) } else { Ok(()) }
}

fn seat(tx: &Tx<'_>, capacity: &mut Capacity<'_>, run: Run, task: Task) -> Result<Start> {
    capacity.take_seat(tx, &run.actor, run.due_at())?;
    let brief =
        if run.limits.shell || run.is_checking() { None } else { Some(tx.brief(&task, Some(&run.actor))?) };
    let resumption =
        (brief.is_some() && run.conversation.is_some()).then(|| tx.resumption(&run)).transpose()?;
    Ok(Start { resumption, base: tx.base_revision(&task)?, run, task, brief })
}

/// Tells each profile's log why it has no worker, whenever the reason changes.
fn note_idle_profiles(tx: &Tx<'_>, census: &Census, capacity: &Capacity<'_>) -> Result<()> {
    // Only a profile ever has a reason to be idle, so this leaves out agents that were paused.
    let gone = capacity
        .states
        .values()
        .filter(|state| state.idle.is_some() && !tx.fleet.knows(&state.name))
        .map(|state| &state.name);
    // Hosts would word it differently, and undo each other's notes, so one speaks for each profile.
    let hosts = tx.hosts()?;
    let own =
        capacity.fleet.names().into_iter().filter(|name| tx.is_senior(&hosts, |fleet| fleet.knows(name)));
    for name in own.chain(gone) {
        let why = (capacity.seats.of(name) == 0)
            .then(|| why::idle(capacity, census, name))
            .map(|why| (why.code.to_string(), why.message));
        match capacity.states.get(name) {
            Some(state) => tx.note_idle(state, why)?,
            None => tx.note_idle(&ProfileState::new(name.clone()), why)?,
        }
    }
    Ok(())
}
