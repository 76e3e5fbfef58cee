//! A home whose SQLite board has gone. An empty one in its place would give out the old ids again, so
//! new tasks would get old logs and workspaces, and the next backup would replace a good one.

use std::fs;

use board::store::sqlite::{Role, Sqlite};
use board::{Code, Result};
use logs::Lasting;

use super::cannot;
use crate::{Home, scribe};

/// Marks a board that was made to take a copy, until it has.
const UNFILLED: &str = "unfilled";

impl Home {
    pub(crate) fn refuse_lost_board(&self) -> Result<()> {
        if !self.state(UNFILLED).exists() && (self.has_own_board() || !self.has_had_a_board()) {
            return Ok(());
        }
        Code::BoardDamaged.fail(format!(
            "{} is missing or empty, though this home has the logs of a board; `drover restore FILE` puts a backup \
             there, and `drover restore --empty` begins again with no tasks",
            self.database().display()
        ))
    }

    fn has_had_a_board(&self) -> bool {
        scribe::position(self) > 0 || self.run_logs().read_dir().is_ok_and(|mut logs| logs.next().is_some())
    }

    /// Opens the board that is to take a copy. If the home had lost its own, it stays lost until `board_is_filled`.
    pub(super) fn board_to_fill(&self) -> Result<Sqlite> {
        if self.refuse_lost_board().is_err() {
            let mark = self.state(UNFILLED);
            logs::replace_private(&mark, &mark.with_extension("draft"), b"", Lasting::PowerLoss)
                .map_err(cannot("write", &mark))?;
        }
        Sqlite::open(&self.database(), Role::Client)
    }

    pub(super) fn board_is_filled(&self) -> Result<()> {
        let mark = self.state(UNFILLED);
        if mark.exists() { fs::remove_file(&mark).map_err(cannot("remove", &mark)) } else { Ok(()) }
    }
}
