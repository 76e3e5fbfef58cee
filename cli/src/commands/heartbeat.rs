//! `drover heartbeat`

use ops::board::Result;
use ops::operations;

use crate::input::task_options::prose;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Heartbeat {
    /// How far the work has got
    #[arg(allow_hyphen_values = true, value_parser = prose)]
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
            let older = ops::board::text::count(reply.messages_left_out, "older message");
            session.out.note(format_args!("{older} will be shown once these are acknowledged"));
        }
        reply.messages.iter().try_for_each(|message| {
            session.out.line(format_args!(
                "message {0} from {1} (`drover ack {0}` once read): {2}",
                message.id, message.from, message.text
            ))
        })
    }
}
