//! What the board's rules take from the real world: its clock, its entropy, its secrets and its lock folders.

use board::{Environment, LockFolders, Time};
use logs::Secrets;

use crate::lock_folders::AgentTasksFolders;
use crate::{Home, find_daemon};

struct RealContext {
    home: Home,
    secrets: Secrets,
    lock_folders: AgentTasksFolders,
}

impl Environment for RealContext {
    fn is_for_a_sandbox(&self) -> bool {
        std::env::args_os().nth(1).is_some_and(|role| role == sandbox::broker::ARGUMENT)
    }

    fn now(&self) -> Time {
        Time::now()
    }

    fn clock_has_jumped(&self) -> bool {
        find_daemon(&self.home).is_ok_and(|daemon| daemon.clock_jumped)
    }

    fn random(&self) -> u128 {
        sys::random()
    }

    fn mask(&self, text: &str) -> String {
        self.secrets.mask(text)
    }

    fn lock_folders(&self) -> &dyn LockFolders {
        &self.lock_folders
    }

    fn defer_suspend(&self) -> Box<dyn std::any::Any> {
        Box::new(sys::defer_suspend())
    }
}

/// The context of a writer that knows these secrets.
pub fn rule_context(home: &Home, secrets: Vec<String>) -> Box<dyn Environment> {
    let lock_folders = AgentTasksFolders { home: home.path().to_string_lossy().into_owned() };
    Box::new(RealContext { home: home.clone(), secrets: Secrets::new(secrets), lock_folders })
}
