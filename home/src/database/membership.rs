//! How a home is known on its board, and what it keeps of the way to a shared one.
//!
//! Workers get a clean environment, and must reach the board even while the daemon is down. So a daemon leaves
//! what it learnt from its own environment in a private file, which everybody but a starting daemon reads.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use board::{Code, HostId, Result};

use crate::opened_for::SavedAddress;
use crate::{Home, cannot};

impl Home {
    /// This home's id among those that share a board. It is drawn on first use.
    pub fn host_id(&self) -> Result<HostId> {
        let path = self.host_id_file();
        let draw = || {
            let mut draft = tempfile::Builder::new().prefix(".drover-draft-").tempfile_in(self.path())?;
            writeln!(draft, "{}", HostId(sys::random() as u64)).and_then(|()| draft.as_file().sync_all())?;
            // An id that another process has just drawn is left alone.
            match draft.persist_noclobber(&path) {
                Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
                Ok(_) | Err(_) => fs::File::open(self.path())?.sync_all(),
            }
        };
        let drawn = if matches!(path.try_exists(), Ok(false)) { draw() } else { Ok(()) };
        let text =
            drawn.and_then(|()| fs::read_to_string(&path)).map_err(cannot("keep the host's id in", &path))?;
        text.trim().parse().map_err(|_| {
            Code::InvalidSettings.error(format!(
                "{} is damaged: put back the host's 16 hex digits, or remove it to join as a new host",
                path.display()
            ))
        })
    }

    /// For when neither a daemon nor a worker is left.
    pub fn forget_board_address(&self) {
        let _ = fs::remove_file(self.address_file());
    }

    pub(crate) fn saved_address(&self) -> Result<SavedAddress> {
        let path = self.address_file();
        let damaged = || format!("{} is damaged; remove it, or restart the daemon", path.display());
        let is_absent = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory);
        match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|_| Code::InvalidSettings.error(damaged())),
            Err(error) if is_absent(error.kind()) => Ok(SavedAddress::default()),
            Err(error) => Err(cannot("read", &path)(error)),
        }
    }

    pub(crate) fn save_address(&self, saved: &SavedAddress) -> Result<()> {
        let (path, draft) = (self.address_file(), self.state("board.draft"));
        let write =
            || sys::replace_private(&path, &draft, &serde_json::to_vec(saved)?, sys::Durability::PowerLoss);
        write().map_err(cannot("write", &path))
    }

    pub fn host_id_file(&self) -> PathBuf {
        self.path().join("host.id")
    }

    pub(crate) fn address_file(&self) -> PathBuf {
        self.state("board")
    }
}

/// Tells this home, in this boot, from any copy of it.
pub fn home_identity(home: &Home) -> String {
    format!("{} {}", sys::boot_id(), home.path().metadata().map_or(0, |folder| folder.ino()))
}

/// This machine, under the name that `config` gives it.
pub fn host(config: &profiles::Config) -> board::Host {
    let name = config.settings.host_name.as_ref().map_or_else(sys::host_name, ToString::to_string);
    board::Host { name, boot: sys::boot_id(), session: None }
}
