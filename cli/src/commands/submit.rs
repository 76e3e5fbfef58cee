//! `drover submit`

use std::path::PathBuf;

use ops::board::{Code, Result, limits};

use crate::input::task_options::prose;
use crate::input::text_input::TextInput;
use crate::session::Session;
use crate::session::announce;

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
        announce::ending(session, ops::operations::Submit { summary, data, artifacts: self.artifacts })
    }
}

fn parse_data(json: &str) -> Result<serde_json::Value> {
    let data: serde_json::Value =
        serde_json::from_str(json).map_err(|error| match ops::profiles::file::check_nesting(json) {
            Err(_) => limits::NESTING.exceeded(),
            Ok(()) => Code::InvalidInput.error(format!("--data is not valid JSON: {error}")),
        })?;
    ops::input::check_numbers(json, &data)
        .map(|()| data)
        .map_err(|error| error.code.error(format!("--data {error}")))
}
