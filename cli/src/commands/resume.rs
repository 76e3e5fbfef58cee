//! `drover resume`

use board::{Name, Request, Result, text};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Resume {
    /// The profile to resume [default: the fleet, with every hold; profiles paused by name stay paused]
    profile: Option<Name>,
}

impl Resume {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.write(&Request::Resume { profile: self.profile.clone() })?;
        let who = self.profile.as_ref().map_or("the fleet".into(), |name| format!("profile {name}"));
        session.out.either(
            &serde_json::json!({ "profile": self.profile, "paused": false }),
            format_args!("{who} is resumed"),
        )?;
        let (fleet_paused, states) = session.read(|tx| Ok((tx.fleet_paused()?, tx.profile_states()?)))?;
        let paused: Vec<Name> =
            states.into_values().filter(|state| state.paused).map(|state| state.name).collect();
        if fleet_paused {
            session.out.note("the whole fleet is still paused; `drover resume` ends that");
        } else if self.profile.is_none() && !paused.is_empty() {
            session.out.note(format_args!(
                "still paused by name: {}; `drover resume NAME` ends that",
                text::list(&paused, 20)
            ));
        }
        Ok(())
    }
}
