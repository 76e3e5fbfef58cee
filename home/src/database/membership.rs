//! What a home keeps about the shared board that it belongs to: its own id, and the way there.
//!
//! Workers get a clean environment, and must reach the board even while the daemon is down. So a daemon leaves
//! what it learnt from its own environment in a private file, which everybody but a starting daemon reads.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use board::{Code, HostId, Result};

use crate::opened_for::SavedAddress;
use crate::{Home, cannot};

impl Home {
    /// This home's id among those that share a board. It is drawn on first use.
    pub fn host_id(&self) -> Result<HostId> {
        let path = self.host_id_file();
        let draw = || {
            let id = HostId(sys::random() as u64);
            let draft = path.with_extension(id.to_string());
            // Unlike a rename, a link leaves alone an id that another process has just drawn.
            let linked =
                write_privately(&draft, &format!("{id}\n")).and_then(|()| fs::hard_link(&draft, &path));
            let _ = fs::remove_file(draft);
            match linked {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
                Ok(()) | Err(_) => fs::File::open(self.path())?.sync_all(),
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

fn write_privately(path: &Path, text: &str) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all())
}
