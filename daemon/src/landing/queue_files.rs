//! What one merge queue has in the home, and how its processes are known.

use std::path::PathBuf;
use std::time::Duration;

use board::text;
use home::Home;

/// The first argument that makes this program a lander.
pub const ARGUMENT: &str = "merge-queue";
/// A key that starts with this names a profile. Its lander watches that profile's forge, and serves no queue.
pub const FORGE: &str = "forge.";
/// What a lander says to the daemon before it exits in good order.
pub const FINISHED: &[u8] = b".";
const MARK: &str = "DROVER_LANDING";
/// A git that gets SIGTERM removes its own lock files.
const KILL_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct QueueFiles {
    /// It is there from a lander's start until one has exited in good order.
    pub folder: PathBuf,
}

impl QueueFiles {
    pub fn of(home: &Home, key: &str) -> Self {
        Self { folder: home.merge_queues().join(key) }
    }

    /// The lander holds a lock on it.
    pub fn lock(&self) -> PathBuf {
        self.folder.with_added_extension("lock")
    }

    pub fn journal(&self) -> PathBuf {
        self.folder.join("move.json")
    }

    /// The folder that its one checkout is in.
    pub fn checkouts(&self) -> PathBuf {
        self.folder.join("checkout")
    }

    /// What the sandbox of its one check keeps.
    pub fn sandbox(&self) -> PathBuf {
        self.folder.join("sandbox")
    }

    /// The variable that all its lander's children have.
    pub fn mark(&self) -> (String, String) {
        (MARK.into(), text::digest(self.folder.as_os_str().as_encoded_bytes()))
    }

    /// Ends all that a lander of this queue has started, and returns whether it is gone.
    pub fn stop_processes(&self) -> bool {
        let (name, value) = self.mark();
        sys::kill_marked(&format!("{name}={value}"), None, KILL_GRACE)
    }
}
