//! Copies of a board in files of their own.

use std::path::Path;

use board::store::{damaged, format};
use board::{Code, Error, Result};
use rusqlite::{Connection, OpenFlags};

use super::connection::{APPLICATION_ID, MOVED};
use super::errors::failure;
use super::{Role, Sqlite, foreign_file};

/// Those that hold the board. The others can be made again from them.
const TABLES: [&str; 7] = ["tasks", "specs", "links", "census", "runs", "events", "records"];

impl Sqlite {
    /// Opens a file that no other process knows of, and that is thrown away unless all goes well. So it
    /// needs no journal, and its maker syncs it.
    pub(crate) fn draft(path: &Path) -> Result<Self> {
        let connection =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(failure)?;
        let store = Self::ungated(connection, true);
        store.prepare(Role::Client, format::CURRENT)?;
        store.batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        // A copy of a board that has moved is of the board as it was.
        store.set_move_marker(None).map(|()| store)
    }

    /// Writes one state of the board into the empty file `to`. Writers go on meanwhile.
    pub fn copy_into(&self, to: &Path) -> Result<()> {
        vacuum_into(&self.connection, to)
    }

    /// Copies the board in `file` into the empty file `to`, if it is a board and is sound.
    pub(crate) fn copy_checked(file: &Path, to: &Path) -> Result<()> {
        foreign_file::read(file, |connection| {
            let number = |pragma| {
                connection.pragma_query_value(None, pragma, |row| row.get::<_, i64>(0)).map_err(failure)
            };
            if number("application_id")? != APPLICATION_ID || number("user_version")? & !(MOVED as i64) == 0 {
                return Code::InvalidInput
                    .fail("this is a SQLite database, but not a backup of a drover board");
            }
            for table in TABLES {
                let check = format!("PRAGMA integrity_check({table})");
                let verdict: String = connection.query_row(&check, [], |row| row.get(0)).map_err(failure)?;
                if verdict != "ok" {
                    return Err(damaged(verdict.lines().take(2).collect::<Vec<_>>().join(" ")));
                }
            }
            std::fs::File::create(to)
                .map_err(|error| Error::io(format_args!("write {}", to.display()), error))?;
            vacuum_into(connection, to)
        })
    }

    pub(super) fn delete_all(&self) -> Result<()> {
        TABLES.iter().try_for_each(|table| self.execute(&format!("DELETE FROM {table}"), []))?;
        self.batch("INSERT INTO trigrams (trigrams) VALUES ('delete-all'); UPDATE searchable SET last = 0")
    }
}

fn vacuum_into(connection: &Connection, to: &Path) -> Result<()> {
    connection
        .execute("VACUUM INTO CAST(? AS TEXT)", [to.as_os_str().as_encoded_bytes()])
        .map(drop)
        .map_err(failure)
}
