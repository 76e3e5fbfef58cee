//! `drover resume`

use ops::board::{Name, Result};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Resume {
    /// The profile to resume [default: the fleet, with every hold; profiles paused by name stay paused]
    profile: Option<Name>,
}

impl Resume {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let state = session.perform(operations::Resume { profile: self.profile })?;
        let who = state.profile.as_ref().map_or("the fleet".into(), |name| format!("profile {name}"));
        session.out.either(&state, format_args!("{who} is resumed"))
    }
}
