//! Which secrets a command must mask.

use profiles::Config;

use crate::{Home, find_daemon};

/// Names a worker's secrets, so that its own writes are masked whatever becomes of its profile.
pub const SECRET_NAMES: &str = "DROVER_SECRETS";

/// With the board's password, since a worker can read that in the home. A short one would mask ordinary words.
pub fn known_secrets(home: &Home, config: &Config) -> Vec<String> {
    let password = home.shared_address(config).ok().flatten().and_then(|address| address.reveal_password());
    config.secrets().into_iter().chain(password.filter(|password| password.len() >= 8)).collect()
}

/// The secrets that a client must mask. One that is neither in `secrets.env` nor in the client's shell
/// is learnt from the environment of this home's running daemon, which is the same user's.
pub fn client_secrets(home: &Home, config: &Config) -> Vec<String> {
    let mut secrets = known_secrets(home, config);
    secrets.extend(named_secrets(|name| std::env::var(name).ok()));
    let names: Vec<&String> = config.profiles.values().flat_map(|profile| profile.secret_names()).collect();
    if let Some(pid) = (!names.is_empty()).then(|| find_daemon(home).ok()?.pid).flatten() {
        let variables = sys::environment_of(pid).into_iter();
        secrets.extend(variables.filter(|(name, _)| names.contains(&name)).map(|(_, value)| value));
    }
    secrets
}

/// The secrets that the worker `pid` was started with, for a process of its that did not inherit them.
pub fn worker_secrets(pid: u32) -> Vec<String> {
    let variables = sys::environment_of(pid);
    named_secrets(|name| variables.get(name).cloned())
}

fn named_secrets(variable: impl Fn(&str) -> Option<String>) -> Vec<String> {
    variable(SECRET_NAMES).iter().flat_map(|names| names.split(' ')).filter_map(&variable).collect()
}
