//! `drover open`

use ops::board::{Result, Span};
use ops::operations;

use crate::session::Session;
use crate::session::announce;

#[derive(clap::Args)]
pub struct Open {
    /// What you are about to do
    objective: String,
    /// The files that you will edit
    #[arg(long = "file", value_name = "PATH", num_args = 1..)]
    files: Vec<String>,
    /// More about it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// A label to find it by; may be repeated
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    labels: Option<Vec<String>>,
    /// How long the locks last after your latest write [default: 2h]
    #[arg(long, value_name = "DURATION")]
    lease: Option<Span>,
}

impl Open {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let Self { objective, files, body, labels, lease } = self;
        let grant = session.perform(operations::Open { objective, files, body, labels, lease })?;
        announce::beginning(session, &grant, "opened")
    }
}
