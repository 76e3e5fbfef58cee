//! The presets: ready-made profiles, which a profile can name and then change.

use serde::Deserialize;

#[derive(Debug, Deserialize, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Preset {
    Acp,
    Claude,
    Codex,
    Gemini,
    Hermes,
    Opencode,
    /// Runs each task's own command.
    Shell,
}

impl Preset {
    /// The agents' presets, each with its text: a whole profile, whose first line is a comment that names the agent.
    pub fn agents() -> impl Iterator<Item = (Self, &'static str)> {
        <Self as strum::IntoEnumIterator>::iter().filter_map(|preset| Some((preset, preset.text()?)))
    }

    pub(crate) fn text(self) -> Option<&'static str> {
        match self {
            Self::Acp => Some(include_str!("../presets/acp.toml")),
            Self::Claude => Some(include_str!("../presets/claude.toml")),
            Self::Codex => Some(include_str!("../presets/codex.toml")),
            Self::Gemini => Some(include_str!("../presets/gemini.toml")),
            Self::Hermes => Some(include_str!("../presets/hermes.toml")),
            Self::Opencode => Some(include_str!("../presets/opencode.toml")),
            Self::Shell => None,
        }
    }
}
