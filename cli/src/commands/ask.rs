//! `drover ask`

use ops::board::{Caller, Code, Request, Result, Span};
use ops::operations;

use crate::input::task_options::prose;
use crate::session::Session;
use ops::client::Poller;

#[derive(clap::Args)]
pub struct Ask {
    /// What you need to know
    #[arg(allow_hyphen_values = true, value_parser = prose)]
    question: String,
    /// Print the question's id and return. A supervised worker that then exits with 0 is parked: its
    /// seat is freed, and it is started again with the answer in its brief
    #[arg(long)]
    no_wait: bool,
    /// Stop waiting after this long, with exit code 6. Asking the same again resumes the wait
    #[arg(long, value_name = "DURATION", conflicts_with = "no_wait")]
    timeout: Option<Span>,
}

impl Ask {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let id = session.with_client(|client| operations::Ask { text: self.question }.record(client))?;
        let look = |session: &mut Session| session.read(|tx| tx.question_with_run(id));
        if self.no_wait {
            let (_, question) = look(session)?;
            return session.out.either(&question, id);
        }
        // Success would pass for an answer.
        session.out.receipt = None;
        let mut poller = Poller::new(self.timeout);
        loop {
            let (run, question) = look(session).map_err(|error| {
                error.within(format_args!("question {id} is stored, and asking the same again waits for it"))
            })?;
            run.require_live()?;
            if let Some(answer) = &question.answer {
                session.with_client(|client| {
                    client.write_unkeyed(&Caller::Run(run.token), &Request::Collect { question: id })
                })?;
                return session.out.either(&question, answer);
            }
            if !poller.wait() {
                return Code::Timeout.fail(format!(
                    "question {id} has no answer yet; it stays open, and asking the same again waits for it"
                ));
            }
        }
    }
}
