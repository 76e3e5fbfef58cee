//! The clean environment that every process which drover starts begins with.

use std::collections::BTreeMap;

/// What every worker inherits from the daemon, along with `LC_*`.
const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR"];

pub const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The part of this process's environment that makes a clean one.
pub fn clean_environment() -> BTreeMap<String, String> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    clean_environment_from(variables)
}

pub fn clean_environment_from(
    variables: impl IntoIterator<Item = (String, String)>,
) -> BTreeMap<String, String> {
    let is_inherited = |name: &str| INHERITED.contains(&name) || name.starts_with("LC_");
    variables.into_iter().filter(|(name, _)| is_inherited(name)).collect()
}
