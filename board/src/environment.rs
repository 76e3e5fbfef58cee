//! What the rules take from the outside world, so that a simulation can supply it instead.

use std::any::Any;

use crate::{File, ForeignLock, Lock, OpenedTask, Result, TaskId, Time};

/// What the rules take from the outside world.
pub trait Environment: Send {
    fn now(&self) -> Time;
    /// Whether the clock has jumped, and the daemon has yet to move the deadlines along with it.
    fn clock_has_jumped(&self) -> bool {
        false
    }
    /// Bits that nobody can guess.
    fn random(&self) -> u128;
    /// `text` without the secrets that the writer knows of.
    fn mask(&self, text: &str) -> String;
    /// Whether what is read goes to a confined run.
    fn is_for_a_sandbox(&self) -> bool {
        false
    }
    fn lock_folders(&self) -> &dyn LockFolders;
    /// Keeps Ctrl-Z from suspending this process until the result is dropped.
    fn defer_suspend(&self) -> Box<dyn Any> {
        Box::new(())
    }
}

/// The `.agent-tasks/` folders of repositories, through which agents that know nothing of the board
/// take turns with ours. The calls are made inside transactions, so they must be quick.
pub trait LockFolders {
    /// Somebody else's lock on `file`, stale or not.
    fn foreign(&self, file: &File) -> Option<ForeignLock>;
    /// Removes somebody else's lock, if it is still `stale`. Returns whether it did.
    fn break_stale(&self, file: &File, stale: &ForeignLock) -> bool;
    /// Writes or renews ours, where there is a folder. Returns false if somebody else's is there.
    fn post(&self, lock: &Lock, now: Time) -> bool;
    /// Removes ours.
    fn withdraw(&self, file: &File);
    /// Brings the registry and the archive of the repository at `root` up to date, after a commit. It keeps other
    /// writers out, and then has `describe` say how `changed` and the tasks that are listed there stand now.
    fn update_registry(&self, _root: &str, _changed: &[TaskId], _describe: Describe<'_>) {}
}

/// Gives those of some tasks that are opened ones of this host.
pub type Describe<'a> = &'a mut dyn FnMut(&[TaskId]) -> Result<Vec<OpenedTask>>;
