//! Whether the board can be reached, and every row of it read.

use std::time::Duration;

use board::{Code, Result};
use home::Home;
use profiles::Config;
use stores::inspection::Inspection;
use stores::postgres::Timeouts;

use super::report::FindingCode::{BoardDamaged, BoardMoved, BoardTooNew, BoardUnavailable};
use super::report::Outcome;

/// An outage is something to report, not to sit out.
const TIMEOUTS: Timeouts = Timeouts {
    connect: Duration::ZERO,
    reconnect: Duration::ZERO,
    lock: Duration::from_secs(10),
    idle: Duration::from_secs(10),
};

pub fn open(home: &Home, config: &Config) -> Result<Option<Inspection>> {
    match home.shared_address(config)? {
        Some(address) => Inspection::of_postgres(address, TIMEOUTS, &home.opener()),
        None => {
            home.refuse_lost_board()?;
            home.refuse_older_daemon()?;
            Inspection::of_sqlite(&home.database())
        }
    }
}

pub fn check(opened: &Result<Option<Inspection>>) -> Outcome {
    // Suspended in so long a transaction, this would keep SQLite's log growing.
    let _awake = sys::defer_suspend();
    let error = match opened {
        Ok(None) => {
            return Outcome::Skipped("not set up yet; the first command that uses it does that".into());
        }
        Ok(Some(board)) => match board.read_everything() {
            Ok(tally) => return Outcome::Fine(format!("{board} is intact, with {tally}")),
            Err(error) => error,
        },
        Err(error) => error.clone(),
    };
    let restore =
        "`drover stop --kill`, then `drover restore FILE` with a backup; it keeps the damaged files";
    let (code, fix) = match error.code {
        Code::BoardDamaged => (BoardDamaged, restore),
        Code::BoardTooNew => (BoardTooNew, "install the release that wrote it, or a later one"),
        Code::BoardMoved => (BoardMoved, "name the new board in drover.toml, or `drover move --undo`"),
        Code::InvalidSettings => (BoardUnavailable, "mend the settings that say where the board is"),
        _ => (BoardUnavailable, "check that the database is there, and that this user may use it"),
    };
    code.failure(error.message, fix).into()
}
