//! Getting at the board for a copy, and making sure that nothing is at work in its home.

use std::path::Path;
use std::time::Duration;

use board::{Board, Code, Result, Tx, text};
use home::{DaemonLock, Home};
use keeper::record::{Record, keeper_is_alive};
use profiles::Config;
use stores::postgres::{Postgres, Timeouts};

/// Nobody else should want the target, so it can be held through a slow read of the source.
pub const COPY_TIMEOUTS: Timeouts = Timeouts {
    connect: Duration::ZERO,
    reconnect: Duration::from_secs(30),
    lock: Duration::from_secs(120),
    idle: Duration::from_secs(100),
};

/// As `Board::read`, for a reader that hands on what it reads, and so cannot begin again.
pub fn read_once<T>(board: &mut Board, look: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
    let mut look = Some(look);
    board.read(|tx| match look.take() {
        Some(look) => look(tx),
        None => Code::BoardUnavailable
            .fail("the connection to the board broke while it was being copied; try again"),
    })
}

/// The board, for one long transaction that waits on a file or a pipe.
pub fn open_for_copy(home: &Home, config: &Config) -> Result<Board> {
    let Some(address) = home.shared_address(config)? else {
        return Ok(home.board_on(home.board_to_fill()?, config, Vec::new()));
    };
    let store = Postgres::open_as(address, COPY_TIMEOUTS, &home.opener())?;
    Ok(home.board_on(store, config, Vec::new()).at(home.host_id()?))
}

/// A wrong `--home` must not turn a good copy into one of an empty board.
pub fn require_a_board(home: &Home, config: &Config) -> Result<()> {
    if home.shared_address(config)?.is_some() {
        return Ok(());
    }
    home.refuse_lost_board()?;
    home.refuse_older_daemon()?;
    if home.has_own_board() {
        return Ok(());
    }
    Code::WrongState.fail(format!("{} has no board to copy; check --home", home.path().display()))
}

/// While this lasts, no daemon runs in the home and no worker does.
pub struct IdleHome(DaemonLock);

impl IdleHome {
    pub fn take(home: &Home) -> Result<Self> {
        let idle = Self(DaemonLock::take(home)?);
        let mut runs: Vec<_> = home.keepers().records().filter_map(|record| run_at_work(&record)).collect();
        runs.sort();
        if runs.is_empty() {
            return Ok(idle);
        }
        Code::RunLive.fail(format!(
            "run {} still has a worker in this home; `drover stop --drain` waits for the workers, and `drover stop \
             --kill` stops them",
            text::list(&runs, 10)
        ))
    }
}

impl Drop for IdleHome {
    fn drop(&mut self) {
        self.0.stopped();
    }
}

/// The run whose processes a keeper's record names, while any of them lives. The board is not asked, since it may be damaged.
fn run_at_work(record: &Path) -> Option<board::RunId> {
    let Record { current, launch, worker, exit, .. } = Record::read(record);
    let marker = launch.filter(|_| exit.is_none())?;
    let orphans =
        || !sys::marked_processes(&marker.mark, worker.map(|(worker, _)| worker), &[].into()).is_empty();
    (keeper_is_alive(record) || (current && orphans())).then_some(marker.id.run)
}
