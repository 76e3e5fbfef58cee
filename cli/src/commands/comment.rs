//! `drover comment`

use ops::board::{Result, limits};
use ops::operations;

use crate::input::task_options::prose;
use crate::input::text_input::TextInput;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Comment {
    /// The task. A run may leave it out for its own, or name a prerequisite
    #[arg(value_name = "ID", allow_hyphen_values = true, value_parser = prose)]
    first: String,
    /// The comment; `-` reads stdin
    #[arg(value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
    second: Option<String>,
    /// Make it a review note: the task cannot be closed until `drover resolve` settles it
    #[arg(long)]
    review: bool,
    #[command(flatten)]
    input: TextInput,
}

impl Comment {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let (task, text) = session.id_and_text(self.first, self.second, "comment")?;
        let text = self.input.argument(text, limits::COMMENT)?;
        let comment = session.perform(operations::Comment { task, text, review: self.review })?;
        if session.worker_is_quiet()? { Ok(()) } else { session.report(&comment) }
    }
}
