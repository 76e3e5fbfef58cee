//! Whether the settings and the profiles can be used.

use std::path::PathBuf;

use board::text;
use home::Home;
use profiles::Config;

use super::report::{Finding, FindingCode, Outcome, shell_word};

pub fn check(home: &Home, config: &Config) -> Outcome {
    if home.path().try_exists().is_ok_and(|exists| !exists) {
        let message = format!("there is no home at {} yet", home.path().display());
        let fix = "`drover init` makes one; if yours is elsewhere, pass --home or set DROVER_HOME";
        return Outcome::Found(vec![FindingCode::HomeMissing.warning(message, fix)]);
    }
    let in_files = config.problems();
    let finding = |problem: String| {
        let of_settings = problem.starts_with("drover.toml")
            || config
                .settings_error
                .iter()
                .chain(&config.secrets_file.error)
                .any(|error| problem.starts_with(error));
        let mend = "mend the file; a running daemon reads it again within two seconds";
        match (in_files.contains(&problem), of_settings) {
            (true, true) => FindingCode::SettingsInvalid.failure(problem, mend),
            (true, false) => FindingCode::ProfileInvalid.failure(problem, mend),
            (false, _) => FindingCode::BoardUnused.warning(problem, "`drover move`, or remove the file"),
        }
    };
    let findings = home.problems(config).into_iter().map(finding).chain(ignored_profiles(home)).collect();
    Outcome::of(
        findings,
        format!("no error in the settings or {}", text::count(config.profiles.len(), "profile")),
    )
}

/// The files that were meant as profiles, and are not read.
fn ignored_profiles(home: &Home) -> Vec<Finding> {
    let finding = |(file, meant): (PathBuf, PathBuf)| {
        let whole = |path| shell_word(&home.path().join(path));
        FindingCode::ProfileInvalid.warning(
            format!("{} is ignored, since a profile's name ends in `.toml`", file.display()),
            format!("`mv -i {} {}`, or remove it", whole(&file), whole(&meant)),
        )
    };
    Config::near_misses(home.path()).into_iter().map(finding).collect()
}
