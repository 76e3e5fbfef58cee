//! `drover locks`

use ops::board::{Result, Time};
use ops::operations;

use crate::print::output::{cell, maybe};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Locks {}

impl Locks {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let locks = session.perform(operations::ListLocks {})?;
        if session.out.json {
            return session.out.value(&locks);
        }
        if locks.is_empty() {
            session.out.note("no file is locked");
            return Ok(());
        }
        let now = Time::now();
        let rows = locks.iter().map(|lock| {
            let (held, left) = (
                now.since(lock.acquired_at).coarse(),
                lock.lease_expires_at.map(|end| end.since(now).coarse()),
            );
            vec![cell(lock.task), cell(&lock.actor), cell(held), maybe(left), cell(lock.file.key())]
        });
        session.out.table(&["TASK", "HOLDER", "HELD", "LEASE", "FILE"], rows)
    }
}
