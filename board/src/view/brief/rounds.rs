//! What a brief says of review: to a reviewer, and to an author whose result was sent back.

use std::fmt::Write;

use super::sections::{ENTRY_BYTES, indented, section};
use crate::{Comment, Finding, Judgement, Result, Run, RunId, Task, TaskState, Tx, text};

const PLANNED: usize = 200;

pub const REVIEW_INSTRUCTIONS: &str = "\
# Review

You are the reviewer of the task below. Do not do the task: judge whether its result does what it asks.
Nothing that you edit is kept. End with one of these, since exiting without a verdict counts as a failure:

- `drover approve` (kanban_approve), if the result can stand as it is.
- `drover reject REASON` (kanban_reject), to send it back. The reason is all that its author gets, so say what to change and where.

";

/// What heads the brief of the run that is to rework `result`.
pub fn why_sent_back(tx: &Tx, result: &Run) -> Result<String> {
    let mut text = format!("# Task {} was sent back\n\n", result.task);
    let Some(judgement) = result.sent_back() else { return Ok(String::new()) };
    let _ = writeln!(text, "{}", judgement_entry(judgement));
    if judgement.finding.needs_the_target() {
        text.push_str(
            "\nThe target's newest commits have been merged into this worktree. Any conflicts are left marked, and `git status` \
             lists them. Keep what both sides meant, and remove every marker.\n",
        );
    }
    if tx.pull_request(result.task)?.is_some_and(|pull| pull.number.is_some()) {
        text.push_str(
            "\nAny commits that people have pushed to its pull request have been merged into this worktree. Keep them. If they \
             conflict with yours, resolve that first. Do not push: drover updates the pull request with your next result.\n",
        );
    }
    let notes: Vec<Comment> = tx.comments(result.task)?.into_iter().filter(Comment::is_open).collect();
    let entries = notes
        .iter()
        .rev()
        .map(|note| Ok(format!("### Note {}, from {}\n\n{}", note.id, note.author, note.text)));
    section(
        &mut text,
        "Review notes to deal with",
        notes.len(),
        entries,
        &format!("`drover show {}`", result.task),
    )?;
    text.push_str("\nThe earlier work is still in the workspace. Mend it, and hand in a result again.\n\n");
    Ok(text)
}

fn judgement_entry(judgement: &Judgement) -> String {
    let Judgement { finding, by, reason, output, .. } = judgement;
    let reason = reason.as_deref().unwrap_or("no remarks");
    let mut entry = match finding {
        Finding::Approved => format!("Approved by {by}: {reason}"),
        Finding::Rejected => format!("Rejected by {by}: {reason}"),
        Finding::Conflict | Finding::CheckFailed | Finding::Secret => format!("It could not land: {reason}"),
    };
    entry
        .extend(output.as_ref().map(|output| format!("\n\nThe check's output ended:\n{}", indented(output))));
    entry
}

fn summary_of(run: &Run, most: usize) -> std::borrow::Cow<'_, str> {
    text::clip(run.result.summary.as_deref().unwrap_or("It left no summary."), most)
}

pub fn result_under_review(result: &Run) -> String {
    let mut text = format!(
        "\n## The result to review (run {}, by {})\n\n{}\n",
        result.id,
        result.actor,
        summary_of(result, ENTRY_BYTES)
    );
    if let Some(data) = &result.result.data {
        let _ = writeln!(text, "\nData: {}", text::clip(&data.to_string(), ENTRY_BYTES));
    }
    for artifact in &result.result.artifacts {
        let _ = writeln!(text, "\nArtifact {}: {}", artifact.name, artifact.path);
    }
    let _ = match &result.limits.verify {
        Some(verify) => writeln!(text, "\nIt passed its check: {}", verify.command.trim()),
        None => writeln!(text, "\nIt had no check to pass."),
    };
    let _ = match (&result.place.checkout, &result.place.workspace) {
        (Some(checkout), _) => writeln!(
            text,
            "\nYour folder is a checkout of its commit, {}. `drover diff` (kanban_diff) shows what it changes.\n\nChanged files:\n{}",
            checkout.commit,
            indented(checkout.changed_files.as_deref().map_or("not known", |files| if files.is_empty() {
                "none"
            } else {
                files
            }))
        ),
        (None, Some(workspace)) => writeln!(text, "\nIts author worked in {workspace}."),
        (None, None) => Ok(()),
    };
    for judgement in &result.review.judgements {
        let _ = writeln!(text, "\n{}", text::clip(&judgement_entry(judgement), ENTRY_BYTES));
    }
    text
}

/// The results among `runs` that were sent back, but for the one that is `told` of already.
pub fn add_earlier_rounds(brief: &mut String, runs: &[Run], told: Option<RunId>, more: &str) -> Result<()> {
    let rounds =
        runs.iter().filter(|run| run.sent_back().is_some()).zip(1..).filter(|(run, _)| Some(run.id) != told);
    let rounds: Vec<(&Run, u32)> = rounds.collect();
    let entries = rounds.iter().rev().map(|(run, round)| {
        let commit = run.commit().map(|commit| format!(", commit {commit}")).unwrap_or_default();
        let mut entry = format!(
            "### Round {round} (run {}{commit})\n\nIt submitted: {}",
            run.id,
            summary_of(run, ENTRY_BYTES / 8)
        );
        entry.extend(
            run.review.judgements.iter().map(|judgement| format!("\n\n{}", judgement_entry(judgement))),
        );
        Ok(entry)
    });
    section(brief, "Earlier rounds", rounds.len(), entries, more)
}

/// The tasks that wait for the approval of `task`.
pub fn add_plan(tx: &Tx, brief: &mut String, task: &Task, more: &str) -> Result<()> {
    let (mut entries, unread) = (Vec::new(), task.plan.len().saturating_sub(PLANNED));
    for &id in task.plan.iter().rev().take(PLANNED) {
        let is_waiting =
            |planned: &Task| planned.awaits_plan.is_some() && planned.state != TaskState::Cancelled;
        let Some(planned) = tx.find_task(id)?.filter(is_waiting) else { continue };
        let mut entry = format!("### Task {id}: {}", planned.spec.title);
        entry.extend(planned.spec.profile.map(|profile| format!("\n\nFor: {profile}")));
        let after: Vec<_> = tx.prerequisites(id)?.into_iter().map(|(id, _)| id).collect();
        entry.extend((!after.is_empty()).then(|| format!("\n\nAfter task {}", text::list(&after, 50))));
        entries.push(format!("{entry}\n\n{}", text::clip(&tx.body(id)?, ENTRY_BYTES / 4)));
    }
    let heading = "Its plan: the tasks that start once its result is approved";
    section(brief, heading, entries.len() + unread, entries.into_iter().map(Ok), more)
}
