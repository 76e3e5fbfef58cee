//! `drover claim`

use board::{Answer, Code, Request, Result, Span, TaskId, TaskState};

use crate::announce;
use crate::follow::Pace;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Claim {
    /// The task [default: the best one that you may take]
    pub id: Option<TaskId>,
    /// How long the run lasts after your latest write [default: 15m]
    #[arg(long, value_name = "DURATION")]
    pub lease: Option<Span>,
    /// Wait until there is a task to claim
    #[arg(long)]
    pub wait: bool,
    /// With --wait: give up after this long, with exit code 6
    #[arg(long, value_name = "DURATION", requires = "wait")]
    pub timeout: Option<Span>,
}

impl Claim {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let request =
            Request::Claim { task: self.id, lease: self.lease, claimant: announce::claimant(session)? };
        let mut pace = Pace::new(self.timeout);
        loop {
            session.collect_exits()?;
            let why = match session.write_quietly(&request) {
                Ok(Answer::Run(run)) => return announce::beginning(session, run),
                Ok(_) => {
                    let caller = session.caller()?;
                    session.read(|tx| ops::worker::why_nothing(tx, &caller))?
                }
                Err(refusal) if self.wait && self.may_pass(session, refusal.code)? => refusal.message,
                Err(refusal) => return Err(refusal),
            };
            if !self.wait {
                return Code::NothingToClaim.fail(why);
            }
            if !pace.rest() {
                return Code::Timeout.fail(format!("after {}: {why}", self.timeout.unwrap_or_default()));
            }
        }
    }

    /// Whether a refusal of the named task is worth waiting out. If so, the agent is kept fresh meanwhile.
    fn may_pass(&self, session: &mut Session, code: Code) -> Result<bool> {
        let (Some(id), Code::NotClaimable | Code::LockHeld | Code::Paused) = (self.id, code) else {
            return Ok(false);
        };
        let caller = session.caller()?;
        let (hope, due) = session.read(|tx| {
            let (task, Some(agent)) = (tx.task(id)?, tx.agent(&tx.name_of(&caller)?)?) else {
                return Ok((false, false));
            };
            let over = task.state.is_final() || task.state == TaskState::Review;
            let halfway = Span::from_millis(tx.fleet.agent_ttl.millis() / 2);
            Ok((!over && task.route().bars(&agent).is_none(), agent.is_stale(tx.now, halfway)))
        })?;
        if hope && due {
            session.write_unkeyed(&caller, &Request::Attend)?;
        }
        Ok(hope)
    }
}
