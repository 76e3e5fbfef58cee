//! `drover submit`

use std::path::{Path, PathBuf};

use board::{Code, Request, Result, Submission, limits};

use crate::announce;
use crate::artifacts::Copies;
use crate::session::Session;
use crate::task_options::prose;
use crate::text_input::TextInput;

#[derive(clap::Args)]
pub struct Submit {
    /// What was done, for people and for the tasks that come after it; `-` reads stdin
    #[arg(allow_hyphen_values = true, value_parser = prose)]
    summary: Option<String>,
    /// The result as JSON, for programs; `-` reads stdin
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    data: Option<String>,
    /// A file to keep with the result, after the workspace is gone; may be repeated
    #[arg(long = "artifact", value_name = "PATH")]
    artifacts: Vec<PathBuf>,
    #[command(flatten)]
    input: TextInput,
}

impl Submit {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let summary =
            self.summary.map(|summary| self.input.argument(summary, limits::SUMMARY)).transpose()?;
        let data = self.data.map(|data| parse_data(&self.input.argument(data, limits::DATA)?)).transpose()?;
        hand_in(session, summary, data, &self.artifacts, None)
    }
}

/// Submits the caller's result. With `within`, its artifacts' paths start in that folder, and cannot leave it.
pub fn hand_in(
    session: &mut Session,
    summary: Option<String>,
    data: Option<serde_json::Value>,
    artifacts: &[PathBuf],
    within: Option<&Path>,
) -> Result<()> {
    if artifacts.is_empty() {
        return announce::ending(session, |changed| Request::Submit {
            result: Submission { summary, data, artifacts: Vec::new() },
            changed,
        });
    }
    session.speak_for_a_run()?;
    let caller = session.caller()?;
    let run = session.read(|tx| tx.run_of(&caller))?;
    let (folder, secrets) = (session.home()?.artifacts(run.id), session.secrets()?);
    let copies = session.patiently(|_| Copies::make(&folder, artifacts, within, &secrets))?;
    session.patiently(|session| copies.upload(&mut session.open()?.board, run.id))?;
    let result = Submission { summary, data, artifacts: copies.artifacts.clone() };
    let submitted = announce::ending(session, |changed| Request::Submit { result, changed });
    // The board has the last word, since even a write that reports failure may have been made.
    let stored =
        session.read(|tx| tx.run(run.id)).map_or_else(|_| copies.artifacts.clone(), |run| run.artifacts);
    copies.keep(&stored);
    submitted
}

fn parse_data(json: &str) -> Result<serde_json::Value> {
    let data: serde_json::Value = serde_json::from_str(json).map_err(|error| match error.to_string() {
        said if said.starts_with("recursion limit") => limits::NESTING.exceeded(),
        said => Code::InvalidInput.error(format!("--data is not valid JSON: {said}")),
    })?;
    ops::input::check_numbers(json, &data)
        .map(|()| data)
        .map_err(|error| error.code.error(format!("--data {error}")))
}
