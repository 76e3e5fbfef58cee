//! Who owns the home, and who else can read or change it. Whoever can is trusted with the whole fleet.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use home::Home;
use profiles::{Address, Config, Profile};

use super::report::{Finding, FindingCode, Outcome, shell_word};

/// What drover writes to, besides `PRIVATE`. One `sudo drover` is enough to leave these to root.
const WRITTEN: [&str; 14] = [
    "artifacts",
    "board.gate",
    "board.turnstile",
    "daemon.lock",
    "logs",
    "logs/daemon.log",
    "logs/runs",
    "logs/workers",
    "memory",
    "state",
    "state/bin",
    "state/keepers",
    "state/last-good",
    "work",
];
/// These hold tokens or a password.
const PRIVATE: [&str; 5] = ["board.db", "board.db-wal", "board.db-shm", "state/board", "web.token"];

pub fn check(home: &Home, config: &Config) -> Outcome {
    let path = home.path();
    let folder = match path.metadata() {
        Ok(folder) if folder.is_dir() => folder,
        Ok(_) => return unusable(path, "it is not a folder"),
        Err(error) if error.kind() != ErrorKind::NotFound => return unusable(path, error),
        Err(_) => {
            return match path.ancestors().find(|above| above.exists()).map(sys::may_change) {
                Some(Err(error)) => unusable(path, error),
                Some(Ok(())) | None => Outcome::Skipped("there is no home yet".into()),
            };
        }
    };
    let (owner, me) = (folder.uid(), sys::user_id());
    let mut findings = Vec::from_iter(exposed(path, 0o077, "other users can enter or list"));
    if owner != me {
        findings.push(FindingCode::WrongOwner.failure(
            format!("{} belongs to user {owner}, and this is user {me}", path.display()),
            format!("run drover as its owner, or `sudo chown -R {me} {}`", shell_word(path)),
        ));
    } else {
        findings.extend(unwritable(path, &folder, owner));
    }
    let there = |name: &&str| Some((path.join(name), path.join(name).metadata().ok()?));
    for (file, found) in WRITTEN.iter().chain(&PRIVATE).filter_map(there) {
        // What a stranger cannot write to has been said once.
        findings.extend(unwritable(&file, &found, owner).filter(|_| owner == me));
    }
    let profiles = path.join("profiles");
    if let Some(error) = profiles.read_dir().err().filter(|error| error.kind() != ErrorKind::NotFound) {
        let message = format!("cannot list {}, so no profile is read: {error}", profiles.display());
        findings.push(FindingCode::NoAccess.failure(message, "make it a folder that this user can read"));
    }
    let secret = secret_files(home, config);
    findings
        .extend(secret.iter().filter_map(|file| exposed(file, 0o077, "other users can get at secrets in")));
    let commands = config.profiles.values().map(|profile| profile_file(home, profile));
    for file in commands.chain([path.join("drover.toml"), profiles]).filter(|file| !secret.contains(file)) {
        findings.extend(exposed(&file, 0o002, "any user can choose what is run by changing"));
    }
    Outcome::of(findings, "the home is this user's, and private")
}

fn unusable(home: &Path, why: impl std::fmt::Display) -> Outcome {
    let message = format!("cannot use {} as the home: {why}", home.display());
    FindingCode::NoAccess.failure(message, "choose a --home where this user can write").into()
}

fn unwritable(path: &Path, found: &Metadata, owner: u32) -> Option<Finding> {
    if found.uid() != owner {
        return Some(FindingCode::WrongOwner.failure(
            format!("{} belongs to user {}, and the home to user {owner}", path.display(), found.uid()),
            format!("`sudo chown -R {owner} {}`", shell_word(path)),
        ));
    }
    // The write-ahead log comes and goes.
    let error = sys::may_change(path).err().filter(|error| error.kind() != ErrorKind::NotFound)?;
    let fix = match error.kind() {
        ErrorKind::ReadOnlyFilesystem => "mount its file system for writing".into(),
        _ => format!("`chmod u+rwX {}`", shell_word(path)),
    };
    Some(FindingCode::NoAccess.failure(format!("cannot read and write {}: {error}", path.display()), fix))
}

fn exposed(path: &Path, forbidden: u32, danger: &str) -> Option<Finding> {
    let found = path.metadata().ok().filter(|found| found.mode() & forbidden != 0)?;
    Some(FindingCode::NotPrivate.warning(
        format!("{danger} {}, whose mode is {:03o}", path.display(), found.mode() & 0o777),
        format!("`chmod {} {}`", if found.is_dir() { 700 } else { 600 }, shell_word(path)),
    ))
}

fn profile_file(home: &Home, profile: &Profile) -> PathBuf {
    home.path().join(format!("profiles/{}.toml", profile.name))
}

fn secret_files(home: &Home, config: &Config) -> Vec<PathBuf> {
    let settings = &config.settings;
    let board = settings.board.as_ref().and_then(|url| stores::postgres::Address::parse(url.reveal()).ok());
    let in_settings = board.is_some_and(|board| board.reveal_password().is_some())
        || settings.notify.iter().any(|receiver| matches!(receiver.address, Address::Url(_)));
    let holds_one = |profile: &&Profile| profile.secrets.iter().any(|name| profile.env.contains_key(name));
    (PRIVATE.iter().chain(in_settings.then_some(&"drover.toml")).map(|name| home.path().join(name)))
        .chain(settings.board_password_file.iter().map(|file| home.path().join(file)))
        .chain(config.profiles.values().filter(holds_one).map(|profile| profile_file(home, profile)))
        .collect()
}
