//! Exporting the board, and filling an empty one from an export.

use std::io::BufRead;

use board::Result;
use home::Home;
use profiles::Config;
use stores::copy::Contents;

use super::access::{IdleHome, open_for_copy, read_once, require_a_board};
use super::home_files::Artifacts;
use super::restore::Restored;
use super::set_aside::{self, SetAside};

/// Gives `write` each line of the board's export, from one state of it.
pub fn export(
    home: &Home,
    config: &Config,
    write: &mut dyn FnMut(&serde_json::Value) -> Result<()>,
) -> Result<Contents> {
    require_a_board(home, config)?;
    read_once(&mut open_for_copy(home, config)?, |tx| stores::copy::export(tx, &Artifacts::of(home), write))
}

/// Fills the board, which must be empty, from an export.
pub fn import(home: &Home, config: &Config, input: &mut dyn BufRead) -> Result<Restored> {
    let _idle = IdleHome::take(home)?;
    let (files, aside) = (Artifacts::of(home), SetAside::new(home));
    let mut board = open_for_copy(home, config)?;
    let written = board.write(|tx| {
        let loaded = stores::copy::import(tx, &files, input)?;
        aside.take_stale_files(tx, None).map(|()| loaded)
    });
    let loaded = written.map_err(|error| aside.undo(error))?;
    files.keep();
    let replaced = aside.keep();
    // The next command tries this again.
    let _ = home.board_is_filled();
    let unfinished = set_aside::bring_back(home, &mut board, None).err();
    Ok(Restored { loaded, finished_since: Vec::new(), replaced, unfinished })
}
