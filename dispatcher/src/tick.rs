//! The tick: record what happened, judge what is due, and fill the free seats.

use board::rules::forges::standing;
use board::rules::hosts::{leases, lost};
use board::rules::landing::{outcomes, queues};
use board::rules::profiles::holds;
use board::rules::runs::{checks, claims, denials, exits, spending, supervision};
use board::rules::schedules::slots;
use board::rules::tasks::turns;
use board::rules::{deadlines, service_history};
use board::store::{Census, RunQuery};

use board::{
    ClaimOrder, Exit, Host, LaunchId, LeaseRenewal, LeaseWatch, Name, Queue, Result, Run, Span, Task,
    TaskState, Time, Tx, WriteTx,
};
use serde::{Deserialize, Serialize};

use crate::capacity::Capacity;
use crate::host_share::Peers;
use crate::idle;
use crate::start::Start;
use crate::watchlist::Watchlist;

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
    Agent(board::AgentReport),
    TimedOut,
    /// The worker's own process has exited. It left others behind, or git has yet to look at its workspace.
    Exited,
    /// The keeper is waiting for these processes, which the worker left behind.
    Leftovers(Vec<board::Leftover>),
    /// These processes have outlived SIGKILL.
    Survivors(Vec<u32>),
    /// All that its sandbox has refused it connections to so far.
    Denied(Vec<String>),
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
    /// From the tick before, if that was committed and the fleet's settings are the same.
    pub watchlist: Option<&'a Watchlist>,
}

/// What to do once the tick's transaction has been committed, and not before.
#[derive(Debug, Clone, Default)]
pub struct Orders {
    pub start: Vec<Start>,
    /// The keys of the merge queues that have work for this host.
    pub merge_queues: Vec<String>,
    /// The profiles whose forges this host watches.
    pub forges: Vec<board::Name>,
    /// Runs that are over, whose processes are to be stopped now.
    pub stop: Vec<Run>,
    /// Runs whose keepers must stop or start the timeout's clock.
    pub clocks: Vec<Run>,
    /// When a tick is next needed if nothing else happens.
    pub wake_at: Option<Time>,
    /// How many runs have processes on this host, those in `start` included.
    pub seated: u32,
    /// How many of those are services.
    pub services: u32,
    /// Services' old runs that the board no longer has.
    pub forgotten: Vec<board::RunId>,
    /// On a shared board, what became of the host's lease.
    pub renewal: Option<LeaseRenewal>,
    pub watchlist: Option<Watchlist>,
}

/// Runs one tick inside `tx`. Its cost follows what changed, never the size of the backlog.
pub fn tick(tx: &WriteTx, input: &Input<'_>) -> Result<Orders> {
    let lease_watch = match input.disruption {
        None => LeaseWatch::Continuous,
        Some(Disruption::Restart) => LeaseWatch::FirstTick,
        Some(Disruption::Stall | Disruption::Delay(_) | Disruption::ClockStep(_)) => LeaseWatch::Interrupted,
    };
    if let Some(Disruption::ClockStep(millis)) = input.disruption {
        deadlines::follow_clock_step(tx, millis)?;
    }
    let renewal = leases::renew_lease(tx, input.host, lease_watch, input.mode != Mode::Dispatch)?;
    match input.disruption {
        None => {}
        Some(Disruption::Restart) => {
            supervision::refresh_leases(tx, "a new daemon has adopted it")?;
            outcomes::forget_findings(tx)?;
            standing::forget_polls(tx)?;
        }
        Some(Disruption::Stall) => {
            supervision::refresh_leases(tx, "the daemon was held up, or the machine slept")?
        }
        Some(Disruption::Delay(lost)) => supervision::extend_leases(tx, lost)?,
        Some(Disruption::ClockStep(_)) => supervision::refresh_leases(tx, "the clock stepped")?,
    }
    record(tx, input.reports)?;
    let next_loss = input
        .host
        .session
        .as_ref()
        .map(|session| lost::reclaim_lost_hosts(tx, session))
        .transpose()?
        .flatten();
    deadlines::catch_up(tx)?;
    let mut watchlist = Watchlist::updated(input.watchlist.cloned(), tx)?;
    holds::lift_outdated_holds(tx, watchlist.as_ref().map(|list| &list.profiles))?;
    if input.mode == Mode::Kill {
        supervision::shut_down(tx)?;
    }
    // A daemon that is leaving neither fires a slot nor wakes for one.
    let next_slot = match input.mode {
        Mode::Dispatch => {
            slots::fire_slots(tx, lease_watch == LeaseWatch::FirstTick && tx.others_present()?.is_empty())?
        }
        Mode::Drain | Mode::Kill => None,
    };
    let mut orders = Orders { renewal, ..Orders::default() };
    let mut read_capacity = || {
        watchlist = Watchlist::updated(watchlist.take(), tx)?;
        Capacity::among(tx, watchlist.as_ref().map(|list| &list.profiles))
    };
    let mut capacity = read_capacity()?;
    if capacity.seats.next_due.is_some_and(|due| due <= tx.now) {
        judge_due_runs(tx, &mut orders)?;
        capacity = read_capacity()?;
    }
    let census = watchlist.as_ref().map_or_else(|| tx.census(), |list| tx.census_of(&list.queues))?;
    let last_change =
        watchlist.as_ref().map_or_else(|| tx.last_change(), |list| Ok(Some(list.last_change)))?;
    if input.mode != Mode::Kill {
        orders.start = resume_runs(tx, &mut capacity, input)?;
    }
    if input.mode == Mode::Dispatch {
        fill_seats(tx, &census, &mut capacity, input.host, &mut orders.start)?;
    }
    if input.mode == Mode::Dispatch && census.count(TaskState::Landing) > 0 {
        for queue in queues::all(tx)? {
            orders.merge_queues.extend(queues::has_work_for(tx, tx.here, &queue)?.then_some(queue.key));
        }
    }
    if input.mode == Mode::Dispatch {
        orders.forges = standing::watched_by(tx, tx.here)?;
    }
    let more_to_claim = (orders.start.len() >= CLAIMS_PER_TICK).then_some(tx.now);
    orders.wake_at = [
        more_to_claim,
        next_slot,
        next_loss,
        renewal.map(|renewal| renewal.renew_at),
        tx.next_due()?,
        capacity.seats.next_due,
        capacity.next_probe(),
    ]
    .into_iter()
    .flatten()
    .min();
    orders.seated = capacity.seats.workers_on(tx.here);
    orders.services = orders.seated - capacity.seats.on(tx.here);
    for start in orders.start.iter().filter(|start| start.run.limits.service) {
        orders.forgotten.extend(service_history::trim(tx, start.run.task)?);
    }
    if input.mode == Mode::Dispatch {
        orders.watchlist = last_change.map(|last| Watchlist::after(last, &census, &capacity));
        let watched = watchlist.as_ref().zip(orders.watchlist.as_ref());
        let watched = watched.map(|(before, after)| before.profiles.union(&after.profiles).collect());
        idle::note_idle_profiles(tx, &census, &capacity.with_lasting_holds(), watched)?;
    }
    Ok(orders)
}

/// Records what processes did. This is the part of a tick that is safe without being the daemon.
pub fn record(tx: &WriteTx, reports: &[(LaunchId, Report)]) -> Result<()> {
    let mut reports = reports.iter().peekable();
    while let Some((launch, report)) = reports.next() {
        let Some(mut run) = supervision::launched(tx, *launch)? else {
            if let Report::Ended(exit) = report {
                lost::record_late_exit(tx, *launch, exit)?;
            }
            continue;
        };
        match report {
            Report::Started { pid, workspace } => match reports.peek() {
                // A short run's start and exit come together, and it is stored once for both.
                Some((same, Report::Ended(exit))) if same == launch => {
                    supervision::note_start(tx, &mut run, *pid, workspace)?;
                    exits::record_exit(tx, run, exit)?;
                    reports.next();
                }
                Some(_) | None => supervision::record_start(tx, run, *pid, workspace)?,
            },
            Report::Output { ago } => supervision::record_output(tx, run, *ago)?,
            Report::Agent(news) => spending::record_agent_report(tx, run, news)?,
            Report::TimedOut => supervision::record_timeout(tx, run)?,
            Report::Exited => supervision::record_worker_exit(tx, run)?,
            Report::Leftovers(leftovers) => supervision::record_leftovers(tx, run, leftovers)?,
            Report::Survivors(pids) => supervision::record_survivors(tx, run, pids)?,
            Report::Denied(hosts) => {
                denials::note_denials(tx, &mut run, hosts)?;
                tx.store.put_run(&run)?
            }
            Report::Ended(exit) => exits::record_exit(tx, run, exit)?,
        }
    }
    Ok(())
}

/// Expires leases, and orders stopped the processes that have outstayed their runs.
fn judge_due_runs(tx: &WriteTx, orders: &mut Orders) -> Result<()> {
    for mut run in tx.runs(&RunQuery::Due(tx.here, tx.now))? {
        if run.needs_clock_order() {
            supervision::order_clock(tx, &mut run)?;
            orders.clocks.push(run.clone());
        }
        if run.lease_end().is_some_and(|end| end <= tx.now) {
            supervision::judge_lease(tx, &mut run)?;
        }
        if !run.state.is_live() || run.teardown.stop_at.is_some_and(|at| at <= tx.now) {
            supervision::order_stop(tx, &mut run)?;
            orders.stop.push(run);
        }
    }
    Ok(())
}

/// Gives seats back to parked runs: first for checks and steered turns, which even a daemon that is draining sees through.
fn resume_runs(tx: &WriteTx, capacity: &mut Capacity<'_>, input: &Input<'_>) -> Result<Vec<Start>> {
    let (checks, answered): (Vec<Run>, Vec<Run>) =
        tx.runs(&RunQuery::Resumable)?.into_iter().partition(Run::is_between_steps);
    let mut starts = Vec::new();
    for mut run in checks.into_iter().chain(answered.into_iter().filter(|_| input.mode == Mode::Dispatch)) {
        if starts.len() < CLAIMS_PER_TICK && capacity.can_resume(&run) {
            if turns::task_in_the_way_of(tx, &run)?.is_some() {
                continue;
            }
            if run.awaits_check() {
                checks::begin_check(tx, &mut run, input.host)
            } else {
                supervision::unpark(tx, &mut run, input.host)
            }?;
            let task = tx.task(run.task)?;
            starts.push(seat(tx, capacity, run, task)?);
        }
    }
    Ok(starts)
}

/// Claims the best of the queues that somebody can serve.
fn fill_seats<'a>(
    tx: &WriteTx<'a>,
    census: &Census,
    capacity: &mut Capacity<'a>,
    host: &Host,
    starts: &mut Vec<Start>,
) -> Result<()> {
    let (mut line, mut peers) = (ClaimOrder::default(), Peers::read(tx)?);
    for queue in census.queues.keys() {
        if let Some(takers) = capacity.takers(queue) {
            admit(tx, capacity, &mut line, queue.clone(), takers)?;
        }
    }
    while starts.len() < CLAIMS_PER_TICK
        && let Some((mut task, queue, takers)) = line.take()
    {
        let Some(profile) = capacity.choose(&takers, &queue) else { continue };
        if !queue.service && peers.has_its_share(tx, capacity, profile, &queue)? {
            continue;
        }
        if capacity.has_a_better_probe(profile, &queue, census) {
            continue;
        }
        if let Some(run) =
            claims::claim_for(tx, profile, capacity.own_profile(profile, &takers, &queue), &mut task, host)?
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
    tx: &Tx,
    capacity: &Capacity<'n>,
    line: &mut ClaimOrder<Vec<&'n Name>>,
    queue: Queue,
    takers: Vec<&'n Name>,
) -> Result<()> {
    if capacity.choose(&takers, &queue).is_some() { line.admit(tx, queue, takers) } else { Ok(()) }
}

fn seat(tx: &Tx, capacity: &mut Capacity<'_>, run: Run, task: Task) -> Result<Start> {
    capacity.take_seat(tx, &run)?;
    Start::of(tx, run, task)
}
