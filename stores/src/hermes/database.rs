//! Reading the database of a Hermes Kanban board. Its columns vary by release, so each is taken by name.

use std::collections::BTreeMap;
use std::path::Path;

use board::{Code, Result};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::Kanban;
use super::rows::Row;
use crate::sqlite::errors::failure;
use crate::sqlite::foreign_file;

/// Only these say why a task is blocked.
const REASONS: &str = "task_events WHERE kind IN ('blocked', 'block_loop_detected', 'scheduled', 'gave_up')";

impl Kanban {
    /// One state of the board in `file`, which is only read.
    pub fn read(file: &Path) -> Result<Self> {
        let read = |connection: &Connection| {
            connection.execute_batch("BEGIN").map_err(failure)?;
            let has = |table: &str, column: &str| {
                let sql = "SELECT count(*) FROM pragma_table_info(?) WHERE name = ?";
                connection.query_row(sql, [table, column], |row| row.get::<_, bool>(0)).map_err(failure)
            };
            if !(has("tasks", "id")? && has("tasks", "title")? && has("tasks", "status")?) {
                return Code::InvalidInput.fail(
                    "this is not a Hermes board: it has no table `tasks` with `id`, `title` and `status`",
                );
            }
            let table = |name: &str, column: &str, from: &str| match has(name, column)? {
                true => rows(connection, from),
                false => Ok(Vec::new()),
            };
            let whole = |name: &str| table(name, "task_id", name);
            Ok(Self {
                tasks: rows(connection, "tasks")?,
                links: table("task_links", "child_id", "task_links")?,
                runs: whole("task_runs")?,
                comments: whole("task_comments")?,
                attachments: whole("task_attachments")?,
                subscriptions: whole("kanban_notify_subs")?,
                reasons: table("task_events", "kind", REASONS)?,
                events: match has("task_events", "kind")? {
                    true => connection
                        .query_row("SELECT count(*) FROM task_events", [], |row| row.get(0))
                        .map_err(failure)?,
                    false => 0,
                },
            })
        };
        foreign_file::read(file, read)
            .map_err(|error| foreign_file::about_a_file(error, "try an earlier copy of it"))
    }
}

fn rows(connection: &Connection, from: &str) -> Result<Vec<Row>> {
    let mut statement = connection.prepare(&format!("SELECT * FROM {from}")).map_err(failure)?;
    let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
    let read = |row: &rusqlite::Row<'_>| {
        let mut fields = BTreeMap::new();
        for (index, name) in names.iter().enumerate() {
            let value = match row.get_ref(index)? {
                ValueRef::Null => continue,
                ValueRef::Integer(number) => number.to_string(),
                ValueRef::Real(number) => number.to_string(),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            };
            fields.insert(name.clone(), value);
        }
        Ok(Row(fields))
    };
    statement.query_map([], read).map_err(failure)?.collect::<Result<_, _>>().map_err(failure)
}
