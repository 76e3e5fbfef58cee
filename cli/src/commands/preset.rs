//! `drover preset`

use ops::board::{Code, Result, text};
use serde_json::json;

use crate::print::output::cell;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Preset {
    /// The preset to print, as a profile that you can save and change [default: list them]
    name: Option<String>,
}

impl Preset {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let all: Vec<_> =
            ops::profiles::Preset::agents().map(|(name, toml)| (name.to_string(), toml)).collect();
        let agent = |toml: &'static str| toml.lines().next().unwrap_or_default().trim_start_matches("# ");
        let entry = |(name, toml): &(String, &'static str)| json!({ "name": name, "agent": agent(toml), "toml": toml });
        let Some(wanted) = self.name else {
            return if session.out.json {
                session.out.value(&all.iter().map(entry).collect::<Vec<_>>())
            } else {
                session.out.table(
                    &["PRESET", "AGENT"],
                    all.iter().map(|(name, toml)| vec![cell(name), cell(agent(toml))]),
                )
            };
        };
        match all.iter().find(|(name, _)| *name == wanted) {
            Some(found) => session.out.either(&entry(found), found.1.trim_end()),
            None => {
                let hint = text::suggest(&wanted, all.iter().map(|(name, _)| name.as_str()));
                Code::InvalidInput
                    .fail(format!("there is no agent's preset {}; {hint}", text::quote(&wanted)))
            }
        }
    }
}
