//! `drover export`

use board::Result;
use profiles::Config;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Export {}

impl Export {
    pub fn run(self, session: &mut Session) -> Result<()> {
        super::backup::require_trust(session, "export the board")?;
        let home = session.home()?;
        let contents = home.export(&Config::load(home.path()), &mut |line| session.out.value(line))?;
        super::backup::note_missing(session, &contents);
        Ok(())
    }
}
