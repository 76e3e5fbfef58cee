//! Causing a side effect: taking the one turn at it.

use std::fs::File;
use std::io;
use std::process::ExitStatus;

use board::{Code, Error, Result, TaskId, text};
use home::Home;

use crate::brokered::confined_caller;
use crate::effect_command::{run_effect, turns_held};

/// The sole right to act on one effect of a task.
///
/// It is a lock that the effect's command inherits. If this process is killed, the turn lasts as long
/// as the command does, and no longer. So whoever has the turn knows that an intent with no outcome
/// has been abandoned.
pub struct EffectLock {
    file: File,
    id: String,
}

impl EffectLock {
    /// Takes the turn, unless another process has it.
    pub fn take(home: &Home, task: TaskId, name: &str) -> Result<Option<Self>> {
        let id = text::digest(format!("{} {task} {name}", home.path().display()).as_bytes())[..15].to_owned();
        let take = || {
            sys::open_private(&home.state("effects")).and_then(|file| {
                Ok(sys::lock_byte(&file, i64::from_str_radix(&id, 16).unwrap_or(0))?.then_some(file))
            })
        };
        match take().map_err(|error| Error::io("take a turn at the effect", error))? {
            None if effects_held().contains(&id) => Code::WouldDeadlock.fail(format!(
                "this is inside the command of {}, and would wait for itself; give it another name",
                text::quote(name)
            )),
            file => Ok(file.map(|file| Self { file, id })),
        }
    }

    /// Runs the effect's command as [`run_effect`] does, wherever the caller is.
    pub fn run(&self, argv: &[String], output: impl FnMut(&[u8])) -> io::Result<io::Result<ExitStatus>> {
        let held = format!("{} {}", effects_held(), self.id);
        match confined_caller() {
            Some(caller) => caller.cause(held, argv, output),
            None => run_effect(&self.file, &held, argv, output),
        }
    }
}

/// The turns that the caller's own callers hold.
fn effects_held() -> String {
    confined_caller().map_or_else(turns_held, |caller| caller.effects.clone())
}

impl Drop for EffectLock {
    /// Closing would not do, since what the command left running may have the descriptor too.
    fn drop(&mut self) {
        sys::unlock_bytes(&self.file);
    }
}
