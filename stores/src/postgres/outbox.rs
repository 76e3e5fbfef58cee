//! All that a transaction has yet to send, in order. It goes ahead of the next read, or with the commit.

use super::changes::{Changes, DROP_EMPTY_QUEUES, UNCOUNT_TASKS};
use super::columns::query;
use super::connection::Step;

#[derive(Default)]
pub(super) struct Outbox {
    earlier: Vec<(Changes, Barrier)>,
    pub latest: Changes,
}

/// Something that no write may be moved across.
#[derive(Clone, Copy)]
pub(super) enum Barrier {
    Savepoint,
    Release,
    RollBack,
    DeleteTask(i64),
    DeleteRun(i64),
    DeleteLink(i64, i64),
}

/// The highest ids are noted among the counters as their rows go.
const DELETE_TASK: &str = "WITH
    task AS (DELETE FROM tasks WHERE id = $1 RETURNING id),
    spec AS (DELETE FROM specs WHERE task = $1),
    back AS (DELETE FROM links WHERE task = $1),
    forward AS (DELETE FROM links WHERE prerequisite = $1),
    told AS (DELETE FROM events WHERE task = $1),
    run AS (DELETE FROM runs WHERE task = $1 RETURNING *),
    unseated AS (
        INSERT INTO seats SELECT -count(*), host, actor FROM run WHERE seated = 1 GROUP BY host, actor
        ON CONFLICT (host, actor) DO UPDATE SET runs = seats.runs + excluded.runs),
    highest (key, id) AS (VALUES ('task'::bytea, (SELECT id FROM task)), ('run', (SELECT max(id) FROM run)))
    INSERT INTO records SELECT NULL, false, 'counter', key, '', NULL, '', NULL, id FROM highest WHERE id IS NOT NULL
    ON CONFLICT (shelf, prefix, digest) DO UPDATE SET doc = greatest(records.doc::bigint, excluded.doc::bigint)";

impl Outbox {
    pub fn push(&mut self, barrier: Barrier) {
        self.earlier.push((std::mem::take(&mut self.latest), barrier));
    }

    /// Whether it holds as much as should be sent at once.
    pub fn is_full(&self) -> bool {
        let bytes = self.earlier.iter().map(|(changes, _)| changes.bytes).sum::<usize>() + self.latest.bytes;
        bytes > 2 << 20 || self.earlier.len() >= 64
    }

    /// Whether the server's work is out of proportion to what is sent: a task may have millions of events.
    pub fn may_be_slow(&self) -> bool {
        self.earlier.iter().any(|(_, barrier)| matches!(barrier, Barrier::DeleteTask(_)))
    }

    pub fn steps(&self) -> Vec<Step<'_>> {
        let mut steps = Vec::new();
        for (changes, barrier) in &self.earlier {
            steps.extend(changes.steps());
            match *barrier {
                Barrier::Savepoint => steps.push(Step::Script("SAVEPOINT part".into())),
                Barrier::Release => steps.push(Step::Script("RELEASE part".into())),
                Barrier::RollBack => steps.push(Step::Script("ROLLBACK TO part; RELEASE part".into())),
                Barrier::DeleteRun(id) => steps.push(query!("DELETE FROM runs WHERE id = $1", id)),
                Barrier::DeleteLink(task, prerequisite) => steps.push(query!(
                    "DELETE FROM links WHERE task = $1 AND prerequisite = $2",
                    task,
                    prerequisite
                )),
                Barrier::DeleteTask(id) => {
                    steps.extend([
                        query!(UNCOUNT_TASKS, vec![id]),
                        query!(DELETE_TASK, id),
                        query!(DROP_EMPTY_QUEUES),
                    ]);
                }
            }
        }
        steps.extend(self.latest.steps());
        steps
    }
}
