//! `drover claim`

use ops::board::rules::actors;
use ops::board::{Code, Request, Result, Span, TaskId, TaskState};
use ops::client::Poller;
use ops::operations;

use crate::session::Session;
use crate::session::announce;

#[derive(clap::Args)]
pub struct Claim {
    /// The task [default: the best one that you may take]
    id: Option<TaskId>,
    /// How long the run lasts after your latest write [default: 15m]
    #[arg(long, value_name = "DURATION")]
    lease: Option<Span>,
    /// Wait until there is a task to claim
    #[arg(long)]
    wait: bool,
    /// With --wait: give up after this long, with exit code 6
    #[arg(long, value_name = "DURATION", requires = "wait")]
    timeout: Option<Span>,
}

impl Claim {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let mut poller = Poller::new(self.timeout);
        loop {
            let why = match session.perform(operations::Claim {
                task: self.id,
                lease: self.lease,
                host: None,
                pid: None,
            }) {
                Ok(grant) => return announce::beginning(session, &grant, "claimed"),
                Err(refusal) if self.wait && self.may_pass(session, refusal.code)? => refusal.message,
                Err(refusal) => return Err(refusal),
            };
            if !poller.wait() {
                return Code::Timeout.fail(format!("after {}: {why}", self.timeout.unwrap_or_default()));
            }
        }
    }

    /// Whether a refusal of the named task is worth waiting out. If so, the agent is kept fresh meanwhile.
    fn may_pass(&self, session: &mut Session, code: Code) -> Result<bool> {
        let (Some(id), Code::NotClaimable | Code::LockHeld | Code::Paused) = (self.id, code) else {
            return Ok(code == Code::NothingToClaim);
        };
        let caller = session.caller()?;
        let (hope, due) = session.read(|tx| {
            let (task, Some(agent)) = (tx.task(id)?, tx.agent(&actors::name_of(tx, &caller)?)?) else {
                return Ok((false, false));
            };
            let over = task.state.is_final() || task.state == TaskState::Review;
            let halfway = Span::from_millis(tx.fleet.agent_ttl.millis() / 2);
            Ok((!over && task.route().bars(&agent).is_none(), agent.is_stale(tx.now, halfway)))
        })?;
        if hope && due {
            session.with_client(|client| client.write_unkeyed(&caller, &Request::Attend))?;
        }
        Ok(hope)
    }
}
