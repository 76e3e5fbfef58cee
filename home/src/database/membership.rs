//! What a home keeps about the shared board that it belongs to: its own id, and the way there.
//!
//! Workers get a clean environment, and must reach the board even while the daemon is down. So a daemon leaves
//! what it learnt from its own environment in a private file, which everybody but a starting daemon reads.

use std::fs;
use std::io::{ErrorKind, Write};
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
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                draw().and_then(|()| fs::read_to_string(&path))
            }
            text => text,
        };
        let text = text.map_err(cannot("keep the host's id in", &path))?;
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
        match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|_| {
                Code::InvalidSettings
                    .error(format!("{} is damaged; remove it, or restart the daemon", path.display()))
            }),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(SavedAddress::default())
            }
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
