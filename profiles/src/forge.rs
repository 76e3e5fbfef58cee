//! `[forge]`: where a profile's pull requests and issues are.

use board::{Span, text};
use serde::Deserialize;

use crate::Url;

const USUAL_POLL: Span = Span::seconds(60);
const SHORTEST_POLL: Span = Span::from_millis(100);
const LONGEST_POLL: Span = Span::hours(24);

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForgeSettings {
    /// The name of a secret.
    pub token: String,
    /// Open issues with this label become tasks.
    pub issues: Option<String>,
    /// Without one, a person merges.
    pub merge: Option<MergeMethod>,
    #[serde(default = "usual_poll")]
    pub poll: Span,
    /// These three come from the remote, unless they are given.
    pub kind: Option<ForgeKind>,
    pub url: Option<Url>,
    pub repository: Option<String>,
    /// Those who count as having write access where the forge will not say.
    #[serde(default)]
    pub writers: Vec<String>,
}

fn usual_poll() -> Span {
    USUAL_POLL
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    GitHub,
    #[serde(alias = "forgejo")]
    Gitea,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MergeMethod {
    Squash,
    Merge,
    Rebase,
}

/// Whether `given` is `OWNER/NAME`, with nothing in it that means something in a URL.
pub fn is_a_repository(given: &str) -> bool {
    let is_a_name = |name: &str| {
        name.contains(|c| c != '.') && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    given.split_once('/').is_some_and(|(owner, name)| is_a_name(owner) && is_a_name(name))
}

impl ForgeSettings {
    /// The key at fault, and what is wrong with it.
    pub(crate) fn check(&self) -> Result<(), (&'static str, String)> {
        let refuse = |key, problem: &str| Err((key, problem.to_owned()));
        // Real tokens have small letters. This one is not quoted, in case it is one.
        let is_a_name = self.token.starts_with(|c: char| c.is_ascii_uppercase())
            && self.token.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        if !is_a_name {
            return refuse(
                "token",
                "`token` is the name of a secret, in capitals, such as \"FORGE_TOKEN\"; its value goes in secrets.env",
            );
        }
        text::check_variable(&self.token).map_err(|error| ("token", error.message))?;
        if self
            .issues
            .as_ref()
            .is_some_and(|label| label.is_empty() || label.trim() != label || label.contains(','))
        {
            return refuse(
                "issues",
                "`issues` is one label, such as \"drover\", with no comma in it and no space around it",
            );
        }
        if !(SHORTEST_POLL..=LONGEST_POLL).contains(&self.poll) {
            return refuse("poll", &format!("`poll` must be from {SHORTEST_POLL} to {LONGEST_POLL}"));
        }
        if self.url.as_ref().is_some_and(|url| url.reveal().contains(['@', '?', '#'])) {
            return refuse(
                "url",
                "`url` is the forge's front page, such as \"https://git.example.com\", with no login or query",
            );
        }
        if self.repository.as_deref().is_some_and(|given| !is_a_repository(given)) {
            return refuse("repository", "`repository` is written \"OWNER/NAME\"");
        }
        Ok(())
    }
}
