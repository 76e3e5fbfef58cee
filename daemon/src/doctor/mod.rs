//! Examining a home, for `drover doctor`.
//!
//! It only looks: it makes no home and no board, takes no writer's turn, and signals nothing. No check
//! depends on another having passed.

mod board;
mod machine;
mod permissions;
mod processes;
mod programs;
mod report;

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
        (Check::Settings, settings(home, &config)),
        (Check::Programs, programs::check(home, &config, daemon.as_ref().ok().and_then(|seen| seen.pid))),
        (Check::Board, board::check(&store)),
        (Check::Kernel, machine::kernel()),
        (Check::FileSystem, machine::file_system(home)),
        (Check::Space, machine::space(home)),
        (Check::Permissions, permissions),
        (Check::Daemon, processes::daemon(&daemon)),
        (Check::Processes, processes::strays(home, readable)),
    ];
    Report::new(home, verdicts)
}

fn settings(home: &Home, config: &Config) -> Verdict {
    if home.path().try_exists().is_ok_and(|exists| !exists) {
        let message = format!("there is no home at {} yet", home.path().display());
        let fix = "`drover init` makes one; if yours is elsewhere, pass --home or set DROVER_HOME";
        return Verdict::Found(vec![FindingCode::HomeMissing.warning(message, fix)]);
    }
    let in_files = config.problems();
    let finding = |problem: String| {
        let of_settings = problem.starts_with("drover.toml")
            || config.settings_error.as_ref().is_some_and(|error| problem.starts_with(error));
        let mend = "mend the file; a running daemon reads it again within two seconds";
        match (in_files.contains(&problem), of_settings) {
            (true, true) => FindingCode::SettingsInvalid.failure(problem, mend),
            (true, false) => FindingCode::ProfileInvalid.failure(problem, mend),
            (false, _) => FindingCode::BoardUnused.warning(problem, "`drover move`, or remove the file"),
        }
    };
    let findings = home.problems(config).into_iter().map(finding).collect();
    Verdict::of(
        findings,
        format!("no error in the settings or {}", text::count(config.profiles.len(), "profile")),
    )
}

/// `path` as one word of a command that a person can paste.
fn word(path: &std::path::Path) -> String {
    text::command_line(&[path.display().to_string()])
}
