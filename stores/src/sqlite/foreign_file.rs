//! Reading a SQLite database that is not this home's board, and leaving no trace in its folder.
//!
//! Even a read-only connection makes `-wal` and `-shm` files, and writes to the latter. So how the
//! database is opened depends on which of those are there.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use board::{Code, Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::errors::failure;

const TRIES: usize = 5;
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs `look` on the database in `file`, perhaps more than once. For one state of it, `look` must use one
/// transaction or one statement.
pub(crate) fn read<T>(file: &Path, look: impl Fn(&Connection) -> Result<T>) -> Result<T> {
    let unreadable = |error| Code::InvalidInput.error(format!("cannot read it: {error}"));
    let file = file.canonicalize().map_err(unreadable)?;
    if !file.metadata().map_err(unreadable)?.is_file() {
        return Code::InvalidInput.fail("it is not a plain file");
    }
    let beside = |suffix: &str| {
        let mut name = file.clone().into_os_string();
        name.push(suffix);
        std::fs::metadata(name)
            .ok()
            .map(|found| (found.ino(), found.len(), found.mtime(), found.mtime_nsec()))
    };
    let state = || ["", "-wal", "-journal"].map(beside);
    for _ in 0..TRIES {
        let before = state();
        let (options, locks) = match (before, beside("-shm")) {
            // It may be in use.
            ([_, Some(_), _], Some(_)) => ("readonly_shm=1", true),
            ([_, None, Some(_)], _) => ("readonly_shm=1", true),
            // It was copied with its log. The log's index is then built in memory.
            ([_, Some(_), _], None) => ("vfs=unix-none", false),
            ([_, None, None], _) => ("immutable=1", false),
        };
        let seen = open(&file, options, locks).and_then(|connection| look(&connection));
        // Without locks, only this shows that nobody wrote meanwhile.
        if (locks && seen.is_ok()) || state() == before {
            return seen;
        }
    }
    Code::BoardBusy
        .fail("it kept changing while it was read; stop the program that writes to it, and try again")
}

fn open(file: &Path, options: &str, locks: bool) -> Result<Connection> {
    let path = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let opened =
        Connection::open_with_flags(format!("file:{path}?{options}"), flags).and_then(|connection| {
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            if !locks {
                connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
            }
            connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(())).map(|()| connection)
        });
    opened.map_err(|error| match error.sqlite_error().map(|failure| failure.code) {
        Some(ErrorCode::NotADatabase) => Code::InvalidInput
            .error("this is not a SQLite database; if it is an export, `drover import FILE` takes it"),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => {
            Code::InvalidInput.error(format!("cannot read it: {error}"))
        }
        _ => failure(error),
    })
}

/// `error`, for a file that is not the board, to which the board's remedies do not apply.
pub(crate) fn about_a_file(error: Error, remedy: &str) -> Error {
    let Some(damage) = &error.damage else { return error };
    Code::InvalidInput.error(format!("it is damaged ({damage}); {remedy}"))
}
