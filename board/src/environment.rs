//! What the rules take from the outside world, so that a simulation can supply it instead.

use std::any::Any;

use crate::Time;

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
    fn lock_folders(&self) -> &dyn crate::LockFolders;
    /// Keeps Ctrl-Z from suspending this process until the result is dropped.
    fn defer_suspend(&self) -> Box<dyn Any> {
        Box::new(())
    }
}
