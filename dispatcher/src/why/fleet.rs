//! Why the fleet as a whole is not doing more.

use board::rules::alerts;
use board::rules::landing::queues;
use board::rules::tasks::turns;
use board::store::{RunQuery, TaskFilter, TaskQuery};
use board::{Remedy, Result, RunState, TaskId, TaskState, Tx, advice, text};

use super::obstacles::lock_held;
use super::queues::unserved;
use super::task::open_run_cause;
use super::{Cause, DaemonHealth, Why, WhyCode, obstacle_cause};
use crate::capacity::Capacity;

/// How many tasks of one kind are named.
const NAMED: usize = 5;
const MOST_CAUSES: usize = 100;

/// Everything that keeps work from starting. `problems` are the errors in the settings and profiles.
pub fn fleet(tx: &Tx, health: &DaemonHealth, problems: &[(WhyCode, String)]) -> Result<Why> {
    let capacity = Capacity::explained(tx)?;
    let census = tx.census()?;
    let alone = tx.others_present()?.is_empty();
    // A home in which no daemon has ever run is only a client of the others.
    let client =
        !alone && tx.host(tx.here)?.is_none() && census.queues.keys().all(|queue| queue.host != tx.here);
    let mut reasons: Vec<Cause> =
        health.cause_on(tx)?.filter(|_| !client || *health != DaemonHealth::Down).into_iter().collect();
    for (code, problem) in problems {
        reasons.push(code.because(problem).fix("mend the file; the daemon reads it again by itself"));
    }

    for problem in super::hosts::problems_elsewhere(tx)? {
        reasons.push(
            WhyCode::SettingsInvalid
                .because(problem)
                .fix("mend the file there; its daemon reads it again by itself"),
        );
    }

    for service in
        board::view::services::all(tx)?.into_iter().filter(|service| service.crash_loop).take(NAMED)
    {
        let message = format!(
            "service {} is in a crash loop: {}",
            service.task,
            text::line(&service.last_exit.unwrap_or_default(), 200)
        );
        reasons.push(
            WhyCode::Backoff.because(message).fix(Remedy::ReadLog { task: service.task.0, follow: false }),
        );
    }

    // Each cause once, with the number of ready tasks that it holds back.
    let mut counted: Vec<(Cause, u64, Option<TaskId>)> = Vec::new();
    let mut unnamed = None;
    let mut count = |cause: Cause, tasks: u64, first: Option<TaskId>| match counted
        .iter()
        .position(|known| known.0.message == cause.message)
    {
        Some(index) => counted[index] = (cause, counted[index].1 + tasks, counted[index].2.or(first)),
        None if counted.len() < MOST_CAUSES => counted.push((cause, tasks, first)),
        None => unnamed = Some(cause.code),
    };
    super::hosts::problems(tx)?.into_iter().for_each(|cause| count(cause, 0, None));
    for host in [tx.here].into_iter().chain(tx.others_present()?.into_iter().map(|host| Some(host.id))) {
        let capacity = Capacity::on(tx, host)?.with_lasting_holds();
        for name in capacity.fleet.names() {
            let lasting = capacity.obstacles(name).filter(|obstacle| !obstacle.is_a_seat());
            lasting.for_each(|obstacle| count(obstacle_cause(name, obstacle), 0, None));
        }
    }
    for (queue, &tasks) in &census.queues {
        let first = tx.tasks(&TaskQuery::Head(queue))?.pop().map(|task| task.id);
        let held = queue
            .behind
            .as_ref()
            .map(|file| lock_held(tx, first.unwrap_or_default(), file))
            .transpose()?
            .flatten();
        let turn =
            turns::task_in_the_way(tx, queue.out_of_turn.as_ref())?.and_then(super::schedules::slot_at_work);
        // A broken profile has been named above.
        let causes = unserved(tx, &capacity, queue, first)?
            .into_iter()
            .filter(|cause| cause.code != WhyCode::ProfileInvalid);
        causes.chain(held).chain(turn).for_each(|cause| count(cause, tasks, first));
    }
    reasons.extend(counted.into_iter().map(|(cause, tasks, first)| match first {
        None => cause,
        Some(first) if tasks == 1 => {
            Cause { message: format!("{} (task {first} is held back)", cause.message), ..cause }
        }
        Some(first) => Cause {
            message: format!("{} ({tasks} ready tasks are held back, from task {first})", cause.message),
            ..cause
        },
    }));

    reasons.extend(unnamed.map(|code| {
        code.because(format!("and more such reasons: only {MOST_CAUSES} are listed"))
            .fix(advice!("`{}` gives those of one task", Remedy::Why { task: None }))
    }));

    reasons.extend(queues::all(tx)?.iter().filter_map(super::landing::stalled));
    reasons.extend(super::forges::of_the_fleet(tx)?);
    let open = tx.runs(&RunQuery::Open)?;
    let held: Vec<_> = open
        .iter()
        .filter(|run| {
            run.state != RunState::Working || run.is_resumable() || !run.teardown.survivors.is_empty()
        })
        .collect();
    let (older, newest) = held.split_at(held.len().saturating_sub(NAMED));
    for run in newest {
        reasons.push(open_run_cause(tx, run)?);
    }
    if let Some(run) = older.last() {
        let message = format!("and {} more, from older runs", older.len());
        reasons.push(open_run_cause(tx, run)?.code.because(message).fix(Remedy::ReadStatus));
    }
    let resting = census
        .backing_off
        .keys()
        .take(NAMED)
        .map(|queue| tx.tasks(&TaskQuery::Head(queue)))
        .collect::<Result<Vec<_>>>()?;
    if let Some(task) = resting.iter().flatten().next() {
        let message = format!(
            "{} backing off before another attempt, such as task {}",
            are(census.backing_off.values().sum()),
            task.id
        );
        reasons.push(WhyCode::Backoff.because(message).fix(advice!(
            "`{}` says after what; `{}` tries it now",
            Remedy::Why { task: Some(task.id.0) },
            Remedy::Retry { task: task.id.0 }
        )));
    }
    for (state, code, what) in [
        (TaskState::Blocked, WhyCode::Blocked, "blocked, for a person to decide"),
        (TaskState::Review, WhyCode::Review, "in review"),
        (TaskState::Landing, WhyCode::Landing, "in a merge queue or a pull request"),
        (
            TaskState::Waiting,
            WhyCode::Prerequisite,
            "waiting for prerequisites, a plan's approval or a start time",
        ),
        (TaskState::Running, WhyCode::Running, "running"),
    ] {
        let filter = TaskFilter { states: vec![state], limit: NAMED, ..TaskFilter::default() };
        let newest = tx.tasks(&TaskQuery::Newest(&filter))?;
        let Some(first) = newest.last() else { continue };
        let more = if census.count(state) > newest.len() as u64 { "; the newest" } else { "" };
        let mut message = format!("{} {what}{more}:", are(census.count(state)));
        for task in newest.iter().rev() {
            let run = open.iter().find(|run| run.task == task.id);
            let since =
                run.map(|run| format!("with {} for {}", run.actor, tx.now.since(run.started_at).coarse()));
            let remark = task
                .blocked_reason()
                .and_then(|reason| reason.lines().next())
                .map(|reason| text::line(reason, 200))
                .or(since);
            message += &format!(
                "\ntask {}, {}{}",
                task.id,
                text::line(&task.spec.title, 60),
                remark.map(|remark| format!(": {remark}")).unwrap_or_default()
            );
        }
        reasons.push(code.because(message).fix(Remedy::Why { task: Some(first.id.0) }));
    }
    if census.states.iter().all(|(state, &tasks)| state.is_final() || tasks == 0) {
        reasons.push(WhyCode::NoWork.because("no task is unfinished").fix(Remedy::Add));
    } else if reasons.is_empty() {
        reasons.push(
            WhyCode::Starting.because("nothing is in the way: the daemon is about to start the ready tasks"),
        );
    }
    reasons.extend(alerts::backlogs(tx)?.iter().filter_map(|backlog| super::receiver(backlog, tx.now)));
    reasons.extend(super::schedules::causes(tx)?);
    let state = match if alone { health } else { &DaemonHealth::Healthy } {
        DaemonHealth::Down => "down",
        DaemonHealth::Stalled { .. } => "stalled",
        DaemonHealth::Stopping { .. } => "stopping",
        DaemonHealth::Healthy if capacity.paused => "paused",
        DaemonHealth::Healthy
            if census.count(TaskState::Landing) == 0
                && open.iter().all(|run| run.seat == board::Seat::Parked) =>
        {
            "idle"
        }
        DaemonHealth::Healthy => "running",
    };
    super::hosts::say_stopping_once(tx, &mut reasons);
    Ok(Why { state: state.into(), reasons })
}

fn are(tasks: u64) -> String {
    format!("{} {}", text::count(tasks, "task"), if tasks == 1 { "is" } else { "are" })
}
