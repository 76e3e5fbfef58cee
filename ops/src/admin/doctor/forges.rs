//! Whether each profile's forge answers, and lets its token write.

use std::time::Duration;

use board::text;
use logs::Secrets;
use profiles::{Config, Profile};

use super::report::{FindingCode, Outcome};

const TIMEOUT: Duration = Duration::from_secs(10);

pub fn check(config: &Config, daemon: Option<u32>) -> Outcome {
    let variables = sys::environment_of(daemon.unwrap_or(std::process::id()));
    let reach = |profile: &Profile| {
        let forge = home::forges::connect(config, profile, |name| variables.get(name).cloned(), TIMEOUT)?;
        forge.repository().map(|repository| repository.html_url)
    };
    let (mut findings, mut reached) = (Vec::new(), Vec::new());
    for profile in config.profiles.values().filter(|profile| profile.forge.is_some()) {
        match reach(profile) {
            Ok(url) => reached.push(text::line(&url, 200)),
            Err(error) => findings.push(
                FindingCode::ForgeUnavailable.failure(
                    Secrets::new(config.secrets())
                        .mask(&format!("the forge of `{}` cannot be used: {error}", profile.name)),
                    "wait, or mend what that names; a new token goes in secrets.env",
                ),
            ),
        }
    }
    reached.sort();
    reached.dedup();
    match reached.is_empty() {
        true => Outcome::of(findings, "no profile has one"),
        false => Outcome::of(findings, format!("the token may write to {}", text::list(&reached, 10))),
    }
}
