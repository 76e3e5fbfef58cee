//! Reading an open pull request's checks and reviews, and then sending its task back, merging it, or saying what it waits for.

use std::time::{Duration, Instant};

use board::rules::forges::pulls::{self, Objection};
use board::rules::landing::queues::Entry;
use board::{Finding, PullRequest, PullWait, WaitsOn, text};
use forge::{Access, Check, CheckState, Pull, Review};
use workspaces::landing::Standing;

use super::context::{Context, Step};
use super::retries::Retries;
use super::wording;

/// How many failed checks have their output in the brief.
const CHECKS_QUOTED: usize = 5;

/// What is remembered of a pull request from one look to the next.
#[derive(Default)]
pub struct Memory {
    /// Its head, and since when that has been known.
    head: Option<(String, Instant)>,
    /// All that bore on the last merge that the forge refused, and what it said.
    refusal: Option<(String, String)>,
    merges: Retries,
}

pub fn judge(
    context: &Context<'_>,
    entry: &Entry,
    record: &PullRequest,
    pull: &Pull,
    memory: &mut Memory,
) -> Step<Option<PullWait>> {
    let wait = |on, detail: &str| Ok(Some(PullWait { on, detail: detail.into() }));
    let head = &pull.head.sha;
    // For a moment after a push, a forge still shows the commit before it, with that one's checks.
    if record.pushed.last() != Some(head)
        && context.branch(record).tip_of(&record.branch)?.is_some_and(|tip| tip != *head)
    {
        return wait(WaitsOn::Forge, "the forge to notice the last push");
    }
    let (checks, (reviews, doubted)) = (context.forge.checks(head)?, standing_reviews(context, pull)?);
    let tip = context.target_of(record)?;
    let is_retargeted = pull.base.name != record.target.branch;
    let conflict = match context.branch(record).compare(head, &tip)? {
        Some(Standing::Conflict(files)) if !is_retargeted => Some(files),
        Some(_) | None => None,
    };
    let objections = objections(context, record, pull, &checks, &reviews, conflict.as_deref())?;
    if let Some(first) = objections.first() {
        context.log.say(&format!("task {} is sent back: {}", record.task, text::line(&first.reason, 400)));
        return context.write(|tx| pulls::send_back(tx, entry, head, &objections)).map(|()| None);
    }
    let named = |state| {
        let names: Vec<_> = checks
            .iter()
            .filter(|check| check.state == state)
            .map(|check| text::quote(&check.name))
            .collect();
        (!names.is_empty()).then(|| text::list(&names, 10))
    };
    let objectors: Vec<_> =
        reviews.iter().filter(|review| !review.approves).map(|review| &review.user.login).collect();
    memory.head.take_if(|(earlier, _)| earlier != head);
    let (_, since) = memory.head.get_or_insert_with(|| (head.clone(), Instant::now()));
    let is_new = since.elapsed() < Duration::from(context.settings.poll);
    let is_approved = reviews.iter().any(|review| review.approves && review.commit == *head);
    if let Some(files) = conflict {
        wait(WaitsOn::Repair, &format!("after another round, {}", wording::conflict(&record.target, &files)))
    } else if let Some(names) = named(CheckState::Failed) {
        wait(
            WaitsOn::Repair,
            &format!("the task's new result changes nothing, and {names} has failed; run that again"),
        )
    } else if let Some(names) = named(CheckState::Running) {
        wait(WaitsOn::Forge, &format!("its checks: {names}"))
    } else if checks.is_empty() && is_new {
        wait(WaitsOn::Forge, "any checks to start")
    } else if let Some(names) = named(CheckState::Undecided) {
        wait(WaitsOn::People, &format!("somebody to run {names} again, which ended with no result"))
    } else if let Some(login) = objectors.first() {
        wait(WaitsOn::People, &format!("another review by {login}, who requested changes"))
    } else if let Some(login) = doubted.filter(|_| !is_approved) {
        wait(WaitsOn::People, &format!("a review that counts; {}", wording::unknown_access(&login)))
    } else if pull.draft {
        wait(WaitsOn::People, "somebody to mark it as ready, since it is a draft")
    } else if let Some(method) = context.settings.merge.filter(|_| !is_retargeted) {
        if !is_approved {
            return wait(WaitsOn::People, "an approval of its current commit by somebody with write access");
        }
        if pull.mergeable != Some(true) {
            return wait(WaitsOn::Forge, "the forge to find that it can be merged");
        }
        if !context.read(|tx| pulls::may_go_on(tx, entry))? {
            return Ok(None);
        }
        let title = format!("{} (#{})", wording::title(context, &entry.task), pull.number);
        let circumstances = format!(
            "{head} {tip} {} {:?}",
            pull.updated_at,
            (checks.last().map(|it| &it.id), checks.len(), reviews.len())
        );
        memory
            .refusal
            .take_if(|(earlier, _)| *earlier != circumstances)
            .inspect(|_| memory.merges = Retries::default());
        if memory.merges.is_due() {
            memory.refusal =
                match context.forge.merge(pull, method, &title, &wording::commit_message(context, entry)) {
                    // The branch's protection may ask for more approvals or checks, or the forge may still be busy with the last merge.
                    Err(error) if error.is_a_no() => Some((circumstances, error.to_string())),
                    merged => merged.map(|()| None)?,
                };
            memory.merges.note_failure(context);
        }
        if let Some((_, said)) = &memory.refusal {
            return wait(WaitsOn::People, &format!("the forge to allow the merge; it says: {said}"));
        }
        // The target has moved, which bears on the next pull request.
        context.tips.borrow_mut().clear();
        let merged = context.forge.pull(pull.number)?;
        match merged.merge_commit_sha.filter(|_| merged.merged_at.is_some()) {
            Some(commit) => {
                context.log.say(&format!("task {} is merged: {}", record.task, pull.html_url));
                context.write(|tx| pulls::merged(tx, record.task, &pull.base.name, &commit)).map(|()| None)
            }
            None => wait(WaitsOn::Forge, "the forge to finish the merge"),
        }
    } else {
        wait(WaitsOn::People, "a person to merge it")
    }
}

/// The reviews of those with write access, but for any that a later one of the same person outweighs.
/// With them comes a reviewer whose access cannot be told, if there is one.
fn standing_reviews(context: &Context<'_>, pull: &Pull) -> Step<(Vec<Review>, Option<String>)> {
    let (mut standing, mut doubted) = (Vec::<Review>::new(), None);
    for review in context.forge.reviews(pull.number)? {
        match context.access_of(&review.user)? {
            Access::Write => {
                standing
                    .retain(|earlier| earlier.user != review.user || !(earlier.approves || review.approves));
                standing.push(review);
            }
            Access::Unknown => doubted = Some(review.user.login),
            Access::Less => {}
        }
    }
    Ok((standing, doubted))
}

/// Those that have not sent the task back yet.
fn objections(
    context: &Context<'_>,
    record: &PullRequest,
    pull: &Pull,
    checks: &[Check],
    reviews: &[Review],
    conflict: Option<&str>,
) -> Step<Vec<Objection>> {
    let (head, mut found) = (&pull.head.sha, Vec::new());
    let if_new = |key: String| Some(key).filter(|key| !record.handled.contains(key));
    for review in reviews.iter().filter(|review| !review.approves) {
        let Some(key) = if_new(Objection::key_of_review(review.id)) else { continue };
        let reason = wording::review(review, &context.forge.line_comments(pull.number, review)?);
        found.push(Objection { key, finding: Finding::Rejected, reason, output: None });
    }
    for (check, place) in checks.iter().filter(|check| check.state == CheckState::Failed).zip(0..) {
        let Some(key) = if_new(format!("{head}-{}", check.id)) else { continue };
        // A log that cannot be had is no reason to keep the task from hearing of the failure.
        let output = (place < CHECKS_QUOTED)
            .then(|| wording::output(context, check, context.forge.check_log(check).ok().flatten()));
        let reason = format!("the check {} failed on its pull request", text::quote(&check.name));
        found.push(Objection { key, finding: Finding::CheckFailed, reason, output });
    }
    if let Some((files, key)) = conflict.zip(if_new(format!("{head}-conflict"))) {
        found.push(Objection {
            key,
            finding: Finding::Conflict,
            reason: wording::conflict(&record.target, files),
            output: None,
        });
    }
    Ok(found)
}
