//! Asking the server who has the writers' lock.

use board::Result;
use board::store::LockSession;

use super::columns::{get, query};
use super::session::ExpectedWait;
use super::transaction::Client;

/// The two halves are those of the lock's key. A session that is busy has the lock for good reason, at first.
/// The times of another role's session are hidden, and then only a second look can tell.
const HOLDER: &str =
    "SELECT l.pid, coalesce(a.application_name, ''), host(a.client_addr), a.state IS NOT NULL
    FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_stat_activity a USING (pid)
    WHERE l.locktype = 'advisory' AND l.granted AND l.objsubid = 1
    AND (l.classid::bigint << 32) + l.objid::bigint = 110442659079538
    AND l.database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
    AND (a.state IS NULL OR a.xact_start < clock_timestamp() - interval '5 seconds'
        OR (a.state <> 'active' AND a.state_change < clock_timestamp() - interval '1 second'))";

impl Client {
    pub fn lock_holder(&mut self) -> Result<Option<LockSession>> {
        let Some((first, surely)) = self.look_for_holder()? else { return Ok(None) };
        for _ in 0..if surely { 0 } else { 10 } {
            std::thread::sleep(std::time::Duration::from_millis(20));
            if self.look_for_holder()?.is_none_or(|(now, _)| now.backend != first.backend) {
                return Ok(None);
            }
        }
        Ok(Some(first))
    }

    fn look_for_holder(&mut self) -> Result<Option<(LockSession, bool)>> {
        let answers = self.ask(ExpectedWait::Quick, vec![query!(HOLDER)])?;
        let read = |row| {
            Ok((
                LockSession { backend: get(row, 0)?, application: get(row, 1)?, address: get(row, 2)? },
                get(row, 3)?,
            ))
        };
        answers[0].first().map(read).transpose()
    }
}
