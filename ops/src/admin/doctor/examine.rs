//! Examining a home, for `drover doctor`.
//!
//! It only looks: it makes no home and no board, takes no writer's turn, and signals nothing. No check
//! depends on another having passed.

mod board;
mod locks;
mod machine;
mod permissions;
mod processes;
mod programs;
mod report;
mod settings;

use ::board::text;
use profiles::Config;

use crate::{Home, presence};
use report::{Check, Verdict};
pub use report::{Checked, Finding, FindingCode, Report, Status};

pub fn examine(home: &Home) -> Report {
    let config = Config::load(home.path());
    // Reading the board makes files that are there only meanwhile.
    let permissions = permissions::check(home, &config);
    let store = board::open(home, &config);
    let readable = store.as_ref().ok().and_then(Option::as_ref);
    let daemon = presence::look(home);
    let verdicts = [
        (Check::Settings, settings::check(home, &config)),
        (Check::Programs, programs::check(home, &config, daemon.as_ref().ok().and_then(|seen| seen.pid))),
        (Check::Board, locks::check(home, readable, board::check(&store))),
        (Check::Kernel, machine::kernel()),
        (Check::FileSystem, machine::file_system(home)),
        (Check::Space, machine::space(home)),
        (Check::Permissions, permissions),
        (Check::Daemon, processes::daemon(&daemon)),
        (Check::Processes, processes::strays(home, readable)),
    ];
    Report::new(home, verdicts)
}

/// `path` as one word of a command that a person can paste.
fn word(path: &std::path::Path) -> String {
    text::command_line(&[path.display().to_string()])
}
