//! `drover pause`

use board::{Name, Request, Result};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Pause {
    /// The profile to pause [default: the whole fleet]
    profile: Option<Name>,
}

impl Pause {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.write(&Request::Pause { profile: self.profile.clone() })?;
        let who = self.profile.as_ref().map_or("the fleet".into(), |name| format!("profile {name}"));
        session.out.either(
            &serde_json::json!({ "profile": self.profile, "paused": true }),
            format_args!("{who} is paused; running workers carry on"),
        )
    }
}
