//! Noticing that the board's files were deleted or replaced under a connection.
//!
//! SQLite goes on with the files that it has open. Nobody else would see what it wrote, and the next
//! process would make a new log and give out the same ids again.

use std::path::Path;

use board::{Code, Result};
use rusqlite::config::DbConfig;

use super::Sqlite;
use super::file_ids::{FileIds, paths};

impl Sqlite {
    /// Refuses to go on with files that are no longer the board's.
    pub(super) fn require_in_place(&self) -> Result<()> {
        let Some((database, opened)) = &self.files else { return Ok(()) };
        let now = FileIds::of(database);
        let Some(nth) = opened.get().first_change(now) else {
            // The log is made by the first transaction.
            opened.set(now);
            return Ok(());
        };
        Code::BoardReplaced.fail(format!(
            "{} was {} while this process had the board open",
            paths(database)[nth].display(),
            if now.0[nth].is_some() { "replaced" } else { "deleted" }
        ))
    }

    /// The log's writes go into the database that they belong to. If that has lost its name, or another process
    /// has begun a log for it, only a copy can keep them. A log must not be left for another database to find.
    pub(super) fn save_what_is_open(&self, to: &Path) -> Result<bool> {
        let Some((database, opened)) = &self.files else { return Ok(false) };
        let (opened, now) = (opened.get(), FileIds::of(database));
        let (same_database, rival) = (opened.0[0] == now.0[0], opened.has_foreign_log(now));
        let checkpoint = || self.one::<bool>("PRAGMA wal_checkpoint(TRUNCATE)", []).map(|busy| !busy);
        self.enter(None)?;
        let save = || {
            if same_database && !rival && checkpoint().unwrap_or(false) {
                return Ok(false);
            }
            self.copy_into(to)?;
            if !same_database {
                // It may only have been renamed.
                let _ = checkpoint();
                let ours = (1..3).filter(|&nth| opened.0[nth] == now.0[nth]);
                ours.for_each(|nth| drop(std::fs::remove_file(&paths(database)[nth])));
            }
            Ok(true)
        };
        let saved = save();
        self.finish();
        saved
    }
}

impl Drop for Sqlite {
    /// Closing copies the log into the database and deletes it by name, which may by now be another log's.
    fn drop(&mut self) {
        if self.require_in_place().is_err() {
            let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
    }
}
