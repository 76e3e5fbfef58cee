//! The journal of changes, from which a dispatcher learns which queues and profiles to look at.

use std::collections::BTreeSet;

use board::store::{Census, Changes, damaged, decode, encode};
use board::{Queue, Result, TaskState};

use super::Sqlite;
use super::errors::get;

impl Sqlite {
    /// A trigger does the same for a queue.
    pub(super) fn journal_profile(&self, name: &str) -> Result<()> {
        if !self.is_migrated() {
            return Ok(());
        }
        self.execute("INSERT INTO changes VALUES (NULL, NULL, ?)", [name])?;
        self.execute("DELETE FROM changes WHERE id <= (last_insert_rowid() & ~255) - 256", [])
    }

    pub(super) fn end_of_journal(&self) -> Result<Option<u64>> {
        self.is_migrated().then(|| self.one("SELECT coalesce(max(id), 0) FROM changes", [])).transpose()
    }

    pub(super) fn journal_after(&self, last: u64) -> Result<Option<Changes>> {
        let rows =
            self.all("SELECT id, queue, profile FROM changes WHERE id > ? ORDER BY id", [last], |row| {
                Ok((get::<u64>(row, 0)?, get::<Option<String>>(row, 1)?, get::<Option<String>>(row, 2)?))
            })?;
        let mut changes = Changes { last, ..Changes::default() };
        for (id, queue, profile) in rows {
            if id != changes.last + 1 {
                return Ok(None);
            }
            changes.last = id;
            changes.queues.extend(queue.as_deref().map(decode).transpose()?);
            changes.profiles.extend(profile.map(TryInto::try_into).transpose().map_err(damaged)?);
        }
        Ok(Some(changes))
    }

    /// The tasks of `queues`, and those that are in none.
    pub(super) fn count_tasks_of(&self, queues: &BTreeSet<Queue>) -> Result<Census> {
        let mut counts = Vec::new();
        let states = encode(&TaskState::ALL)?;
        for queue in queues.iter().map(Some).chain([None]) {
            counts.extend(self.all(
                "SELECT state, tasks FROM json_each(?) CROSS JOIN census ON state = value AND queue = ?",
                [&states, &queue.map(encode).transpose()?.unwrap_or_default()],
                |row| Ok((get::<String>(row, 0)?.parse().map_err(damaged)?, queue.cloned(), get(row, 1)?)),
            )?);
        }
        Ok(Census::of(counts))
    }
}
