//! The brief: what a worker is told about its task.

use std::fmt::Write;

use crate::store::RunQuery;
use crate::task::Verdict;
use crate::{Result, Run, RunId, Task, TaskState, Tx, text};

/// The most that one section adds to a brief. The task's own body is never cut.
const SECTION_BYTES: usize = 64 * 1024;
const ENTRY_BYTES: usize = 16 * 1024;
/// More entries than this are not even read.
const ENTRIES: usize = 200;

impl Tx<'_> {
    /// The brief of `task` for `run`, or with `None` for its next run. The profile's instructions
    /// go in front of this.
    pub fn brief(&self, task: &Task, run: Option<RunId>) -> Result<String> {
        let id = task.id;
        let mut brief = format!("# Task {id}: {}\n", task.spec.title);
        let body = self.body(id)?;
        if !body.trim().is_empty() {
            let _ = write!(brief, "\n{}\n", body.trim_end());
        }
        if let Some(command) = &task.spec.command {
            let _ = write!(brief, "\nCommand: {}\n", text::command_line(command));
        }
        let more = format!("`drover show {id}`");

        let prerequisites = self.prerequisites(id)?;
        let results =
            prerequisites.iter().rev().take(ENTRIES).map(|&(id, _)| self.result_entry(&self.task(id)?));
        section(&mut brief, "Results of its prerequisites", prerequisites.len(), results, &more)?;

        let mut runs = self.runs(&RunQuery::Of { task: id, last: usize::MAX })?;
        runs.retain(|earlier| {
            Some(earlier.id) != run && !earlier.state.is_live() && !task.results.contains(&earlier.id)
        });
        section(
            &mut brief,
            "Earlier attempts",
            runs.len(),
            runs.iter().rev().map(|run| Ok(attempt_entry(run))),
            &more,
        )?;

        let comments = self.comments(id)?;
        let thread = comments
            .iter()
            .rev()
            .map(|comment| Ok(format!("### {}, at {}\n\n{}", comment.author, comment.at, comment.text)));
        section(&mut brief, "Thread", comments.len(), thread, &more)?;
        Ok(brief)
    }

    fn result_entry(&self, task: &Task) -> Result<String> {
        let mut entry = format!("### Task {}: {}", task.id, task.spec.title);
        if task.state != TaskState::Done {
            let _ = write!(entry, "\n\nIt is still {}.", task.state);
        }
        if let Some(Verdict::Completed { by, summary }) = &task.verdict {
            let _ = write!(entry, "\n\nCompleted by hand by {by}: {summary}");
        }
        for &run in &task.results {
            let run = self.run(run)?;
            let _ = write!(entry, "\n\n{}", run.summary.as_deref().unwrap_or("It left no summary."));
            if let Some(workspace) = &run.workspace {
                let _ = write!(entry, "\n\n({} worked in {workspace})", run.actor);
            }
        }
        Ok(entry)
    }
}

fn attempt_entry(run: &Run) -> String {
    let mut entry =
        format!("### Attempt {} (run {}, by {}): {}", run.attempt, run.id, run.actor, run.outcome());
    if let Some(detail) = &run.detail {
        let _ = write!(entry, "\n\n{}", text::clip(detail, ENTRY_BYTES / 4));
    }
    if let Some(note) = &run.note {
        let _ = write!(entry, "\n\nIts last heartbeat: {}", text::clip(note, ENTRY_BYTES / 4));
    }
    if let Some(output) = &run.last_output {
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
