//! How rows become the board's types.

use board::store::{damaged, decode};
use board::{Event, Name, Result, RunId, Task, TaskId, TaskState, Time};
use rusqlite::Row;

use super::errors::{failure, get};

macro_rules! select_tasks {
    ($rest:literal) => {
        concat!("SELECT t.doc, s.doc FROM tasks t CROSS JOIN specs s ON s.task = t.id ", $rest)
    };
}
pub(super) use select_tasks;

/// SQLite uses a partial index only if the query repeats its condition.
pub(super) fn in_state(state: TaskState) -> String {
    let indexed = if state == TaskState::Done { "" } else { " AND t.state <> 'done'" };
    format!("t.state = '{state}'{indexed}")
}

pub(super) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(super) fn text<'r>(row: &'r Row<'_>, column: usize) -> Result<&'r str> {
    row.get_ref(column).map_err(failure)?.as_str().map_err(damaged)
}

pub(super) fn name(stored: String) -> Result<Name> {
    stored.try_into().map_err(damaged)
}

pub(super) fn state(row: &Row<'_>, column: usize) -> Result<TaskState> {
    text(row, column)?.parse().map_err(damaged)
}

pub(super) fn linked(row: &Row<'_>) -> Result<(TaskId, TaskState)> {
    Ok((TaskId(get(row, 0)?), state(row, 1)?))
}

pub(super) fn task(row: &Row<'_>) -> Result<Task> {
    Ok(Task { spec: decode(text(row, 1)?)?, ..decode(text(row, 0)?)? })
}

pub(super) fn event(row: &Row<'_>) -> Result<Event> {
    Ok(Event {
        seq: get(row, 0)?,
        at: Time(get(row, 1)?),
        actor: name(get(row, 2)?)?,
        task: get::<Option<u64>>(row, 3)?.map(TaskId),
        run: get::<Option<u64>>(row, 4)?.map(RunId),
        worker: get::<Option<String>>(row, 5)?.map(name).transpose()?,
        data: decode(text(row, 6)?)?,
    })
}
