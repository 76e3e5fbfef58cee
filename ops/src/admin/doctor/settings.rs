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
    let mend = "mend the file; a running daemon reads it again within two seconds";
    let mut findings = Vec::new();
    findings
        .extend(config.settings_problems().iter().map(|it| FindingCode::SettingsInvalid.failure(it, mend)));
    findings.extend(config.profile_problems().iter().map(|it| FindingCode::ProfileInvalid.failure(it, mend)));
    let fix = "`drover move`, or remove the file";
    findings.extend(home.unused_board(config).map(|it| FindingCode::BoardUnused.warning(it, fix)));
    findings.extend(ignored_profiles(home));
    let profiles = text::count(config.profiles.len(), "profile");
    Outcome::of(findings, format!("no error in the settings or {profiles}"))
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
