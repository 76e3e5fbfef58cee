//! `drover answer`

use ops::board::{QuestionId, Result, limits};
use ops::operations;

use crate::input::task_options::prose;
use crate::input::text_input::TextInput;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Answer {
    /// The question
    question: QuestionId,
    /// The answer; `-` reads stdin. From the operator on an agent's task, it is a proposal to that agent
    #[arg(required_unless_present = "accept", allow_hyphen_values = true, value_parser = prose)]
    text: Option<String>,
    /// Make the operator's proposal your answer
    #[arg(long, conflicts_with = "text")]
    accept: bool,
    #[command(flatten)]
    input: TextInput,
}

impl Answer {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let text = self.text.map(|text| self.input.argument(text, limits::COMMENT)).transpose()?;
        session.perform_and_report(operations::AnswerQuestion {
            question: self.question,
            text,
            accept: self.accept,
        })
    }
}
