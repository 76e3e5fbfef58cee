//! `drover locks`

use board::{Result, Time};

use crate::output::{cell, maybe};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Locks {}

impl Locks {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.collect_exits()?;
        let locks = session.read(|tx| {
            tx.locks()?
                .into_iter()
                .map(|lock| Ok((tx.run(lock.run)?.lease_end(), lock)))
                .collect::<Result<Vec<_>>>()
        })?;
        if session.out.json {
            let entry = |(lease_end, lock): &(Option<Time>, board::Lock)| {
                let root =
                    if let board::File::InRepository { root, .. } = &lock.file { Some(root) } else { None };
                serde_json::json!({
                    "path": lock.file.to_string(),
                    "repository": root,
                    "task": lock.task,
                    "run": lock.run,
                    "actor": lock.actor,
                    "acquired_at": lock.acquired_at,
                    "lease_expires_at": lease_end,
                })
            };
            return session.out.value(&locks.iter().map(entry).collect::<Vec<_>>());
        }
        if locks.is_empty() {
            session.out.note("no file is locked");
            return Ok(());
        }
        let now = Time::now();
        let rows = locks.iter().map(|(lease_end, lock)| {
            let (held, left) =
                (now.since(lock.acquired_at).coarse(), lease_end.map(|end| end.since(now).coarse()));
            vec![cell(lock.task), cell(&lock.actor), cell(held), maybe(left), cell(lock.file.key())]
        });
        session.out.table(&["TASK", "HOLDER", "HELD", "LEASE", "FILE"], rows)
    }
}
