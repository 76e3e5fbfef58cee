//! Deleting rows, without upsetting the census or freeing their ids.

use board::Result;
use board::store::Deletion;

use super::Sqlite;

/// Each takes the task's id. The highest ids are noted among the counters before their rows go.
const TASK: &[&str] = &[
    "INSERT INTO records SELECT 'counter', 'task', NULL, NULL, 0, id FROM tasks WHERE id = ?1
     ON CONFLICT DO UPDATE SET doc = max(doc + 0, excluded.doc + 0)",
    "INSERT INTO records SELECT 'counter', 'run', NULL, NULL, 0, id FROM runs WHERE task = ?1
     ON CONFLICT DO UPDATE SET doc = max(doc + 0, excluded.doc + 0)",
    // The census's trigger takes an archived task out of the count.
    "UPDATE tasks SET archived = 1 WHERE id = ?1",
    "DELETE FROM tasks WHERE id = ?1",
    "DELETE FROM specs WHERE task = ?1",
    "DELETE FROM links WHERE task = ?1",
    "DELETE FROM links WHERE prerequisite = ?1",
    "DELETE FROM runs WHERE task = ?1",
    "DELETE FROM events WHERE task = ?1",
];

impl Sqlite {
    pub(super) fn delete_rows(&self, what: Deletion) -> Result<()> {
        match what {
            Deletion::Task(id) => {
                self.unindex(id)?;
                TASK.iter().try_for_each(|sql| self.execute(sql, [id.0]))
            }
            Deletion::Run(id) => self.execute("DELETE FROM runs WHERE id = ?", [id.0]),
            Deletion::Link { task, prerequisite } => self
                .execute("DELETE FROM links WHERE task = ? AND prerequisite = ?", [task.0, prerequisite.0]),
            Deletion::Event(seq) => self.execute("DELETE FROM events WHERE seq = ?", [seq]),
        }
    }
}
