//! A home whose SQLite board has gone. An empty one in its place would give out the old ids again, so
//! new tasks would get old logs and workspaces, and the next backup would replace a good one.

use std::{fs, io};

use board::{Code, Result};
use stores::inspection::Inspection;
use stores::sqlite::{Role, Sqlite};
use sys::Durability;

use crate::{Home, cannot, worker_logs};

/// Marks a board that was made to take a copy, until it has.
const UNFILLED: &str = "unfilled";

impl Home {
    pub fn refuse_lost_board(&self) -> Result<()> {
        self.await_rescue()?;
        if self.state(UNFILLED).exists() {
            // The copy may have been committed by a process that then died, or the real board put back by hand.
            if Inspection::of_sqlite(&self.database())?.map_or(Ok(false), |board| board.has_history())? {
                return self.board_is_filled();
            }
        } else if !self.has_logs_and_no_board() {
            return Ok(());
        }
        Code::BoardDamaged.fail(format!(
            "{} is missing or empty, though this home has the logs of a board; `drover restore FILE` puts a backup \
             there, `drover import FILE` an export, and `drover restore --empty` begins again with no tasks",
            self.database().display()
        ))
    }

    fn has_logs_and_no_board(&self) -> bool {
        if self.has_own_board() {
            return false;
        }
        let has_logs = worker_logs::position(self) > 0
            || self.run_logs().read_dir().is_ok_and(|mut logs| logs.next().is_some());
        // Another process may have made both since the first look.
        has_logs && !self.has_own_board()
    }

    /// Opens the board that is to take a copy. If the home had lost its own, it stays lost until `board_is_filled`.
    pub fn board_to_fill(&self) -> Result<Sqlite> {
        if self.refuse_lost_board().is_err() {
            let mark = self.state(UNFILLED);
            sys::replace_private(&mark, &mark.with_extension("draft"), b"", Durability::PowerLoss)
                .map_err(cannot("write", &mark))?;
        }
        Sqlite::open(&self.database(), Role::Client)
    }

    pub fn board_is_filled(&self) -> Result<()> {
        let mark = self.state(UNFILLED);
        match fs::remove_file(&mark) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot("remove", &mark)(error)),
            Ok(()) | Err(_) => Ok(()),
        }
    }
}
