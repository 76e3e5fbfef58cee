//! A home's part in backups and exports: its files, and making sure that nothing is at work in it.

mod backup;
mod leftovers;
mod loss;
mod restore;
mod shift;

use std::cell::RefCell;
use std::io::{self, BufRead};
use std::path::PathBuf;

use board::copy::{Contents, Files};
use board::store::postgres::Postgres;
use board::{Artifact, Board, Code, Error, Result, RunId, Tx};
use profiles::Config;

use crate::{Home, moving, surroundings};

pub use restore::Restored;

/// The home's artifacts. Those that it writes are removed again, unless the board takes the runs that name them.
struct Artifacts<'a> {
    home: &'a Home,
    made: RefCell<Vec<PathBuf>>,
}

impl<'a> Artifacts<'a> {
    fn of(home: &'a Home) -> Self {
        Self { home, made: RefCell::default() }
    }

    fn keep(self) {
        self.made.take();
    }
}

impl Files for Artifacts<'_> {
    fn path(&self, run: RunId, artifact: &Artifact) -> String {
        self.home.artifact(run, artifact).to_string_lossy().into_owned()
    }

    fn read(&self, run: RunId, artifact: &Artifact) -> Result<Option<Vec<u8>>> {
        self.home.read_artifact(run, artifact)
    }

    fn write(&self, run: RunId, artifact: &Artifact, content: &[u8]) -> Result<()> {
        let copy = self.home.artifact(run, artifact);
        match self.read(run, artifact)? {
            Some(found) if found == content => return Ok(()),
            Some(_) => {}
            None => self.made.borrow_mut().push(copy.clone()),
        }
        crate::store_artifact(&copy, content)
            .map_err(|error| Error::io(format_args!("write {}", copy.display()), error))
    }
}

impl Drop for Artifacts<'_> {
    fn drop(&mut self) {
        for copy in self.made.take() {
            let _ = std::fs::remove_file(&copy);
            // These go only if they are empty.
            copy.ancestors().skip(1).take(3).for_each(|folder| drop(std::fs::remove_dir(folder)));
        }
    }
}

impl Home {
    /// Gives `write` each line of the board's export, from one state of it.
    pub fn export(
        &self,
        config: &Config,
        write: &mut dyn FnMut(&serde_json::Value) -> Result<()>,
    ) -> Result<Contents> {
        self.require_a_board(config)?;
        read_once(&mut self.patient_board(config)?, |tx| tx.export(&Artifacts::of(self), write))
    }

    /// Fills the board, which must be empty, from an export.
    pub fn import(&self, config: &Config, input: &mut dyn BufRead) -> Result<Restored> {
        let _rest = restore::Rest::take(self)?;
        let (files, aside) = (Artifacts::of(self), leftovers::Aside::new(self));
        let mut board = self.patient_board(config)?;
        let written = board.write(|tx| {
            let loaded = tx.import(&files, input)?;
            aside.take_leftovers(tx, None).map(|()| loaded)
        });
        let loaded = written.map_err(|error| aside.give_back(error))?;
        files.keep();
        let replaced = aside.keep();
        // The next command tries this again.
        let _ = self.board_is_filled();
        let unfinished = leftovers::bring_back(self, &mut board, None).err();
        Ok(Restored { loaded, finished_since: Vec::new(), replaced, unfinished })
    }

    /// A wrong `--home` must not turn a good copy into one of an empty board.
    fn require_a_board(&self, config: &Config) -> Result<()> {
        if self.shared_address(config)?.is_some() {
            return Ok(());
        }
        self.refuse_lost_board()?;
        self.refuse_older_daemon()?;
        if self.has_own_board() {
            return Ok(());
        }
        Code::WrongState.fail(format!("{} has no board to copy; check --home", self.path().display()))
    }

    /// The board, for one long transaction that waits on a file or a pipe.
    fn patient_board(&self, config: &Config) -> Result<Board> {
        let surroundings = surroundings::real(self, Vec::new());
        let Some(address) = self.shared_address(config)? else {
            return Ok(Board::new(Box::new(self.board_to_fill()?), surroundings, config.fleet()));
        };
        let store = Postgres::open_as(address, moving::PATIENCE, &self.opener())?;
        Ok(Board::new(Box::new(store), surroundings, config.fleet()).at(self.host_id()?))
    }
}

/// As `Board::read`, for a reader that hands on what it reads, and so cannot begin again.
fn read_once<T>(board: &mut Board, look: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
    let mut look = Some(look);
    board.read(|tx| match look.take() {
        Some(look) => look(tx),
        None => Code::BoardUnavailable
            .fail("the connection to the board broke while it was being copied; try again"),
    })
}

fn cannot(doing: &str, path: &std::path::Path) -> impl Fn(io::Error) -> Error + use<> {
    let doing = format!("{doing} {}", path.display());
    move |error| Error::io(&doing, error)
}
