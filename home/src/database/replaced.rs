//! What a daemon does when its SQLite board is deleted, replaced or overwritten under it.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use board::{Board, Code, Error, Result, Time};
use stores::sqlite::FileIds;

use crate::{Home, find_daemon};

/// The daemon looks at least every 1.25 seconds, and then has the board to copy.
const RESCUE_TIMEOUT: Duration = Duration::from_secs(10);

impl Home {
    /// Lets a daemon save the board first, if its files have gone. Opening it now would begin a rival log.
    pub(crate) fn await_rescue(&self) -> Result<()> {
        let deadline = Instant::now() + RESCUE_TIMEOUT;
        loop {
            let Ok(daemon) = find_daemon(self) else { return Ok(()) };
            let (Some(pid), Some(files)) = (daemon.pid, daemon.board_files) else { return Ok(()) };
            if files.has_same_files_as(FileIds::of(&self.database())) {
                return Ok(());
            }
            if Instant::now() >= deadline {
                return Code::BoardReplaced.fail(format!(
                    "{} or its log was deleted or replaced, and the daemon (pid {pid}) has yet to save the one that \
                     it has open; see `drover logs --daemon`",
                    self.database().display()
                ));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Saves what only `board` can still read. Returns the error to exit with, or fails with the
    /// reason why nothing is saved yet.
    pub fn rescue(&self, board: &Board, cause: &Error) -> Result<Error> {
        let unsaved = |error: Error| error.within(format_args!("{cause}, and the board cannot be saved yet"));
        let draft = tempfile::Builder::new().prefix(".drover-draft-").tempfile_in(self.path());
        let draft = draft.map_err(|error| unsaved(Error::io("make a file", error)))?.into_temp_path();
        if !board.rescue(&draft).map_err(unsaved)? {
            return Ok(cause.code.error(format!("{cause}; nothing is lost, and `drover start` goes on")));
        }
        let keep = || {
            let copy = self.place_in_replaced("rescued.db")?;
            File::open(&draft)?.sync_all()?;
            fs::rename(&draft, &copy).map(|()| copy)
        };
        let copy = keep().map_err(|error| unsaved(Error::io("keep the copy", error)))?;
        let copy = board::text::command_line(&[copy.display().to_string()]);
        Ok(cause.code.error(format!("{cause}; the board is saved, and `drover restore {copy}` puts it back")))
    }

    /// The log is the old database's, and would damage what is there now.
    pub fn set_log_aside(&self) -> Error {
        let moved = self.place_in_replaced("board.db-wal").and_then(|place| {
            fs::rename(self.path().join("board.db-wal"), &place)?;
            fs::remove_file(self.path().join("board.db-shm")).map(|()| place)
        });
        let log = match moved {
            Ok(place) => format!("the old board's log is now {}", place.display()),
            Err(error) => format!("the old board's log could not be moved aside ({error})"),
        };
        Code::BoardReplaced.error(format!(
            "{} was overwritten while this process had the board open; {log}. Check the board with `drover doctor`",
            self.database().display()
        ))
    }

    fn place_in_replaced(&self, name: &str) -> io::Result<PathBuf> {
        let folder = self.path().join("replaced");
        let place = folder.join(format!("{}-{name}", Time::now().to_string().replace(':', "")));
        sys::create_private_dir(&folder).map(|()| place)
    }
}
