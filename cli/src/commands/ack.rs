//! `drover ack`

use ops::board::{MessageId, Result};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Ack {
    /// The message
    message: MessageId,
}

impl Ack {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let message = session.perform(operations::Ack { message: self.message })?;
        if session.worker_is_quiet()? {
            Ok(())
        } else {
            session.out.either(&message, format_args!("message {} is acknowledged", message.id))
        }
    }
}
