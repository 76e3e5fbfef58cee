//! What a daemon does when its SQLite board is deleted, replaced or overwritten under it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use board::store::sqlite::Identity;
use board::{Board, Code, Error, Result, Time};

use crate::{Home, presence};

/// The daemon looks at least every 1.25 seconds, and then has the board to copy.
const RESCUE_PATIENCE: Duration = Duration::from_secs(10);

/// Watches for a write to the database that SQLite did not make, as by `cp`. That leaves the inode as it was.
pub(crate) struct Overwrites {
    /// Neither is ever closed, since that would drop the locks that SQLite holds on it in this process.
    database: &'static File,
    index: &'static File,
    last: Option<(Checkpoint, Outline)>,
}

/// Which log is being copied into the database, and how far that has got.
#[derive(PartialEq)]
struct Checkpoint([u8; 8], [u8; 4]);

/// A database's header and length.
#[derive(PartialEq)]
struct Outline([u8; 100], u64);

fn bytes_at<const N: usize>(file: &File, offset: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.read_at(&mut bytes, offset).ok().map(|_| bytes)
}

impl Overwrites {
    pub fn watch(home: &Home) -> Option<Self> {
        let open = |path: PathBuf| File::open(path).ok().map(|file| &*Box::leak(Box::new(file)));
        let (database, index) = (open(home.database())?, open(home.path().join("board.db-shm"))?);
        Some(Self { database, index, last: None })
    }

    /// `None` while one is under way. The offsets are those of SQLite's "WAL-mode File Format": the salt, the
    /// frames copied, and the frames attempted, which is set before the database is touched.
    fn checkpoint(&self) -> Option<Checkpoint> {
        let copied = bytes_at(self.index, 96)?;
        (bytes_at(self.index, 128)? == copied).then_some(Checkpoint(bytes_at(self.index, 32)?, copied))
    }

    /// SQLite writes to a database that has a log only in a checkpoint, and keeps the header's mark of that mode.
    pub fn happened(&mut self) -> bool {
        let before = self.checkpoint();
        let (Some(header), Ok(found)) = (bytes_at(self.database, 0), self.database.metadata()) else {
            return false;
        };
        let lost_its_mode = header[18] != 2;
        let now = before.filter(|before| self.checkpoint().as_ref() == Some(before));
        let now = now.map(|checkpoint| (checkpoint, Outline(header, found.len())));
        let changed = self.last.as_ref().zip(now.as_ref()).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1);
        self.last = now;
        lost_its_mode || changed
    }
}

impl Home {
    /// Lets a daemon save the board first, if its files have gone. Opening it now would begin a rival log.
    pub(crate) fn await_rescue(&self) -> Result<()> {
        let deadline = Instant::now() + RESCUE_PATIENCE;
        loop {
            let Ok(daemon) = presence::look(self) else { return Ok(()) };
            let (Some(pid), Some(files)) = (daemon.pid, daemon.board_files) else { return Ok(()) };
            if files.survives_in(Identity::of(&self.database())) {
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
    pub(crate) fn rescue(&self, board: &Board, cause: &Error) -> Result<Error> {
        let unsaved = |error: Error| error.within(format_args!("{cause}, and the board cannot be saved yet"));
        let mut draft = tempfile::Builder::new();
        let draft = draft.prefix(".drover-draft-").tempfile_in(self.path());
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
    pub(crate) fn disown_log(&self) -> Error {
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
        logs::create_private_dir(&folder).map(|()| place)
    }
}
