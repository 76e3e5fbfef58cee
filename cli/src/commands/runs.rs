//! What a run says and asks for.

use std::path::PathBuf;

use ops::board::{Code, Dollars, Message, Result, Span, limits, text};
use ops::client::Poller;
use ops::operations;

use crate::input::task_options::free_text;
use crate::input::text_input::TextInput;
use crate::session::{Session, announce};

#[derive(clap::Args)]
pub struct Heartbeat {
    /// How far the work has got
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
    note: Option<String>,
}

impl Heartbeat {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let reply = session.perform(operations::Heartbeat { note: self.note })?;
        if session.out.json {
            return session.out.value(&reply);
        }
        if !session.worker_is_quiet()? {
            session.report(&reply.run)?;
        }
        if reply.messages_left_out > 0 {
            let older = text::count(reply.messages_left_out, "older message");
            session.out.note(format_args!("{older} will be shown once these are acknowledged"));
        }
        reply.messages.iter().try_for_each(|Message { id, from, text, .. }| {
            session.out.line(format_args!("message {id} from {from} (`drover ack {id}` once read): {text}"))
        })
    }
}

#[derive(clap::Args)]
pub struct Submit {
    /// What was done, for people and for the tasks that come after it; `-` reads stdin
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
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
        announce::end_of_run(session, operations::Submit { summary, data, artifacts: self.artifacts })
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

#[derive(clap::Args)]
pub struct Ask {
    /// What you need to know; `-` reads stdin
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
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
        let text = TextInput::default().argument(self.question, limits::NOTE)?;
        let id = session.with_client(|client| operations::Ask { text }.record(client))?;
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
                session.with_client(|client| client.collect_answer(&run, id))?;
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

#[derive(clap::Args)]
pub struct Lock {
    /// The files to add. All are taken, or none
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Lock {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let task = session.perform(operations::Lock { paths: self.paths.clone() })?;
        let added = session.with_client(|client| client.resolve_files(&self.paths))?;
        announce::new_locks(session, &task, &added)
    }
}

#[derive(clap::Args)]
#[group(required = true)]
pub struct Usage {
    /// The tokens used since the last report
    #[arg(long, value_name = "N")]
    tokens: Option<u64>,
    /// The dollars spent since the last report
    #[arg(long, value_name = "USD")]
    cost: Option<Dollars>,
}

impl Usage {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let run = session.perform(operations::Usage { tokens: self.tokens, cost_usd: self.cost })?;
        let line = format!("run {} has spent {}", run.id, run.spent);
        if session.worker_is_quiet()? { Ok(()) } else { session.out.either(&run, line) }
    }
}

#[derive(clap::Args)]
pub struct Release {
    /// Why, for the next attempt
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
    reason: String,
}

impl Release {
    pub fn run(self, session: &mut Session) -> Result<()> {
        announce::end_of_run(session, operations::Release { reason: self.reason })
    }
}

#[derive(clap::Args)]
pub struct Fail {
    /// What went wrong
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
    reason: String,
}

impl Fail {
    pub fn run(self, session: &mut Session) -> Result<()> {
        announce::end_of_run(session, operations::Fail { reason: self.reason })
    }
}
