//! Moving a home's own board to PostgreSQL, and taking that back.

use std::path::PathBuf;

use board::store::Store;
use board::{Artifact, Code, HostLease, LogEnd, Result, Run, Time};
use home::{Home, log_ends, offline};
use profiles::Config;
use stores::moving::{Move, Moved, Origin, Stage};
use stores::postgres::{Address, Postgres};
use stores::sqlite::{MoveMarker, Role, Sqlite};

use super::access::COPY_TIMEOUTS;
use super::set_aside::go_back_to;

struct SourceHome<'a> {
    home: &'a Home,
    progress: &'a dyn Fn(Stage, u64),
}

impl Origin for SourceHome<'_> {
    fn require_unused(&self) -> Result<()> {
        require_no_daemon(self.home)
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

/// Moves the home's SQLite board to the empty one at `address`.
pub fn move_board(
    home: &Home,
    config: &Config,
    address: Address,
    progress: &dyn Fn(Stage, u64),
) -> Result<Moved> {
    let source = home.own_board()?;
    if source.move_marker()?.is_none() {
        require_no_daemon(home)?;
        // Workers that have finished since the daemon stopped still have their seats.
        let store = Sqlite::open(&home.database(), Role::Client)?;
        let mut board = home.board_on(store, config, config.secrets());
        offline::collect_exits(home, &mut board)?;
    }
    let to = address.to_string();
    let target = Postgres::open(address, COPY_TIMEOUTS)?;
    let origin = SourceHome { home, progress };
    Move {
        source: &source,
        target: &target,
        to: &to,
        host: home.host_id()?,
        name: home::host(config).name,
        lease: HostLease(config.settings.host_lease),
        fleet: config.fleet(),
        origin: &origin,
        now: Time::now(),
    }
    .run()
}

/// Puts the SQLite board back in use, as it was when it moved. Returns where it had gone, and the folder with
/// the logs and workspaces that came later, whose ids it will give out again.
pub fn undo_move(home: &Home, config: &Config) -> Result<(MoveMarker, Option<PathBuf>)> {
    let source = home.own_board()?;
    source.begin_write(None)?;
    let mark = source.move_marker()?.ok_or_else(|| {
        Code::WrongState
            .error(format!("{} has not been moved, so there is nothing to undo", home.database().display()))
    })?;
    require_no_daemon(home)?;
    let mut board = home.board_on(home.own_board()?, config, Vec::new());
    let reactivate = || source.set_move_marker(None).and_then(|()| source.commit());
    go_back_to(home, &mut board, &home.own_board()?, reactivate).map(|aside| (mark, aside))
}

fn require_no_daemon(home: &Home) -> Result<()> {
    home::find_daemon(home)?.pid.map_or(Ok(()), |pid| {
        Code::DaemonRunning.fail(format!(
            "a daemon runs in this home, as pid {pid}; `drover stop --drain` stops it once its workers have finished"
        ))
    })
}
