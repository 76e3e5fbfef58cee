//! `drover heartbeat`

use board::{Answer, Request, Result};

use crate::session::Session;
use crate::task_options::prose;

#[derive(clap::Args)]
pub struct Heartbeat {
    /// How far the work has got
    #[arg(allow_hyphen_values = true, value_parser = prose)]
    pub note: Option<String>,
}

impl Heartbeat {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let answer = session.write_quietly(&Request::Heartbeat { note: self.note })?;
        let Answer::Run(id) = answer else { return session.report(&answer) };
        // The write has just recorded whatever was due.
        let reply = session.open()?.board.read(|tx| ops::worker::Reply::to(tx, id))?;
        if session.out.json {
            return session.out.value(&reply);
        }
        if !session.worker_is_quiet()? {
            session.report(&answer)?;
        }
        if reply.messages_left_out > 0 {
            let older = board::text::count(reply.messages_left_out, "older message");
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
