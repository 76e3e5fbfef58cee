//! `drover mcp`

use std::path::PathBuf;

use ops::board::{Caller, Code, Result, limits};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Mcp {
    /// Serve the run whose token is in this file. It is read once, at the start
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

impl Mcp {
    pub fn run(self, session: &mut Session) -> Result<()> {
        if session.has_key() {
            return Code::Usage.fail("--key is for one write, and a server makes many; leave it out");
        }
        let caller = match &self.token_file {
            Some(path) => match ops::profiles::file::read(path, limits::KEY) {
                Ok(token) if !token.trim().is_empty() => Caller::Run(token.into()),
                unusable => {
                    let why = unusable.map_or_else(|error| error.message, |_| "it is empty".into());
                    return Code::NoIdentity.fail(format!(
                        "--token-file holds no token ({why}); a run has its own in $DROVER_AUTH_FILE"
                    ));
                }
            },
            None => session.caller()?,
        };
        ::mcp::serve(session.home()?, caller)
    }
}
