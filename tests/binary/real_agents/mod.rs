//! The real agents, as `tests/agents/` pins them, under the daemon and against a scripted model.
//!
//! Each is started by its full path, with a fresh `$HOME` and a dummy key, so none meets a user's own settings.

/// Makes a test of each promise for each agent.
macro_rules! for_each_agent {
    ($($module:ident: $agent:ident),*; $promises:tt) => {
        $(mod $module { for_each_agent!($agent $promises); })*
    };
    ($agent:ident [$($promise:ident),*]) => {
        $(#[test] fn $promise() { super::$promise(crate::real_agents::stage::Agent::$agent) })*
    };
}

mod bills;
mod errors;
mod logins;
mod prompts;
mod runs;
mod stage;
