//! What the board's rules take from the real world: its clock, its entropy, its secrets and its lock folders.

use board::{LockFolders, Surroundings, Time};
use logs::Secrets;
use profiles::Config;

use crate::files::AgentTasks;
use crate::{Home, os, presence};

/// Names a worker's secrets, so that its own writes are masked whatever becomes of its profile.
pub(crate) const SECRET_NAMES: &str = "DROVER_SECRETS";

struct Real {
    home: Home,
    secrets: Secrets,
    lock_folders: AgentTasks,
}

impl Surroundings for Real {
    fn now(&self) -> Time {
        Time::now()
    }

    fn clock_in_doubt(&self) -> bool {
        presence::look(&self.home).is_ok_and(|daemon| daemon.clock_jumped)
    }

    fn random(&self) -> u128 {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("Linux has had getrandom since 3.17");
        u128::from_le_bytes(bytes)
    }

    fn mask(&self, text: &str) -> String {
        self.secrets.mask(text)
    }

    fn lock_folders(&self) -> &dyn LockFolders {
        &self.lock_folders
    }

    fn put_off_suspension(&self) -> Box<dyn std::any::Any> {
        Box::new(os::stay_awake())
    }
}

/// The surroundings of a writer that knows these secrets.
pub(crate) fn real(home: &Home, secrets: Vec<String>) -> Box<dyn Surroundings> {
    let lock_folders = AgentTasks { home: home.path().to_string_lossy().into_owned() };
    Box::new(Real { home: home.clone(), secrets: Secrets::new(secrets), lock_folders })
}

/// The secrets that a client must mask. One that is neither in `secrets.env` nor in the client's shell
/// is learnt from the environment of this home's running daemon, which is the same user's.
pub fn client_secrets(home: &Home, config: &Config) -> Vec<String> {
    let mut secrets = config.secrets();
    secrets.extend(
        std::env::var(SECRET_NAMES)
            .iter()
            .flat_map(|names| names.split(' '))
            .filter_map(|name| std::env::var(name).ok()),
    );
    let names: Vec<&String> = config.profiles.values().flat_map(|profile| &profile.secrets).collect();
    if let Some(pid) = (!names.is_empty()).then(|| presence::look(home).ok()?.pid).flatten() {
        let variables = os::environment_of(pid).into_iter();
        secrets.extend(variables.filter(|(name, _)| names.contains(&name)).map(|(_, value)| value));
    }
    secrets
}

/// The secrets that the worker `pid` was started with, for a process of its that did not inherit them.
pub fn worker_secrets(pid: u32) -> Vec<String> {
    let variables = os::environment_of(pid);
    let names = variables.get(SECRET_NAMES).into_iter().flat_map(|names| names.split(' '));
    names.filter_map(|name| variables.get(name).cloned()).collect()
}
