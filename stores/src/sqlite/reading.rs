//! Opening a board only to look at it.

use std::path::Path;

use board::store::format;
use board::{Error, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::errors::failure;
use super::{Role, Sqlite};

impl Sqlite {
    /// `None` if the board has yet to be made.
    pub(crate) fn open_to_read(path: &Path) -> Result<Option<Self>> {
        if !path.try_exists().map_err(|error| Error::io("look for the board", error))? {
            return Ok(None);
        }
        // A read-only connection would leave a log and its index behind. This one removes a log that it
        // made itself, and leaves alone one that it found.
        let has_log = path.with_extension("db-wal").exists();
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags).map_err(failure)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log).map_err(failure)?;
        connection.busy_timeout(Role::Client.max_wait()).map_err(failure)?;
        connection.execute_batch("PRAGMA query_only = ON").map_err(failure)?;
        let store = Self::ungated(connection, false);
        store.execute("BEGIN", [])?;
        let version = store.refuse_foreign_database().and_then(|()| store.version());
        store.finish();
        Ok((version? >= format::OLDEST_USABLE).then_some(store))
    }
}
