//! What becomes of a task as its pull request goes on. The daemon works from an earlier look at the board, so each rule
//! first makes sure that the task still stands as it did.

use super::standing;
use crate::rules::landing::outcomes;
use crate::rules::landing::queues::{self, Entry};
use crate::rules::retention::unfinished_dependent;
use crate::rules::reviews::returns::{self, Decider};
use crate::rules::runs::ending;
use crate::rules::tasks::settle::{lift_block, set_block, settle};
use crate::rules::tasks::waiting_lists;
use crate::store::RecordQuery;
use crate::text::{self, excerpt};
use crate::{
    BlockCause, EventData, Finding, ForgeLink, Judgement, Landed, Name, PullRequest, PullWait, Reason,
    Result, Target, Task, TaskId, Tx, Verdict, WaitsOn, WriteTx, limits,
};

/// One thing that is wrong with a pull request, and that its author can mend.
#[derive(Debug, Clone)]
pub struct Objection {
    /// What tells it from those that have been acted on.
    pub key: String,
    pub finding: Finding,
    pub reason: String,
    pub output: Option<String>,
}

impl Objection {
    /// The key of one that stands whatever the commit is. Any other's starts with its commit.
    pub fn key_of_review(id: u64) -> String {
        format!("{REVIEW}{id}")
    }
}

const REVIEW: &str = "review-";

pub fn of_profile(tx: &Tx, profile: &Name) -> Result<Vec<PullRequest>> {
    tx.records(RecordQuery::Group(profile.as_str()))
}

/// The task of `entry`, if it is with its forge with the same result.
fn still_proposed(tx: &Tx, entry: &Entry) -> Result<Option<Task>> {
    let is_as_it_was =
        |task: &Task| task.is_with_its_forge() && task.landing.as_ref() == Some(&entry.landing);
    Ok(tx.find_task(entry.task.id)?.filter(is_as_it_was))
}

/// Whether this host may push or merge the result of `entry` now.
pub fn may_go_on(tx: &Tx, entry: &Entry) -> Result<bool> {
    let profile = &entry.landing.profile;
    Ok(still_proposed(tx, entry)?.is_some()
        && standing::server(tx, profile)? == tx.here
        && queues::hindrance(tx, tx.here, profile)?.is_none())
}

/// Whether the forge of `profile` will bring news with no person's doing.
pub fn is_under_way(tx: &Tx, profile: &Name) -> Result<bool> {
    let state = standing::of(tx, profile)?;
    if !state.is_polled || state.trouble.is_some() {
        return Ok(!state.is_polled);
    }
    if queues::hindrance(tx, standing::server(tx, profile)?, profile)?.is_some() {
        return Ok(false);
    }
    for pull in of_profile(tx, profile)? {
        if pull.wait.is_none_or(|wait| wait.on == WaitsOn::Forge) && tx.task(pull.task)?.is_with_its_forge() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Applies `change` to the record of `task`, if it has one.
pub fn update(tx: &WriteTx, task: TaskId, change: impl FnOnce(&mut PullRequest)) -> Result<()> {
    let Some(mut pull) = tx.pull_request(task)? else { return Ok(()) };
    change(&mut pull);
    tx.put(&pull)
}

pub fn opened(tx: &WriteTx, id: TaskId, link: &ForgeLink) -> Result<()> {
    let Some(task) = tx.find_task(id)?.filter(|task| task.pull_request.as_ref() != Some(link)) else {
        return Ok(());
    };
    update(tx, id, |pull| (pull.number, pull.is_closed) = (Some(link.number), false))?;
    tx.emit_task(
        &Name::drover(),
        &task,
        EventData::PullRequestOpened { number: link.number, url: link.url.clone() },
    )?;
    tx.store.put_task(&Task { pull_request: Some(link.clone()), ..task })
}

/// Only the start of a need for repair is an event.
pub fn waits(tx: &WriteTx, id: TaskId, wait: &PullWait) -> Result<()> {
    let Some((task, pull)) = tx.find_task(id)?.zip(tx.pull_request(id)?) else { return Ok(()) };
    if wait.on == WaitsOn::Repair && pull.wait.as_ref().is_none_or(|earlier| earlier.on != wait.on) {
        tx.emit_task(
            &Name::drover(),
            &task,
            EventData::PullRequestStalled { detail: excerpt(&wait.detail) },
        )?;
    }
    tx.put(&PullRequest { wait: Some(wait.clone()), ..pull })
}

/// Sends the task back once for all of `objections`, which were raised against the commit `head`.
pub fn send_back(tx: &WriteTx, entry: &Entry, head: &str, objections: &[Objection]) -> Result<()> {
    // A finding that has the target merged in comes first.
    let finding = objections.iter().map(|it| it.finding).max_by_key(|finding| finding.needs_the_target());
    let Some((mut task, finding)) = still_proposed(tx, entry)?.zip(finding) else { return Ok(()) };
    update(tx, task.id, |pull| {
        pull.handled.retain(|key| key.starts_with(REVIEW) || key.starts_with(head));
        pull.handled.extend(objections.iter().map(|objection| objection.key.clone()));
    })?;
    let joined = |parts: Vec<&str>| {
        let whole = tx.environment.mask(&parts.join("\n\n"));
        (!whole.is_empty()).then(|| text::clip(&whole, limits::NOTE.most).into_owned())
    };
    let reason = joined(objections.iter().map(|objection| objection.reason.as_str()).collect());
    let output = joined(objections.iter().filter_map(|objection| objection.output.as_deref()).collect());
    let judgement = Judgement { finding, by: Name::drover(), run: None, reason, output, at: tx.now };
    returns::send_back(tx, &mut task, entry.landing.result, judgement, Decider::Machine)?;
    settle(tx, &Name::drover(), &mut task)
}

/// Blocks a task that cannot be proposed, for a reason that its author could do nothing about.
pub fn set_aside(tx: &WriteTx, entry: &Entry, reason: &str) -> Result<()> {
    let Some(mut task) = still_proposed(tx, entry)? else { return Ok(()) };
    set_block(tx, &Name::drover(), &mut task, BlockCause::Landing, tx.environment.mask(reason))?;
    settle(tx, &Name::drover(), &mut task)
}

/// Somebody has closed the pull request without a merge. Any work on another round stops.
pub fn closed(tx: &WriteTx, id: TaskId) -> Result<()> {
    let Some(mut task) = tx.find_task(id)?.filter(|task| !task.is_decided()) else { return Ok(()) };
    update(tx, id, |pull| pull.is_closed = true)?;
    let number = task.pull_request.as_ref().map_or(0, |link| link.number);
    let reason = format!("pull request {number} was closed without a merge");
    ending::interrupt(tx, &Name::drover(), &mut task, Reason::Block, &reason)?;
    set_block(tx, &Name::drover(), &mut task, BlockCause::PullRequestClosed, reason)?;
    settle(tx, &Name::drover(), &mut task)
}

pub fn reopened(tx: &WriteTx, id: TaskId) -> Result<()> {
    let Some(mut task) = tx.find_task(id)? else { return Ok(()) };
    update(tx, id, |pull| pull.is_closed = false)?;
    lift_block(tx, &Name::drover(), &mut task, BlockCause::PullRequestClosed)?;
    settle(tx, &Name::drover(), &mut task)
}

/// The branch `into` has the work, as `commit`. That makes the task done whatever it was doing, even if it has been
/// cancelled meanwhile, unless other tasks have been blocked for that.
pub fn merged(tx: &WriteTx, id: TaskId, into: &str, commit: &str) -> Result<()> {
    let Some((mut task, pull)) = tx.find_task(id)?.zip(tx.pull_request(id)?) else { return Ok(()) };
    // The merge queue has it too, after a landing by hand, and is about to find out for itself.
    if task.is_moving_its_target() {
        return Ok(());
    }
    tx.remove(&pull)?;
    if task.landed.is_some() {
        return Ok(());
    }
    ending::interrupt(tx, &Name::drover(), &mut task, Reason::Cancel, "its pull request was merged")?;
    let stays = match task.verdict {
        Some(Verdict::Cancelled { .. }) => task.state.is_final() && unfinished_dependent(tx, id)?.is_some(),
        Some(Verdict::Completed { .. } | Verdict::Closed { .. }) => true,
        None => false,
    };
    if !stays {
        task.verdict = task.earlier_verdict.take().or(Some(Verdict::Closed { by: Name::drover() }));
    }
    let mut landing = task.landing.take();
    landing.as_mut().map_or(Ok(()), |landing| waiting_lists::leave_queue(tx, landing))?;
    let source = pull.proposed.map(|(_, commit)| commit).or(landing.map(|landing| landing.commit));
    let (commit, target) = (commit.to_owned(), Target { branch: into.into(), ..pull.target });
    (task.block, task.review.owed, task.review.returned) = (None, Vec::new(), Vec::new());
    let landed =
        Landed { source: source.unwrap_or_else(|| commit.clone()), commit, onto: None, target, at: tx.now };
    outcomes::mark_landed(tx, &mut task, landed, &pull.carried)
}

/// Nothing of the finished task `id` is open on the forge any more.
pub fn withdrawn(tx: &WriteTx, id: TaskId) -> Result<()> {
    match tx.pull_request(id)? {
        // A task that is done can still be landed by hand, on the same branch.
        Some(pull) if tx.find_task(id)?.is_none_or(|task| task.is_decided()) => tx.remove(&pull),
        Some(_) | None => Ok(()),
    }
}
