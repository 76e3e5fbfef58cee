//! `drover completions`

use clap::CommandFactory;
use ops::board::Result;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, session: &mut Session) -> Result<()> {
        // Not straight to stdout: the generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "drover", &mut script);
        let script = String::from_utf8_lossy(&script);
        let whole = serde_json::json!({ "shell": self.shell.to_string(), "script": script });
        session.out.either(&whole, script.trim_end())
    }
}
