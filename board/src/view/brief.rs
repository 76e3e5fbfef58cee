//! The brief: what a worker is told about its task.

use std::fmt::Write;

use crate::rules::messages;
use crate::rules::tasks::bases;
use crate::{Check, Name, Result, Run, Task, TaskState, Tx, Verdict, text};

/// The most that one section adds to a brief. The task's own body is never cut.
const SECTION_BYTES: usize = 64 * 1024;
const ENTRY_BYTES: usize = 16 * 1024;
/// More entries than this are not even read.
const ENTRIES: usize = 200;

/// The brief of `task`, with the unread messages of `reader`. The profile's instructions go in front of this.
pub fn brief(tx: &Tx, task: &Task, reader: Option<&Name>) -> Result<String> {
    let id = task.id;
    let mut brief = format!("# Task {id}: {}\n", task.spec.title);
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
    if !task.spec.files.is_empty() {
        let _ = write!(
            brief,
            "\nFiles that it may edit (`drover lock PATH` adds one): {}\n",
            text::list(&task.spec.files, 200)
        );
    }
    let run = tx.open_runs(task)?.into_iter().find(|run| Some(&run.actor) == reader);
    let policy = run.as_ref().map(Run::own_profile).or(reader).and_then(|own| tx.fleet.policies.get(own));
    if let Some(verify) = task.spec.verify.as_ref().or(policy.and_then(|policy| policy.verify.as_ref())) {
        let _ = write!(
            brief,
            "\nA result counts only if this then succeeds in the workspace: {}\n",
            verify.trim()
        );
    }
    if policy.is_some_and(|policy| policy.worktree) {
        brief.push_str("\nA result is a commit. Whatever is left in the worktree is committed to its branch, unless git ignores it.\n");
    }
    let more = format!("`drover show {id}`");

    let prerequisites = tx.prerequisites(id)?;
    let results = prerequisites.iter().rev().take(ENTRIES).map(|&(id, _)| result_entry(tx, &tx.task(id)?));
    section(&mut brief, "Results of its prerequisites", prerequisites.len(), results, &more)?;

    let mut runs = tx.runs_of(id)?;
    runs.retain(|earlier| !earlier.state.is_live() && !earlier.has_result());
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
    let mut text = format!("# Task {}: you can go on\n", run.task);
    let question = tx.questions(run.task)?.into_iter().rfind(|question| question.run == run.id);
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
    let mut comments = tx.comments(run.task)?;
    comments.retain(|comment| comment.at >= run.started_at && comment.run != Some(run.id));
    let entries = comments.iter().rev().map(|comment| Ok(comment_entry(comment)));
    section(&mut text, "New in the thread", comments.len(), entries, &format!("`drover show {}`", run.task))?;
    add_messages(tx, &mut text, Some(&run.actor)).map(|()| text)
}

fn result_entry(tx: &Tx, task: &Task) -> Result<String> {
    let mut entry = format!("### Task {}: {}", task.id, task.spec.title);
    if task.state != TaskState::Done {
        let _ = write!(entry, "\n\nIt is still {}.", task.state);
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
            entry.extend(output.lines().flat_map(|line| ["\n    ", line]));
        }
    }
    if let Some(note) = &run.note {
        let _ = write!(entry, "\n\nIts last heartbeat: {}", text::clip(note, ENTRY_BYTES / 4));
    }
    if let Some(output) = &run.exit.last_output {
        entry.push_str("\n\nIts output ended:\n");
        entry.extend(output.lines().flat_map(|line| ["\n    ", line]));
    }
    entry
}

/// Adds the newest entries that fit, oldest first, and says what was left out.
fn section(
    brief: &mut String,
    heading: &str,
    total: usize,
    newest_first: impl Iterator<Item = Result<String>>,
    more: &str,
) -> Result<()> {
    let mut entries = Vec::new();
    let mut room = SECTION_BYTES;
    for entry in newest_first {
        let mut entry = entry?;
        if entry.len() > ENTRY_BYTES {
            let cut = entry.len() - ENTRY_BYTES;
            entry = format!(
                "{}\n\n({cut} more bytes are left out; `drover show` has them.)",
                text::clip(&entry, ENTRY_BYTES)
            );
        }
        let Some(left) = room.checked_sub(entry.len()) else { break };
        room = left;
        entries.push(entry);
    }
    if total > 0 {
        let _ = write!(brief, "\n## {heading}\n");
    }
    if total > entries.len() {
        let _ =
            write!(brief, "\n(The first {} of {total} are left out; see {more}.)\n", total - entries.len());
    }
    brief.extend(entries.iter().rev().flat_map(|entry| ["\n", entry.trim_end(), "\n"]));
    Ok(())
}
