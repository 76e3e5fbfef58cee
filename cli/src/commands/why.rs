//! `drover why`

use ops::board::{Result, TaskId};
use ops::operations;

use crate::print::output::indent;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Why {
    /// The task [default: the whole fleet]
    id: Option<TaskId>,
}

impl Why {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let why = session.perform(operations::Why { task: self.id })?;
        if session.out.json {
            return session.out.value(&why);
        }
        let subject = self.id.map_or("the fleet".into(), |id| format!("task {id}"));
        session.out.line(format_args!("{subject} is {}", why.state))?;
        for reason in &why.reasons {
            session.out.line(format_args!("- {} [{}]", indent(&reason.message, 4), reason.code))?;
            reason.fix.iter().try_for_each(|fix| session.out.line(format_args!("  next: {fix}")))?;
        }
        Ok(())
    }
}
