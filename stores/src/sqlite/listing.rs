//! The newest tasks that pass a filter.

use board::store::{TaskFilter, encode};
use board::{Name, Result, Search, Task, TaskState};
use rusqlite::params;

use super::Sqlite;
use super::rows::{in_state, select_tasks, signed, task};

/// So many tasks are read sooner than the text index is asked.
const FEW: u64 = 256;

/// The tasks that the text index names, newest first, before `?7`.
const FOUND: &str = "SELECT t.doc, s.doc FROM trigrams CROSS JOIN tasks t ON t.id = trigrams.rowid
    CROSS JOIN specs s ON s.task = t.id WHERE trigrams MATCH ?9 AND trigrams.rowid < ?7";

impl Sqlite {
    /// One query for each state, so that each can walk an index newest first and stop at the limit.
    pub(super) fn newest(&self, filter: &TaskFilter) -> Result<Vec<Task>> {
        let states = filter.states.iter().copied().map(Some).chain(filter.states.is_empty().then_some(None));
        let indexed = filter.search.as_ref().map(|search| self.text_query(search)).transpose()?.flatten();
        let mut tasks = Vec::new();
        for state in states {
            let condition = state.map_or("true".into(), in_state);
            let mut walk = |source: &str, order: &str, bound: &dyn rusqlite::ToSql| {
                self.walk(filter, &format!("{source} AND {condition}"), order, bound)
                    .map(|found| tasks.extend(found))
            };
            match &indexed {
                Some((last, query)) if !self.has_few(state)? => {
                    walk(select_tasks!("WHERE t.id > ?9"), "t.id", last)?;
                    walk(select_tasks!("WHERE t.id = ?8 AND t.id <= ?9"), "t.id", last)?;
                    walk(FOUND, "trigrams.rowid", query)?;
                }
                Some(_) | None => walk(select_tasks!("WHERE ?9"), "t.id", &true)?,
            }
        }
        tasks.sort_by_key(|task| std::cmp::Reverse(task.id));
        tasks.dedup_by_key(|task| task.id);
        tasks.truncate(filter.limit);
        Ok(tasks)
    }

    /// Only the tasks that are not done have an index by state.
    fn has_few(&self, state: Option<TaskState>) -> Result<bool> {
        let Some(condition) = state.filter(|&state| state != TaskState::Done).map(in_state) else {
            return Ok(false);
        };
        self.one(
            &format!("SELECT count(*) < {FEW} FROM (SELECT 1 FROM tasks t WHERE {condition} LIMIT {FEW})"),
            [],
        )
    }

    /// `source` is a query up to the middle of its conditions, in which `?9` is `bound`.
    fn walk(
        &self,
        filter: &TaskFilter,
        source: &str,
        order: &str,
        bound: &dyn rusqlite::ToSql,
    ) -> Result<Vec<Task>> {
        let sql = format!(
            "{source} AND t.id < ?7 AND (?2 OR NOT t.archived)
               AND (?3 IS NULL OR coalesce(s.doc ->> 'profile', t.doc ->> 'worker') = ?3)
               AND (?4 = '[]' OR t.id = ?8 OR NOT EXISTS (
                   SELECT 1 FROM json_each(?4) WHERE NOT instr(lower(s.doc), value) AND NOT instr(lower(s.body), value)))
               AND (?6 IS NULL OR s.doc ->> '$.slot.schedule' = ?6)
               AND (?5 = '[]' OR NOT EXISTS (
                   SELECT value FROM json_each(?5) EXCEPT SELECT value FROM json_each(s.doc, '$.labels')))
             ORDER BY {order} DESC LIMIT ?1"
        );
        let profile = filter.profile.as_ref().map(Name::as_str);
        let schedule = filter.schedule.as_ref().map(Name::as_str);
        let before = filter.before.map_or(i64::MAX, |task| signed(task.0));
        let parts = encode(&filter.search.as_ref().map(Search::ascii_parts).unwrap_or_default())?;
        let named = filter.search.as_ref().and_then(Search::id).map(|task| signed(task.0));
        let (labels, limit) = (encode(&filter.labels)?, signed(filter.limit));
        self.all(
            &sql,
            params![limit, filter.with_archived, profile, parts, labels, schedule, before, named, bound],
            task,
        )
    }
}
