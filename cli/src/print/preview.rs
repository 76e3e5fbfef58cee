//! What `add --dry-run` shows: the tasks as the board's rules would have made them.

use std::collections::HashMap;

use ops::board::{Draft, Name, Result, TaskId, TaskState, Time, Tx, text, view};
use serde::Serialize;

use crate::print::output::{Output, cell, maybe};

#[derive(Serialize)]
pub struct Preview {
    dry_run: bool,
    tasks: Vec<Entry>,
}

/// A new task has no id, since another writer may take the one that it would have had.
#[derive(Serialize)]
struct Entry {
    row: usize,
    /// The task that its key was used for.
    present: Option<TaskId>,
    title: String,
    state: TaskState,
    profile: Option<Name>,
    after: Vec<TaskId>,
    after_rows: Vec<usize>,
    not_before: Option<Time>,
    command: Option<Vec<String>>,
    dir: Option<String>,
}

/// The number by which errors know each draft: its row, its line, or its place in a list.
pub fn rows(drafts: &[Draft]) -> Vec<usize> {
    let number = |draft: &Draft| draft.place.as_ref()?.rsplit(' ').next()?.parse().ok();
    drafts.iter().map(|draft| number(draft).unwrap_or(1)).collect()
}

impl Preview {
    /// `ids` are the tasks of `rows`, and those from `first_new` on are about to be undone.
    pub fn of(tx: &Tx<'_>, rows: &[usize], ids: &[TaskId], first_new: TaskId) -> Result<Self> {
        let new: HashMap<_, _> = ids.iter().zip(rows).filter(|(id, _)| **id >= first_new).collect();
        let entry = |(&id, &row): (&TaskId, &usize)| {
            let task = view::task_line(tx, tx.task(id)?)?;
            Ok(Entry {
                row,
                present: (id < first_new).then_some(id),
                title: task.title,
                state: task.state,
                profile: task.profile,
                after_rows: task.after.iter().filter_map(|id| new.get(id).map(|&&row| row)).collect(),
                after: task.after.into_iter().filter(|&id| id < first_new).collect(),
                not_before: task.not_before,
                command: task.command,
                dir: task.dir,
            })
        };
        Ok(Self { dry_run: true, tasks: ids.iter().zip(rows).map(entry).collect::<Result<_>>()? })
    }

    pub fn print(&self, out: &mut Output) -> Result<()> {
        if out.json {
            return out.value(self);
        }
        let new = || self.tasks.iter().filter(|entry| entry.present.is_none());
        let row = |entry: &Entry| {
            let tasks = entry.after.iter().map(|id| format!("task {id}"));
            let after: Vec<String> =
                tasks.chain(entry.after_rows.iter().map(|row| format!("row {row}"))).collect();
            let command = entry.command.as_deref().map(|argv| match argv {
                [shell, option, script] if shell == "/bin/sh" && option == "-c" => script.clone(),
                _ => text::command_line(argv),
            });
            vec![
                cell(entry.row),
                cell(text::line(&entry.title, 60)),
                maybe(entry.profile.as_ref()),
                maybe((!after.is_empty()).then(|| text::list(&after, 5))),
                match entry.state == TaskState::Blocked {
                    true => cell("on hold"),
                    false => maybe(entry.not_before.map(Time::local)),
                },
                maybe(command),
            ]
        };
        let count = new().count();
        if count > 0 {
            out.table(&["ROW", "TITLE", "PROFILE", "AFTER", "START", "COMMAND"], new().map(row))?;
        }
        let present = match self.tasks.len() - count {
            0 => String::new(),
            present => format!(", {present} already there"),
        };
        out.line(format_args!("{} would be added{present}", text::count(count, "task")))
    }
}
