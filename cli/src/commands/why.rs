//! `drover why`

use board::{Result, TaskId};

use crate::output::indent;
use crate::session::Session;
use dispatcher::why;

#[derive(clap::Args)]
pub struct Why {
    /// The task [default: the whole fleet]
    pub id: Option<TaskId>,
}

impl Why {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let opened = session.open()?;
        let (pulse, problems) = (daemon::presence::look(&opened.home)?.pulse, opened.config.problems());
        let why = session.read(|tx| match self.id {
            Some(id) => why::task(tx, id, &pulse),
            None => why::fleet(tx, &pulse, &problems),
        })?;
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
