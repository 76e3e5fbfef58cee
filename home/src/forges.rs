//! Reaching the forge of a profile.

use std::time::Duration;

use forge::{Error, Forge};
use profiles::{Config, Profile, SecretsFile};

/// `variable` gives those of the daemon. `timeout` is for each request.
pub fn connect(
    config: &Config,
    profile: &Profile,
    variable: impl Fn(&str) -> Option<String>,
    timeout: Duration,
) -> forge::Result<Box<dyn Forge>> {
    let (Some(settings), Some(dir), Some(remote)) =
        (&profile.forge, &profile.dir, &profile.policy.delivery.remote)
    else {
        return Err(Error::Denied(format!("profile `{}` has no [forge]", profile.name)));
    };
    let name = &settings.token;
    let token = config.secrets_file.get(name).map(str::to_owned).or_else(|| variable(name));
    let token = token.filter(|token| !token.trim().is_empty()).ok_or_else(|| {
        Error::Denied(match &config.secrets_file.error {
            Some(error) => format!("its token {name} has no value, since {error}"),
            None => format!(
                "its token {name} has no value, in {} or in the daemon's environment",
                SecretsFile::NAME
            ),
        })
    })?;
    let remote_url = workspaces::git::remote_url(dir, remote).map_err(Error::Denied)?;
    forge::connect(settings, &remote_url, token.trim(), timeout)
}
