//! A supervised run between its claim and its exit: what the dispatcher records of it.
//!
//! Reports about processes may be repeated or late, so each of these does nothing if its news is old.

use super::ending::{self, End};
use crate::rules::profiles::holds;
use crate::rules::tasks::turns;
use crate::{
    EventData, Host, LaunchId, Leftover, Name, Reason, RenewOn, Result, Run, Seat, Span, Time, Tx, WriteTx,
};

/// How long after SIGKILL was due an order to stop is repeated.
const STOP_AGAIN: Span = Span::seconds(2);

/// Gives a parked run that has its answer a seat again. Its brief carries the answer.
pub fn unpark(tx: &WriteTx, run: &mut Run, host: &Host) -> Result<()> {
    if !run.is_review() {
        turns::take_turn(tx, &tx.task(run.task)?)?;
    }
    // A steered turn goes on whatever holds there are, so it is no probe of them.
    if !run.steering.interrupting {
        holds::begin_probe(tx, run)?;
    }
    (run.steering.told_at, run.steering.unheard_answer) =
        (Some(tx.now), run.question.or(run.steering.unheard_answer));
    run.steering.resumes = run.usage.conversation.is_some();
    run.relaunch(host);
    (run.place.pid, run.resumed_for) = (None, run.question.take().filter(|_| run.limits.shell));
    run.stopwatch.start(tx.now);
    run.stopwatch.told = run.stopwatch.turns;
    tx.emit_run(&Name::drover(), run, EventData::Unparked {})?;
    renew(tx, run)
}

/// Notes that a run's keeper is being told whether its timeout is counting.
pub fn order_clock(tx: &WriteTx, run: &mut Run) -> Result<()> {
    run.stopwatch.told = run.stopwatch.turns;
    tx.store.put_run(run)
}

/// The run of `launch`, while the processes of that launch have not been recorded as gone.
pub fn launched(tx: &Tx, launch: LaunchId) -> Result<Option<Run>> {
    let run = tx.find_run(launch.run)?;
    Ok(run.filter(|run| run.seat == Seat::Taken && run.launch() == launch))
}

/// The worker has started.
pub fn record_start(tx: &WriteTx, mut run: Run, pid: u32, workspace: &str) -> Result<()> {
    note_start(tx, &mut run, pid, workspace)?;
    tx.store.put_run(&run)
}

/// As `record_start`, for a caller that goes on to record more of the run.
pub fn note_start(tx: &WriteTx, run: &mut Run, pid: u32, workspace: &str) -> Result<()> {
    if run.is_checking() || run.place.pid.replace(pid) == Some(pid) {
        return Ok(());
    }
    run.place.workspace = Some(workspace.to_owned());
    tx.emit_run(&Name::drover(), run, EventData::Started { pid, workspace: workspace.to_owned() })
}

/// The worker wrote something, `ago`.
pub fn record_output(tx: &WriteTx, mut run: Run, ago: Span) -> Result<()> {
    let until = tx.now - ago + run.limits.lease;
    if !run.state.is_live() || run.limits.renew_on != RenewOn::Output || until <= run.lease_expires_at {
        return Ok(());
    }
    run.lease_expires_at = until;
    tx.store.put_run(&run)
}

/// The keeper is stopping the worker for passing its timeout.
pub fn record_timeout(tx: &WriteTx, mut run: Run) -> Result<()> {
    let end = End::timed_out(&run);
    if run.state.is_live() { ending::end_run(tx, &Name::drover(), &mut run, end) } else { Ok(()) }
}

/// The worker has exited, so its silence means nothing. What it left behind has a grace of its own, which
/// the keeper times.
pub fn record_worker_exit(tx: &WriteTx, mut run: Run) -> Result<()> {
    let left_in_time =
        |at: &Time| !run.teardown.stop_ordered && !run.teardown.exited && (run.has_result() || *at > tx.now);
    if run.teardown.stop_at.as_ref().is_some_and(left_in_time) {
        run.teardown.stop_at = Some(tx.now + run.limits.exit_grace + STOP_AGAIN);
    }
    run.teardown.exited = true;
    tx.store.put_run(&run)
}

/// The keeper is waiting for these processes, which the worker left behind.
pub fn record_leftovers(tx: &WriteTx, mut run: Run, leftovers: &[Leftover]) -> Result<()> {
    run.teardown.leftovers = leftovers.to_vec();
    tx.store.put_run(&run)
}

/// These processes have outlived SIGKILL.
pub fn record_survivors(tx: &WriteTx, mut run: Run, pids: &[u32]) -> Result<()> {
    if run.teardown.survivors == pids {
        return Ok(());
    }
    run.teardown.survivors = pids.to_vec();
    tx.store.put_run(&run)?;
    tx.emit_run(&Name::drover(), &run, EventData::Survivors { pids: pids.to_vec() })
}

/// Judges a live run whose lease has run out.
pub fn judge_lease(tx: &WriteTx, run: &mut Run) -> Result<()> {
    match run.limits.renew_on {
        // Its keeper would have said if the process had gone.
        RenewOn::Alive => renew(tx, run),
        RenewOn::Output | RenewOn::Heartbeat => {
            let end = End::silent(run);
            ending::end_run(tx, &Name::drover(), run, end)
        }
    }
}

fn renew(tx: &WriteTx, run: &mut Run) -> Result<()> {
    run.renew(tx.now);
    tx.store.put_run(run)
}

/// Notes that an ended run's processes are being ordered to stop, and when to order it again.
pub fn order_stop(tx: &WriteTx, run: &mut Run) -> Result<()> {
    let is_news = !(run.state.is_live() && run.steering.interrupting);
    if !std::mem::replace(&mut run.teardown.stop_ordered, true) && is_news {
        tx.emit_run(&Name::drover(), run, EventData::Stopping { kill_grace: run.limits.kill_grace })?;
    }
    run.teardown.stop_at = Some(tx.now + run.limits.kill_grace + STOP_AGAIN);
    tx.store.put_run(run)
}

/// Gives every live worker a fresh lease, because the daemon was not watching or the clock lied.
pub fn refresh_leases(tx: &WriteTx, cause: &str) -> Result<()> {
    for mut run in tx.seated_runs()? {
        if run.state.is_live() {
            // A word to its keeper may have died with the last daemon.
            run.stopwatch.told = 0;
            renew(tx, &mut run)?;
            tx.emit_run(&Name::drover(), &run, EventData::LeaseRefreshed { cause: cause.to_owned() })?;
        } else {
            // An order to stop may have died with the last daemon.
            let latest: Time =
                if run.teardown.stop_ordered { tx.now } else { tx.now + run.limits.exit_grace + STOP_AGAIN };
            run.teardown.stop_at = run.teardown.stop_at.min(Some(latest));
            tx.store.put_run(&run)?;
        }
    }
    Ok(())
}

/// Adds to every lease the time for which workers may have been unable to renew it.
pub fn extend_leases(tx: &WriteTx, lost: Span) -> Result<()> {
    for mut run in tx.seated_runs()?.into_iter().filter(|run| run.state.is_live()) {
        run.lease_expires_at = (run.lease_expires_at + lost).min(tx.now + run.limits.lease);
        tx.store.put_run(&run)?;
    }
    Ok(())
}

/// Releases every supervised run at no cost to its task, and has all their processes stopped now.
pub fn shut_down(tx: &WriteTx) -> Result<()> {
    for mut run in tx.seated_runs()? {
        if run.state.is_live() && !run.teardown.exited {
            let end = End::Without(Reason::Shutdown, "the fleet was stopped".into());
            ending::end_run(tx, &Name::drover(), &mut run, end)?;
        } else if !run.teardown.stop_ordered {
            run.teardown.stop_at = Some(tx.now);
            tx.store.put_run(&run)?;
        }
    }
    Ok(())
}
