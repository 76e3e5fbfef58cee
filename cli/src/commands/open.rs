//! `drover open`

use board::{Answer, Draft, Request, Result, Span};

use crate::announce;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Open {
    /// What you are about to do
    pub objective: String,
    /// The files that you will edit
    #[arg(long = "file", value_name = "PATH", num_args = 1..)]
    pub files: Vec<String>,
    /// More about it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub body: Option<String>,
    /// A label to find it by; may be repeated
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    pub labels: Option<Vec<String>>,
    /// How long the locks last after your latest write [default: 2h]
    #[arg(long, value_name = "DURATION")]
    pub lease: Option<Span>,
}

impl Open {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.collect_exits()?;
        let files = Some(self.files.iter().map(|path| ops::home::resolve_file(path)).collect::<Result<_>>()?);
        let draft = Box::new(Draft {
            title: Some(self.objective),
            body: self.body,
            labels: self.labels,
            files,
            ..Draft::default()
        });
        let claimant = announce::claimant(session)?;
        match session.write_quietly(&Request::Open { draft, lease: self.lease, claimant })? {
            Answer::Run(run) => announce::beginning(session, run),
            other => session.report(&other),
        }
    }
}
