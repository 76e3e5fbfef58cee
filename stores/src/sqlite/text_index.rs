//! The index by which a search need not read every task.
//!
//! It has the trigrams of each task's text, so it finds a word's parts as well. New tasks join it in batches, which
//! keeps it out of nearly every commit. A search reads the few that have yet to join.

use board::store::decode;
use board::{Result, Search, Spec, Task, TaskId};
use rusqlite::params;

use super::Sqlite;
use super::errors::get;
use super::rows::text;

const BATCH: u64 = 128;
/// Each one more narrows a search less, and costs a look-up.
const MOST_TRIGRAMS: usize = 32;

/// The tokenizer would stop at a NUL.
fn indexed_text(spec: &Spec, body: &str) -> String {
    Search::text_of(spec, body).replace('\0', " ")
}

impl Sqlite {
    /// The highest id that the index covers, if the board has one.
    fn last_indexed(&self) -> Result<Option<u64>> {
        self.is_migrated().then(|| self.one("SELECT last FROM searchable", [])).transpose()
    }

    /// Comes before the spec of `task` is stored.
    pub(super) fn index_text(&self, task: &Task, body: &str) -> Result<()> {
        let Some(mut last) = self.last_indexed()? else { return Ok(()) };
        if task.id.0 > last + BATCH {
            self.index_new_tasks()?;
            last = self.last_indexed()?.unwrap_or(last);
        }
        if task.id.0 <= last { self.index_again(task, body) } else { Ok(()) }
    }

    fn index_again(&self, task: &Task, body: &str) -> Result<()> {
        let old = self.all("SELECT doc, body FROM specs WHERE task = ?", [task.id.0], |row| {
            Ok(indexed_text(&decode(text(row, 0)?)?, text(row, 1)?))
        })?;
        let new = indexed_text(&task.spec, body);
        if old.first() == Some(&new) {
            return Ok(());
        }
        self.execute("INSERT OR REPLACE INTO trigrams (rowid, text) VALUES (?, ?)", params![task.id.0, new])
    }

    pub(super) fn index_new_tasks(&self) -> Result<()> {
        let sql = "SELECT task, doc, body FROM specs WHERE task > (SELECT last FROM searchable) ORDER BY task LIMIT 1024";
        loop {
            let ids = self.all(sql, [], |row| {
                // A spec that is damaged is reported by whoever reads its task.
                let (id, spec) = (get::<u64>(row, 0)?, decode(text(row, 1)?).unwrap_or_default());
                let text = indexed_text(&spec, text(row, 2)?);
                self.execute("INSERT INTO trigrams (rowid, text) VALUES (?, ?)", params![id, text])
                    .map(|()| id)
            })?;
            let Some(last) = ids.last() else { return Ok(()) };
            self.execute("UPDATE searchable SET last = ?", [last])?;
        }
    }

    pub(super) fn unindex(&self, task: TaskId) -> Result<()> {
        if self.last_indexed()? < Some(task.0) {
            return Ok(());
        }
        self.execute("DELETE FROM trigrams WHERE rowid = ?", [task.0])
    }

    /// The highest id that the index covers, and what to ask it. It is no help with words of under three characters.
    pub(super) fn text_query(&self, search: &Search) -> Result<Option<(u64, String)>> {
        let trigrams = search.trigrams().filter(|trigram| !trigram.contains('\0')).take(MOST_TRIGRAMS);
        let quoted: Vec<_> =
            trigrams.map(|trigram| format!("\"{}\"", trigram.replace('"', "\"\""))).collect();
        Ok(self.last_indexed()?.filter(|_| !quoted.is_empty()).map(|last| (last, quoted.join(" AND "))))
    }
}
