//! Moving a home's own board to PostgreSQL, and taking that back.

use std::path::PathBuf;
use std::time::Duration;

use board::store::Store;
use board::store::moving::{Move, Moved, Origin, Stage};
use board::store::postgres::{Address, Patience, Postgres};
use board::store::sqlite::{Forwarding, Role, Sqlite};
use board::{Artifact, Board, Code, HostLease, LogEnd, Result, Run, Time};
use profiles::Config;

use crate::{Home, log_ends, offline, presence, surroundings};

/// Nobody else should want the target, so it can be held through a slow read of the source.
pub(crate) const PATIENCE: Patience = Patience {
    connect: Duration::ZERO,
    reconnect: Duration::from_secs(30),
    lock: Duration::from_secs(120),
    idle: Duration::from_secs(100),
};

struct Leaving<'a> {
    home: &'a Home,
    progress: &'a dyn Fn(Stage, u64),
}

impl Origin for Leaving<'_> {
    fn require_rest(&self) -> Result<()> {
        self.home.require_no_daemon()
    }

    fn log_end(&self, run: &Run) -> Option<LogEnd> {
        log_ends::read(self.home, run.id)
    }

    fn artifact(&self, run: &Run, artifact: &Artifact) -> Result<Option<Vec<u8>>> {
        self.home.read_artifact(run.id, artifact)
    }

    fn progress(&self, stage: Stage, rows: u64) {
        (self.progress)(stage, rows);
    }
}

impl Home {
    /// Moves the home's SQLite board to the empty one at `address`.
    pub fn move_board(
        &self,
        config: &Config,
        address: Address,
        progress: &dyn Fn(Stage, u64),
    ) -> Result<Moved> {
        let source = self.own_board()?;
        if source.forwarding()?.is_none() {
            self.require_no_daemon()?;
            // Workers that have finished since the daemon stopped still have their seats.
            let store = Box::new(Sqlite::open(&self.database(), Role::Client)?);
            let mut board = Board::new(store, surroundings::real(self, config.secrets()), config.fleet());
            offline::collect_exits(self, &mut board)?;
        }
        let to = address.to_string();
        let target = Postgres::open(address, PATIENCE)?;
        let origin = Leaving { home: self, progress };
        Move {
            source: &source,
            target: &target,
            to: &to,
            host: self.host_id()?,
            name: crate::host(config).name,
            lease: HostLease(config.settings.host_lease),
            fleet: config.fleet(),
            origin: &origin,
            now: Time::now(),
        }
        .run()
    }

    /// Puts the SQLite board back in use, as it was when it moved. Returns where it had gone, and the folder with
    /// the logs and workspaces that came later, whose ids it will give out again.
    pub fn undo_move(&self, config: &Config) -> Result<(Forwarding, Option<PathBuf>)> {
        let source = self.own_board()?;
        source.begin_write(None)?;
        let mark = source.forwarding()?.ok_or_else(|| {
            Code::WrongState.error(format!(
                "{} has not been moved, so there is nothing to undo",
                self.database().display()
            ))
        })?;
        self.require_no_daemon()?;
        let mut board =
            Board::new(Box::new(self.own_board()?), surroundings::real(self, Vec::new()), config.fleet());
        let revive = || source.forward(None).and_then(|()| source.commit());
        self.go_back_to(&mut board, &self.own_board()?, revive).map(|aside| (mark, aside))
    }

    /// Whether the SQLite file is only the backup of a board that has moved.
    pub(crate) fn own_board_has_moved(&self) -> bool {
        self.own_board()
            .and_then(|file| file.forwarding())
            .is_ok_and(|mark| mark.is_some_and(|mark| mark.arrived))
    }

    fn own_board(&self) -> Result<Sqlite> {
        if !self.database().exists() {
            return Code::WrongState.fail(format!(
                "{} has no SQLite board to move; a new board needs only `board` in drover.toml",
                self.path().display()
            ));
        }
        self.refuse_lost_board()?;
        self.refuse_older_daemon()?;
        Sqlite::open_even_if_moved(&self.database())
    }

    fn require_no_daemon(&self) -> Result<()> {
        presence::look(self)?.pid.map_or(Ok(()), |pid| {
            Code::DaemonRunning.fail(format!(
                "a daemon runs in this home, as pid {pid}; `drover stop --drain` stops it once its workers have finished"
            ))
        })
    }
}
