//! The mark on a board that has moved. It is part of the format's number, which every transaction reads,
//! so it stops a process that has had the file open since before, and an older release too.

use board::{Code, Error, Result, Time};
use rusqlite::params;

use super::Sqlite;
use super::connection::MOVED;
use super::errors::{failure, get};

/// Where a board went.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MoveMarker {
    /// Its URL, without the password.
    pub to: String,
    pub at: Time,
    /// It is known to have arrived.
    pub arrived: bool,
}

impl MoveMarker {
    /// What any use of the old file meets.
    pub fn refusal(&self) -> Error {
        let Self { to, at, arrived } = self;
        Code::BoardMoved.error(if *arrived {
            format!(
                "this board was moved to {to} at {at}: name that as `board` in drover.toml. `drover move --undo` goes \
                 back to this file, without anything that has happened since"
            )
        } else {
            format!(
                "a move of this board to {to} began at {at}, and has not finished: the same `drover move` finishes \
                 it, and `drover move --undo` goes back to this file"
            )
        })
    }
}

impl Sqlite {
    pub fn move_marker(&self) -> Result<Option<MoveMarker>> {
        if self.one::<usize>("PRAGMA user_version", [])? & MOVED == 0 {
            return Ok(None);
        }
        let read = |row: &rusqlite::Row<'_>| {
            Ok(MoveMarker { to: get(row, 0)?, at: Time(get(row, 1)?), arrived: get(row, 2)? })
        };
        Ok(self.all("SELECT url, at, arrived FROM forwarding", [], read)?.pop())
    }

    /// Sets the mark, or with `None` clears it, in the write transaction that is open.
    pub fn set_move_marker(&self, mark: Option<&MoveMarker>) -> Result<()> {
        let version = self.version()?;
        self.batch("DROP TABLE IF EXISTS forwarding")?;
        if let Some(MoveMarker { to, at, arrived }) = mark {
            self.batch("CREATE TABLE forwarding (url TEXT, at INTEGER, arrived INTEGER) STRICT")?;
            self.execute("INSERT INTO forwarding VALUES (?, ?, ?)", params![to, at.0, arrived])?;
        }
        self.connection
            .pragma_update(None, "user_version", version + mark.map_or(0, |_| MOVED))
            .map_err(failure)
    }
}
