//! What SQLite's errors mean to a user.

use board::store::damaged;
use board::{Code, Error, Result};
use rusqlite::ErrorCode;

pub(crate) fn busy() -> Error {
    Code::BoardBusy.error(
        "the board is busy: another process has been writing to it for a long time, or was stopped while it wrote; try again",
    )
}

pub(crate) fn get<T: rusqlite::types::FromSql>(row: &rusqlite::Row<'_>, column: usize) -> Result<T> {
    row.get(column).map_err(failure)
}

pub(crate) fn failure(error: rusqlite::Error) -> Error {
    let Some(cause) = error.sqlite_error() else { return damaged(error) };
    // Growing the log's shared index is the one write that does not report a full disk as such.
    let no_room = cause.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_SHMSIZE;
    if no_room || cause.code == ErrorCode::DiskFull {
        Error::io("write to the board", std::io::ErrorKind::StorageFull)
    } else if matches!(cause.code, ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) {
        busy()
    } else if matches!(cause.code, ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) {
        damaged(error)
    } else {
        Code::BoardUnavailable.error(format!("the board is unavailable: {error}"))
    }
}
