//! Running every check.
//!
//! It only looks: it makes no home and no board, takes no writer's turn, and signals nothing. No check
//! depends on another having passed.

use home::Home;

use super::machine::file_system;
use super::report::{Check, Report};
use super::{confinement, database, forges, locks, machine, permissions, processes, programs, settings};

pub fn examine(home: &Home) -> Report {
    let config = home.config();
    // Reading the board makes files that are there only meanwhile.
    let permissions = permissions::check(home, &config);
    let store = database::open(home, &config);
    let readable = store.as_ref().ok().and_then(Option::as_ref);
    let daemon = home::find_daemon(home);
    let pid = daemon.as_ref().ok().and_then(|seen| seen.pid);
    let outcomes = [
        (Check::Settings, settings::check(home, &config)),
        (Check::Programs, programs::check(home, &config, pid)),
        (Check::Sandbox, confinement::sandbox(&config, pid)),
        (Check::Forge, forges::check(&config, pid)),
        (Check::Board, locks::check(home, readable, database::check(&store))),
        (Check::Kernel, machine::kernel()),
        (Check::Limits, confinement::limits(&config, pid)),
        (Check::FileSystem, file_system(home)),
        (Check::Space, machine::space(home)),
        (Check::Permissions, permissions),
        (Check::Daemon, processes::daemon(&daemon)),
        (Check::Processes, processes::strays(home, readable)),
    ];
    Report::new(home, outcomes)
}
