//! `drover pause`

use ops::board::{Name, Result};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Pause {
    /// The profile to pause [default: the whole fleet]
    profile: Option<Name>,
}

impl Pause {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let state = session.perform(operations::Pause { profile: self.profile })?;
        let who = state.profile.as_ref().map_or("the fleet".into(), |name| format!("profile {name}"));
        session.out.either(&state, format_args!("{who} is paused; running workers carry on"))
    }
}
