//! Opening the board for a copy.

use std::time::Duration;

use board::{Board, Code, Result, Tx};
use home::Home;
use profiles::Config;
use stores::postgres::{Patience, Postgres};

/// Nobody else should want the target, so it can be held through a slow read of the source.
pub const COPY_TIMEOUTS: Patience = Patience {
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
    let surroundings = home::rule_context(home, Vec::new());
    let Some(address) = home.shared_address(config)? else {
        return Ok(Board::new(Box::new(home.board_to_fill()?), surroundings, config.fleet()));
    };
    let store = Postgres::open_as(address, COPY_TIMEOUTS, &home.opener())?;
    Ok(Board::new(Box::new(store), surroundings, config.fleet()).at(home.host_id()?))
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
