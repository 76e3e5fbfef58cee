//! Writing a backup, whole or not at all.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use board::{Code, Error, Result};
use home::{Home, cannot};
use profiles::Config;
use stores::copy::{Backup, Contents};
use stores::sqlite::{Role, Sqlite};
use sys::file_id;

use super::access::{open_for_copy, read_once, require_a_board};
use super::home_files::{Artifacts, draft_in};

/// Writes one state of the board, with its artifacts, to `file`.
pub fn back_up(home: &Home, config: &Config, file: &Path, replace: bool) -> Result<Contents> {
    if file == Path::new("-") {
        return Code::InvalidInput.fail("a backup goes to a file; `drover export` writes to stdout");
    }
    let file = std::path::absolute(file).map_err(cannot("write", file))?;
    let folder = file.parent().filter(|_| !file.is_dir()).ok_or_else(|| {
        Code::InvalidInput.error(format!("{} is a folder; give the name of a file in it", file.display()))
    })?;
    check_target(home, &file, folder, replace)?;
    let shared = home.shared_address(config)?.is_some();
    require_a_board(home, config)?;
    let (draft, files) = (draft_in(folder)?, Artifacts::of(home));
    // Suspended in so long a transaction, this would keep SQLite's log growing.
    let _awake = (!shared).then(sys::defer_suspend);
    let contents = match shared {
        true => read_once(&mut open_for_copy(home, config)?, |tx| stores::copy::back_up(tx, &draft, &files))?,
        false => Backup::of_sqlite(&Sqlite::open(&home.database(), Role::Client)?, &draft, &files)?,
    };
    let sync = |path: &Path| File::open(path).and_then(|file| file.sync_all()).map_err(cannot("sync", path));
    sync(&draft)?;
    let named = if replace { draft.persist(&file) } else { draft.persist_noclobber(&file) };
    named.map_err(|failure| match failure.error.kind() {
        ErrorKind::AlreadyExists => exists(&file),
        _ => cannot("write", &file)(failure.error),
    })?;
    sync(folder).map(|()| contents)
}

fn check_target(home: &Home, file: &Path, folder: &Path, replace: bool) -> Result<()> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let in_a_home = file_id(folder) == file_id(home.path()) || folder.join("board.gate").exists();
    let own =
        ["board.db", "board.db-wal", "board.db-shm", "board.db-journal", "board.gate", "board.turnstile"];
    let own =
        own.iter().chain(&["daemon.lock", "drover.toml", "host.id", "secrets.env"]).any(|own| *own == name);
    if (in_a_home && own) || file_id(file).is_some_and(|file| Some(file) == file_id(&home.database())) {
        return Code::InvalidInput.fail(format!(
            "{} is a board, or another of a home's own files; choose another name",
            file.display()
        ));
    }
    match file.symlink_metadata() {
        Ok(found) if !found.is_file() => Code::InvalidInput
            .fail(format!("{} is not a plain file; `drover export` writes to a pipe", file.display())),
        Ok(_) if !replace => Err(exists(file)),
        // SQLite would take what is left in it for part of the new backup.
        Ok(_) | Err(_) if folder.join(format!("{name}-wal")).exists() => Code::InvalidInput.fail(format!(
            "{}-wal exists, so a database of that name may be in use; choose another",
            file.display()
        )),
        Ok(_) | Err(_) => Ok(()),
    }
}

fn exists(file: &Path) -> Error {
    Code::InvalidInput
        .error(format!("{} exists; choose another name, or add --force to replace it", file.display()))
}
