//! Putting a brief together from the task, its prerequisites, its earlier attempts and its thread.

use std::fmt::Write;

use super::rounds;
use super::sections::{ENTRY_BYTES, indented, section};
use crate::rules::messages;
use crate::rules::tasks::bases;
use crate::{Check, Name, Result, Run, Task, TaskState, Tx, Verdict, text};

/// More entries than this are not even read.
const ENTRIES: usize = 200;

/// The brief of `task`, with the unread messages of `reader`. The profile's instructions go in front of this.
pub fn brief(tx: &Tx, task: &Task, reader: Option<&Name>) -> Result<String> {
    let id = task.id;
    let run = tx.open_runs(task)?.into_iter().find(|run| Some(&run.actor) == reader);
    let reviewed =
        run.as_ref().map_or(task.profile_review().map(|owed| owed.result), |run| run.review.reviews);
    let reviewed = reviewed.map(|result| tx.run(result)).transpose()?;
    let returned =
        run.as_ref().map_or(task.next_rework().map(|returned| returned.result), |run| run.review.reworks);
    let mut brief = match (&reviewed, returned) {
        (Some(_), _) => rounds::REVIEW_INSTRUCTIONS.to_owned(),
        (None, Some(result)) => rounds::why_sent_back(tx, &tx.run(result)?)?,
        (None, None) => String::new(),
    };
    let _ = writeln!(brief, "# Task {id}: {}", task.spec.title);
    let body = tx.body(id)?;
    if !body.trim().is_empty() {
        let _ = write!(brief, "\n{}\n", body.trim_end());
    }
    if let Some(command) = &task.spec.command {
        let _ = write!(brief, "\nCommand: {}\n", text::command_line(command));
    }
    if let Some(base) = &task.spec.base {
        let _ = write!(brief, "\nIts work starts from: {base}\n");
    }
    if let Some(slot) = &task.spec.slot {
        let _ = write!(brief, "\nPublished by the schedule `{}`, for {}.\n", slot.schedule, slot.at);
    }
    match &reviewed {
        Some(result) => brief.push_str(&rounds::result_under_review(result)),
        None => add_terms(tx, &mut brief, task, run.as_ref().map(Run::own_profile).or(reader)),
    }
    let more = format!("`drover show {id}`");

    rounds::add_plan(tx, &mut brief, task, &more)?;
    let prerequisites = tx.prerequisites(id)?;
    let results = prerequisites.iter().rev().take(ENTRIES).map(|&(id, _)| result_entry(tx, &tx.task(id)?));
    section(&mut brief, "Results of its prerequisites", prerequisites.len(), results, &more)?;

    let mut runs = tx.runs_of(id)?;
    rounds::add_earlier_rounds(&mut brief, &runs, returned.filter(|_| reviewed.is_none()), &more)?;
    let has_failed = |run: &Run| {
        !run.state.is_live()
            && !run.has_result()
            && run.sent_back().is_none()
            && run.review.approves.is_none()
    };
    runs.retain(|earlier| {
        has_failed(earlier) && earlier.review.reviews == reviewed.as_ref().map(|result| result.id)
    });
    section(
        &mut brief,
        "Earlier attempts",
        runs.len(),
        runs.iter().rev().map(|run| Ok(attempt_entry(run))),
        &more,
    )?;

    let comments = tx.comments(id)?;
    section(
        &mut brief,
        "Thread",
        comments.len(),
        comments.iter().rev().map(|comment| Ok(comment_entry(comment))),
        &more,
    )?;

    let questions = tx.questions(id)?;
    let entries = questions.iter().rev().map(|question| {
        let answer = question
            .answered_by
            .as_ref()
            .zip(question.answer.as_ref())
            .map(|(by, answer)| format!("The answer, from {by}: {answer}"));
        let answer = answer.unwrap_or_else(|| format!("It has no answer: it is {}.", question.state));
        Ok(format!(
            "### Question {} (run {})\n\n{}\n\n{answer}",
            question.id,
            question.run,
            text::clip(&question.text, ENTRY_BYTES / 4)
        ))
    });
    section(&mut brief, "Questions and answers", questions.len(), entries, &more)?;

    add_messages(tx, &mut brief, reader).map(|()| brief)
}

/// What the author's result is held to.
fn add_terms(tx: &Tx, brief: &mut String, task: &Task, profile: Option<&Name>) {
    if !task.spec.files.is_empty() {
        let _ = write!(
            brief,
            "\nFiles that it may edit (`drover lock PATH` adds one): {}\n",
            text::list(&task.spec.files, 200)
        );
    }
    let policy = profile.and_then(|own| tx.fleet.policies.get(own));
    if let Some(verify) = task.spec.verify.as_ref().or(policy.and_then(|policy| policy.verify.as_ref())) {
        let _ = write!(
            brief,
            "\nA result counts only if this then succeeds in the workspace: {}\n",
            verify.trim()
        );
    }
    let Some(policy) = policy else { return };
    if policy.worktree {
        brief.push_str("\nA result is a commit. Whatever is left in the worktree is committed to its branch, unless git ignores it.\n");
    }
    if !policy.delivery.review.is_empty() {
        let reviewers = text::list(&policy.delivery.review, 10);
        let _ = write!(
            brief,
            "\nThe result is then reviewed by {reviewers}. Tasks that you publish start only once it is approved, so do not wait for them.\n"
        );
    }
}

fn add_messages(tx: &Tx, brief: &mut String, reader: Option<&Name>) -> Result<()> {
    let (messages, older) =
        reader.map(|reader| messages::messages_for(tx, reader)).transpose()?.unwrap_or_default();
    let entries = messages.iter().rev().map(|message| {
        Ok(format!(
            "### Message {0}, from {1} (`drover ack {0}` once read)\n\n{2}",
            message.id, message.from, message.text
        ))
    });
    section(brief, "Unread messages", messages.len() + older, entries, "`drover inbox`")
}

/// What a parked run needs to go on, if its agent still has the conversation: only what is new.
pub fn resumption(tx: &Tx, run: &Run) -> Result<String> {
    let returned = run
        .review
        .reworks
        .filter(|_| run.launches == 1 || !run.usage.replied)
        .map(|result| tx.run(result))
        .transpose()?;
    let mut text = match &returned {
        Some(result) => rounds::why_sent_back(tx, result)?,
        None => format!("# Task {}: you can go on\n", run.task),
    };
    let question = run.steering.unheard_answer.map(|id| tx.question(id)).transpose()?;
    if let Some((question, answer)) =
        question.as_ref().and_then(|question| Some((question, question.answer.as_ref()?)))
    {
        let by = question.answered_by.clone().unwrap_or_else(Name::operator);
        let _ = write!(
            text,
            "\nYou asked: {}\n\nThe answer, from {by}: {answer}\n",
            text::clip(&question.text, ENTRY_BYTES / 4)
        );
    }
    let (steers, mut comments): (Vec<_>, Vec<_>) =
        tx.comments(run.task)?.into_iter().partition(|comment| run.steering.steers.contains(&comment.id));
    for steer in steers {
        let _ =
            write!(text, "\n## From {}, who interrupted you to say this\n\n{}\n", steer.author, steer.text);
    }
    let last_heard = returned.as_ref().unwrap_or(run);
    comments.retain(|comment| {
        comment.at >= run.steering.heard_at.unwrap_or(last_heard.started_at)
            && comment.run != Some(last_heard.id)
            && !comment.sent_back
    });
    let entries = comments.iter().rev().map(|comment| Ok(comment_entry(comment)));
    section(&mut text, "New in the thread", comments.len(), entries, &format!("`drover show {}`", run.task))?;
    add_messages(tx, &mut text, Some(&run.actor)).map(|()| text)
}

fn result_entry(tx: &Tx, task: &Task) -> Result<String> {
    let mut entry = format!("### Task {}: {}", task.id, task.spec.title);
    if task.state != TaskState::Done {
        let _ = write!(entry, "\n\nIt is still {}.", task.state);
    }
    if let Some(landed) = &task.landed {
        let _ = write!(entry, "\n\nIt has landed on {}, as {}.", landed.target, landed.commit);
    }
    if let Some(Verdict::Completed { by, summary }) = &task.verdict {
        let _ = write!(entry, "\n\nCompleted by hand by {by}: {summary}");
    }
    if task.results.is_empty() {
        entry.extend(
            bases::last_run_on_a_branch(tx, task)?
                .and_then(|run| run.place.branch)
                .map(|branch| format!("\n\nBranch: {branch}")),
        );
    }
    for &run in &task.results {
        let run = tx.run(run)?;
        entry.extend(branch_lines(&run));
        add_artifacts(tx, &mut entry, &run);
        let _ = write!(entry, "\n\n{}", run.result.summary.as_deref().unwrap_or("It left no summary."));
        if let Some(data) = &run.result.data {
            let _ = write!(entry, "\n\nData: {data}");
        }
        if let Some(workspace) = &run.place.workspace {
            let host = if tx.is_elsewhere(&run) {
                format!(", on the host {}", run.place.host)
            } else {
                String::new()
            };
            let _ = write!(entry, "\n\n({} worked in {workspace}{host})", run.actor);
        }
    }
    Ok(entry)
}

fn add_artifacts(tx: &Tx, entry: &mut String, run: &Run) {
    // An agent may have submitted from any host.
    let at_hand = tx.here.is_none() || !(tx.is_elsewhere(run) || run.pulled);
    for (index, artifact) in run.result.artifacts.iter().enumerate() {
        let name = &artifact.name;
        if at_hand {
            let _ = write!(entry, "\n\nArtifact {name}: {}", artifact.path);
            continue;
        }
        let earlier = run.result.artifacts[..index].iter().filter(|other| other.name == *name).count();
        let nth = if earlier > 0 { format!(" --nth {}", earlier + 1) } else { String::new() };
        let word = text::command_line(std::slice::from_ref(name));
        let dashes = if name.starts_with('-') { "-- " } else { "" };
        let _ = write!(
            entry,
            "\n\nArtifact {name}: `drover artifact {} --run {}{nth} {dashes}{word}` prints it, and the tool kanban_artifact fetches it",
            run.task, run.id
        );
    }
}

fn branch_lines(run: &Run) -> Option<String> {
    let commits = run.place.checkout.as_ref().map(|checkout| {
        format!("\nCommit: {}\nCut from: {} ({})", checkout.commit, checkout.base_commit, checkout.base)
    });
    Some(format!("\n\nBranch: {}{}", run.place.branch.as_ref()?, commits.unwrap_or_default()))
}

fn comment_entry(comment: &crate::Comment) -> String {
    let kind = if comment.review { format!(" (review note {})", comment.id) } else { String::new() };
    let settled = comment
        .resolution
        .as_ref()
        .map(|resolution| format!("\n\nSettled by {}: {}", resolution.by, resolution.text));
    format!(
        "### {}, at {}{kind}\n\n{}{}",
        comment.author,
        comment.at,
        comment.text,
        settled.unwrap_or_default()
    )
}

fn attempt_entry(run: &Run) -> String {
    let mut entry =
        format!("### Attempt {} (run {}, by {}): {}", run.attempt, run.id, run.actor, run.outcome());
    if let Some(detail) = &run.detail {
        let _ = write!(entry, "\n\n{}", text::clip(detail, ENTRY_BYTES / 4));
    }
    if let Some(Check::Rejected { detail, output }) = &run.checking.check {
        let summary = text::clip(run.result.summary.as_deref().unwrap_or("no summary"), ENTRY_BYTES / 8);
        let _ = write!(entry, "\n\nIt submitted: {summary}\n\nBut {}", text::clip(detail, ENTRY_BYTES / 8));
        if !output.is_empty() {
            entry.push_str("\n\nThe check's output ended:\n");
            entry.push_str(&indented(output));
        }
    }
    if let Some(note) = &run.note {
        let _ = write!(entry, "\n\nIts last heartbeat: {}", text::clip(note, ENTRY_BYTES / 4));
    }
    if let Some(output) = &run.exit.last_output {
        entry.push_str("\n\nIts output ended:\n");
        entry.push_str(&indented(output));
    }
    entry
}
