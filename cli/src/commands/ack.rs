//! `drover ack`

use board::{MessageId, Request, Result};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Ack {
    /// The message
    message: MessageId,
}

impl Ack {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.write_quietly(&Request::Ack { message: self.message })?;
        let message = session.read(|tx| tx.message(self.message))?;
        if session.worker_is_quiet()? {
            Ok(())
        } else {
            session.out.either(&message, format_args!("message {} is acknowledged", message.id))
        }
    }
}
