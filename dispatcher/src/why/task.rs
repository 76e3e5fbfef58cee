//! Why one task is where it is.

use std::collections::{BTreeSet, VecDeque};

use board::rules::tasks::{contributions, guards, next_step, turns};
use board::store::{RunQuery, TaskQuery};
use board::view::RunView;
use board::{
    BlockCause, Name, Remedy, Result, Run, RunState, Seat, Task, TaskId, TaskState, Tx, advice, text,
};

use super::obstacles::{lock_held, unserved_by_profiles};
use super::queues::unserved;
use super::schedules::slot_at_work;
use super::{Cause, DaemonHealth, Why, WhyCode};
use crate::capacity::{Capacity, Obstacle};

/// How many prerequisites are named, and how many are searched for one that needs a person.
const NAMED: usize = 10;
const SEARCHED: usize = 20_000;

/// Why task `id` is not running, and what would change that.
pub fn task(tx: &Tx, id: TaskId, health: &DaemonHealth) -> Result<Why> {
    let task = tx.task(id)?;
    let capacity = Capacity::explained(tx)?;
    let mut reasons = Vec::new();
    // A task that only agents can take does not need the daemon.
    let unstarted = health.cause_for(tx, &task.route())?;
    let daemon =
        unstarted.clone().filter(|_| tx.fleet.takers(&task.route()).is_ok() || task.spec.command.is_some());
    match task.state {
        TaskState::Done if contributions::is_withheld(tx, &task)? => reasons.push(
            WhyCode::Finished
                .because("it was completed by hand, and its commits have not landed")
                .fix(Remedy::Land { task: id.0 }),
        ),
        TaskState::Done | TaskState::Cancelled => {
            let at = task.finished_at.map(|at| format!(" since {at}")).unwrap_or_default();
            let why = task.cancelled_reason().map(|reason| format!(": {reason}")).unwrap_or_default();
            reasons.push(
                WhyCode::Finished
                    .because(format!("it is {}{at}{why}", task.state))
                    .fix(advice!("`{}` does it again", Remedy::add_like(id.0))),
            );
        }
        TaskState::Landing if task.is_with_its_forge() => {
            reasons.extend(super::forges::causes(tx, &task, health)?)
        }
        TaskState::Landing => reasons.extend(super::landing::causes(tx, &task, health)?),
        TaskState::Review if task.needs_a_person() => {
            let notes = if task.open_notes > 0 {
                format!(", with {} to settle", text::count(task.open_notes, "review note"))
            } else {
                String::new()
            };
            let message =
                advice!("its results are in{notes}; {} closes it", guards::who_may_close(tx, &task)?);
            reasons.push(WhyCode::Review.because(message).fix(advice!(
                "{}{}",
                next_step::next_step(tx, &task)?.by(&task.approver()),
                advice!("   # or: {}", Remedy::Reject { task: Some(id.0) }.by(&task.approver()))
            )));
        }
        TaskState::Review if task.open.is_empty() => {
            let reviewer = task.route().profile.unwrap_or_else(Name::operator);
            reasons.push(WhyCode::Review.because(format!("its result is in, for `{reviewer}` to review")));
            reasons.extend(unstarted);
            reasons.extend(backoff(tx, &task)?);
            reasons.extend(unserved(tx, &capacity, &task.route(), Some(id))?);
        }
        TaskState::Blocked => reasons.extend(blocked(tx, &task)?),
        TaskState::Running | TaskState::Review => {
            let runs = tx.open_runs(&task)?;
            let reviewer = runs.iter().find(|run| run.is_review()).map(|run| &run.actor);
            reasons.extend(
                reviewer
                    .map(|name| WhyCode::Review.because(format!("its result is with `{name}` for review"))),
            );
            for run in &runs {
                reasons.push(open_run_cause(tx, run)?);
                reasons.extend(super::hosts::unattended(tx, run)?);
                if run.is_resumable() && run.awaits_check() {
                    let capacity = Capacity::on(tx, run.place.host_id)?;
                    let seats = capacity.obstacles(&run.actor).filter(|obstacle| obstacle.is_a_seat());
                    reasons.extend(seats.map(|obstacle| super::obstacle_cause(&run.actor, obstacle)));
                } else if run.is_resumable() {
                    let seat = board::Queue {
                        profile: Some(run.actor.clone()),
                        command: run.limits.shell,
                        ..board::Queue::default()
                    };
                    let capacity = Capacity::on(tx, run.place.host_id)?.with_lasting_holds();
                    let causes = unserved_by_profiles(&capacity, &seat, Some(id));
                    reasons.extend(causes.into_iter().filter(|cause| cause.code != WhyCode::HostDraining));
                }
            }
            reasons.extend(
                task.queue()
                    .map(|queue| unserved(tx, &capacity, &queue, Some(id)))
                    .transpose()?
                    .unwrap_or_default(),
            );
            reasons.extend(health.cause_on(tx)?.filter(|cause| {
                cause.code != WhyCode::DaemonStopping
                    && runs
                        .iter()
                        .any(|run| run.place.host_id == tx.here && (!run.pulled || run.awaits_check()))
            }));
        }
        TaskState::Waiting => {
            reasons.extend(waiting(tx, &task)?);
            // Seats will have changed hands by the time it is ready, but these will still be in its way.
            let lasting = |cause: &Cause| {
                !matches!(
                    cause.code,
                    WhyCode::ProfileFull | WhyCode::PoolFull | WhyCode::MaxWorkers | WhyCode::AwaitingAgent
                )
            };
            reasons.extend(unserved(tx, &capacity, &task.route(), Some(id))?.into_iter().filter(lasting));
            reasons.extend(daemon);
        }
        TaskState::Ready => {
            let unserved = unserved(tx, &capacity, &task.route(), Some(id))?;
            reasons.extend(
                unstarted.filter(|_| unserved.iter().all(|cause| cause.code != WhyCode::AwaitingAgent)),
            );
            reasons.extend(backoff(tx, &task)?);
            reasons.extend(turns::task_in_the_way(tx, task.spec.slot.as_ref())?.and_then(slot_at_work));
            let held = task.spec.files.iter().filter_map(|file| lock_held(tx, id, file).transpose());
            let held = held.collect::<Result<Vec<_>>>()?;
            let more = format!("and {} more of its files are locked", held.len().saturating_sub(NAMED));
            let more = (held.len() > NAMED).then(|| WhyCode::LockHeld.because(more).fix(Remedy::ListLocks));
            reasons.extend(held.into_iter().take(NAMED).chain(more));
            for cause in unserved {
                reasons.push(if cause.code == WhyCode::ProfileFull {
                    with_seat_holders(tx, &task, cause)?
                } else {
                    cause
                });
            }
            if reasons.is_empty() {
                reasons.push(
                    WhyCode::Starting.because("nothing is in its way: the daemon is about to start it"),
                );
            }
            reasons.extend(sent_back(tx, &task)?);
        }
    }
    if !task.state.is_final() {
        reasons.extend(denials(tx, id)?);
    }
    super::hosts::say_stopping_once(tx, &mut reasons);
    Ok(Why { state: task.state.to_string(), reasons })
}

/// A refused connection may be why its latest run fails or hangs.
fn denials(tx: &Tx, task: TaskId) -> Result<Vec<Cause>> {
    let latest =
        tx.runs(&RunQuery::Of { task, last: 1 })?.pop().filter(|run| run.is_open() || !run.has_result());
    let cause = |denial: &board::Denial| {
        WhyCode::NetworkDenied
            .because(format!("its sandbox refused a connection to {}", denial.host))
            .fix(denial.fix())
    };
    Ok(latest.iter().flat_map(|run| &run.usage.denied).take(NAMED).map(cause).collect())
}

fn sent_back(tx: &Tx, task: &Task) -> Result<Option<Cause>> {
    let result = task.next_rework().map(|returned| tx.run(returned.result)).transpose()?;
    Ok(result.as_ref().and_then(Run::sent_back).map(|judgement| {
        let reason = text::line(judgement.reason.as_deref().unwrap_or_default(), 300);
        WhyCode::SentBack.because(format!("`{}` sent its result back: {reason}", judgement.by))
    }))
}

fn blocked(tx: &Tx, task: &Task) -> Result<Option<Cause>> {
    let Some(block) = &task.block else { return Ok(None) };
    let who = if block.cause == BlockCause::Question { task.answerer() } else { Name::operator() };
    let step = next_step::next_step(tx, task)?.by(&who);
    let (code, fix) = match block.cause {
        BlockCause::PrerequisiteCancelled => (
            WhyCode::PrerequisiteCancelled,
            advice!("`{}` drops it; {}", step, board::rules::tasks::guards::rescue(tx, task)?),
        ),
        BlockCause::Operator | BlockCause::Worker | BlockCause::Question | BlockCause::Effect => {
            (WhyCode::Blocked, step)
        }
        BlockCause::Rounds => (
            WhyCode::Blocked,
            advice!(
                "`{}` gives it more rounds; or mend it yourself, and `{}`",
                step,
                if task
                    .review
                    .returned
                    .iter()
                    .any(|it| tx.run(it.result).is_ok_and(|run| run.place.branch.is_some()))
                {
                    Remedy::Land { task: task.id.0 }
                } else {
                    Remedy::Complete { task: task.id.0 }
                }
            ),
        ),
        BlockCause::PullRequestClosed => (
            WhyCode::Blocked,
            advice!(
                "`{}` opens it again, and `{}` gives it up",
                step,
                Remedy::Cancel { task: task.id.0, cascade: false }
            ),
        ),
        BlockCause::Landing => (WhyCode::Blocked, advice!("mend it on its branch, and then `{}`", step)),
        BlockCause::PrerequisitesConflict => (
            WhyCode::Blocked,
            advice!("merge their branches yourself, and start it from there with `{}`", step),
        ),
        BlockCause::Budget => (
            WhyCode::Blocked,
            advice!("raise the profile's `budget` if need be; `{}` gives the task as much again", step),
        ),
        BlockCause::Attempts | BlockCause::Releases | BlockCause::RateLimited => (
            WhyCode::Blocked,
            advice!(
                "read `{}`, mend the cause, then `{}`",
                Remedy::ReadLog { task: task.id.0, follow: false },
                step
            ),
        ),
    };
    Ok(Some(code.because(&block.reason).fix(fix)))
}

/// Why a run that holds its task has not let go.
pub(super) fn open_run_cause(tx: &Tx, run: &Run) -> Result<Cause> {
    if let Some(cause) = turns::task_in_the_way_of(tx, run)?.and_then(slot_at_work) {
        let message = format!("run {} of task {} has its answer, but {}", run.id, run.task, cause.message);
        return Ok(Cause { message, ..cause });
    }
    let Some(question) = run.question.filter(|_| run.state == RunState::WaitingOnOwner) else {
        let capacity = Capacity::on(tx, run.place.host_id)?;
        return Ok(match capacity.missing_secret_of(run).filter(|_| run.seat == Seat::Parked) {
            Some((profile, reason)) => {
                let cause = super::obstacle_cause(&profile, Obstacle::MissingSecret(reason));
                Cause { message: format!("run {} cannot go on, since {}", run.id, cause.message), ..cause }
            }
            None => progress_of(tx, run),
        });
    };
    let (question, answerer) = (tx.question(question)?, tx.task(run.task)?.answerer());
    let parked = if run.seat == Seat::Parked { ", parked," } else { "" };
    let proposed = if question.proposal.is_some() { "; the operator has proposed an answer" } else { "" };
    let message = format!(
        "run {} of `{}`{parked} waits until {} for `{answerer}` to answer question {} on task {}{proposed}: {}",
        run.id,
        run.actor,
        question.expires_at,
        question.id,
        run.task,
        text::line(&question.text, 500)
    );
    Ok(WhyCode::Question.because(message).fix(Remedy::Answer { question: question.id.0 }.by(&answerer)))
}

fn progress_of(tx: &Tx, run: &Run) -> Cause {
    let host = run.place.host_id.map(|_| format!(" on host `{}`", run.place.host)).unwrap_or_default();
    let who = format!("run {} of `{}`{host}", run.id, run.actor);
    let pid = run.place.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
    if !run.teardown.survivors.is_empty() {
        return WhyCode::ProcessSurvives
            .because(format!("{who} left pid {}, which SIGKILL has not ended; the task cannot move on until then", text::some_of(&run.teardown.survivors, 20)))
            .fix("see what it is stuck on with `ps -o pid,user,stat,wchan,args -p PID`; another user's process must be killed by that user");
    }
    if !run.teardown.leftovers.is_empty() && !run.teardown.stop_ordered {
        let (step, left) =
            (if run.is_checking() { "check" } else { "worker" }, text::some_of(&run.teardown.leftovers, 5));
        return WhyCode::Stopping
            .because(format!(
                "the {step} of {who} has exited, and what it left running gets {} to finish: {left}",
                run.limits.exit_grace
            ))
            .fix("wait; a process that has a session of its own (`setsid`) and its output redirected is not waited for");
    }
    if run.awaits_check() && run.teardown.stop_at.is_none() {
        let verify = run.limits.verify.as_ref().filter(|_| !run.checking.uncommitted);
        let (done, verb) = if verify.is_some() { ("checked", "check") } else { ("committed", "commit") };
        let stage = match (run.seat, run.due_at()) {
            (Seat::Taken, _) => format!("is being {done}, for at most {}", run.check_timeout()),
            (Seat::Parked | Seat::Free, Some(at)) => {
                format!("is {done} again in {}", at.since(tx.now).rounded())
            }
            (Seat::Parked | Seat::Free, None) => format!("waits for the daemon to {verb} it"),
        };
        let command =
            verify.map(|verify| format!(": {}", text::line(&verify.command, 200))).unwrap_or_default();
        let command = command
            + &run
                .checking
                .check_interrupted
                .as_ref()
                .map(|why| format!(" (the last try was cut short: {why})"))
                .unwrap_or_default();
        return WhyCode::Verifying.because(format!("the result of {who} {stage}{command}")).fix(advice!(
            "`{}` shows the check's output; `{}` gives up the result",
            Remedy::ReadLog { task: run.task.0, follow: true },
            Remedy::Reclaim { task: run.task.0 }
        ));
    }
    if run.is_resumable() {
        return WhyCode::Starting
            .because(format!("{who} is parked and has its answer, so it is next for a seat"));
    }
    if run.state.is_live() && run.teardown.exited {
        return WhyCode::Stopping
            .because(format!("the worker of {who} has exited, and what it left is being stopped, or git is looking at its files"));
    }
    if run.state.is_live() && run.limits.service {
        let (task, up) = (run.task.0, tx.now.since(run.started_at).rounded());
        return WhyCode::Running
            .because(format!("it is a service, and {who}{pid} has been up for {up}"))
            .fix(advice!(
                "`{}` shows its output; `{}` restarts it; `{}` stops it",
                Remedy::ReadLog { task, follow: true },
                Remedy::Reclaim { task },
                Remedy::Block { task: Some(task) }
            ));
    }
    if run.state.is_live() {
        let beat = run.heartbeat_at.map_or("no heartbeat yet".into(), |at| {
            format!("last heartbeat {} ago", tx.now.since(at).rounded())
        });
        let note =
            run.note.as_deref().map(|note| format!(" ({})", text::line(note, 200))).unwrap_or_default();
        let (age, lease) =
            (tx.now.since(run.started_at).rounded(), run.lease_expires_at.since(tx.now).rounded());
        return WhyCode::Running
            .because(format!(
                "{who}{pid} has been working for {age}; {beat}{note}; {lease} of its lease is left"
            ))
            .fix(advice!(
                "`{}` shows its output; `{}` stops it",
                Remedy::ReadLog { task: run.task.0, follow: true },
                Remedy::Reclaim { task: run.task.0 }
            ));
    }
    let next = match run.teardown.stop_at {
        Some(at) if !run.teardown.stop_ordered && at > tx.now => {
            format!("it has {} more to leave by itself", at.since(tx.now).rounded())
        }
        Some(_) | None => format!("it gets SIGTERM, and SIGKILL {} later", run.limits.kill_grace),
    };
    WhyCode::Stopping
        .because(format!("{who} is over, {}, but its worker{pid} has not gone yet; {next}", run.outcome()))
}

fn waiting(tx: &Tx, task: &Task) -> Result<Vec<Cause>> {
    let mut causes = Vec::new();
    let mut unmet = tx.prerequisites(task.id)?;
    unmet.retain(|(_, state)| *state != TaskState::Done);
    if !unmet.is_empty() {
        let named: Vec<String> = unmet.iter().map(|(id, state)| format!("task {id} ({state})")).collect();
        let mut message = format!("it comes after {}", text::list(&named, NAMED));
        let root = first_needing_a_person(tx, &unmet)?;
        if let Some((root, state)) = root.filter(|root| !unmet.contains(root)) {
            message.push_str(&format!(", and further back after task {root}, which is {state}"));
        }
        causes.push(
            WhyCode::Prerequisite
                .because(message)
                .fix(Remedy::Why { task: Some(root.unwrap_or(unmet[0]).0.0) }),
        );
    }
    if let Some(planner) = task.awaits_plan {
        let message = format!(
            "it is part of the plan of task {planner}, and starts once that one's result is approved"
        );
        causes.push(WhyCode::Plan.because(message).fix(Remedy::Why { task: Some(planner.0) }));
    }
    if let Some(at) = task.spec.not_before.filter(|_| task.early) {
        let message = format!("it may not start before {at}, in {}", at.since(tx.now).rounded());
        causes.push(
            WhyCode::NotBefore
                .because(message)
                .fix(advice!("`{}` lets it start now", Remedy::StartNow { task: task.id.0 })),
        );
    }
    Ok(causes)
}

/// The nearest task among `unmet` and their own prerequisites that moves only when somebody acts.
fn first_needing_a_person(tx: &Tx, unmet: &[(TaskId, TaskState)]) -> Result<Option<(TaskId, TaskState)>> {
    let census = tx.census()?;
    if census.count(TaskState::Blocked) + census.count(TaskState::Review) == 0 {
        return Ok(None);
    }
    let mut frontier: VecDeque<_> = unmet.iter().copied().collect();
    let mut seen = BTreeSet::new();
    while let Some((id, state)) = frontier.pop_front().filter(|_| seen.len() < SEARCHED) {
        if state == TaskState::Blocked || (state == TaskState::Review && tx.task(id)?.needs_a_person()) {
            return Ok(Some((id, state)));
        }
        if state == TaskState::Waiting && seen.insert(id) {
            frontier.extend(tx.prerequisites(id)?);
        }
    }
    Ok(None)
}

fn backoff(tx: &Tx, task: &Task) -> Result<Option<Cause>> {
    let Some(backoff) = task.backoff else { return Ok(None) };
    let last = tx.runs(&RunQuery::Of { task: task.id, last: 1 })?.pop();
    let after = last.map(RunView::from).map(|run| {
        format!(
            "attempt {} {}: {}; ",
            run.attempt,
            run.state,
            text::line(&run.detail.unwrap_or_default(), 300)
        )
    });
    let service = match task.spec.restart {
        Some(_) => {
            format!("it is a service that has exited {} in a row, and ", text::count(task.failures, "time"))
        }
        None => String::new(),
    };
    let message = format!(
        "{}{service}it backs off for {} more",
        after.unwrap_or_default(),
        backoff.until.since(tx.now).rounded()
    );
    Ok(Some(
        WhyCode::Backoff
            .because(message)
            .fix(advice!("`{}` tries it now", Remedy::Retry { task: task.id.0 })),
    ))
}

/// Adds who holds the seats, and who is next in line.
fn with_seat_holders(tx: &Tx, task: &Task, mut cause: Cause) -> Result<Cause> {
    let route = task.route();
    let takers = tx.fleet.takers(&route).unwrap_or_default();
    let in_the_way =
        |run: &&Run| run.seat == Seat::Taken && !run.limits.service && takers.contains(&&run.actor);
    let seated: Vec<TaskId> =
        tx.runs(&RunQuery::Open)?.iter().filter(in_the_way).map(|run| run.task).collect();
    cause.message.push_str(&format!("; busy with task {}", text::list(&seated, NAMED)));
    match tx.tasks(&TaskQuery::Head(&route))?.pop() {
        Some(head) if head.id == task.id => cause.message.push_str("; this one is next in its queue"),
        Some(head) => cause.message.push_str(&format!("; task {} is next in its queue", head.id)),
        None => {}
    }
    Ok(cause)
}
