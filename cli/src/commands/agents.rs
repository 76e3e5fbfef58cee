//! Agents: enrolling them, their runs and their locks, and serving them over MCP.

use std::path::PathBuf;

use ops::board::rules::actors;
use ops::board::{Caller, Code, Name, Request, Result, Span, TaskId, TaskState, Time, limits, text};
use ops::client::Poller;
use ops::operations;

use crate::print::output::{cell, maybe};
use crate::session::{Session, announce};

#[derive(clap::Args)]
pub struct Agent {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Let an agent own and claim tasks. Enrolling again replaces its capabilities
    #[command(alias = "enrol", after_help = "Example:\n  drover agent enroll reviewer --capability rust")]
    Enroll {
        name: Name,
        /// Something that tasks may need of it; repeat it, or use commas
        #[arg(long = "capability", value_name = "CAPABILITY", value_delimiter = ',')]
        capabilities: Vec<String>,
    },
    /// Say that this agent is still there. Any other write says so too
    #[command(after_help = "Example:\n  drover agent heartbeat --as reviewer")]
    Heartbeat,
    /// Take an agent off the board. Its tasks can then be adopted
    #[command(after_help = "Example:\n  drover agent retire reviewer")]
    Retire { name: Name },
    /// List the agents, and what each is working on
    #[command(after_help = "Example:\n  drover agent list")]
    List,
}

impl Agent {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let agent = match self.action {
            Action::Enroll { name, capabilities } => {
                session.perform(operations::Enroll { name, capabilities })
            }
            Action::Heartbeat => session.perform(operations::Attend {}),
            Action::Retire { name } => session.perform(operations::Retire { name }),
            Action::List => return list(session),
        }?;
        session.out.either(&agent, format_args!("agent {} is {}", agent.name, agent.state))
    }
}

fn list(session: &mut Session) -> Result<()> {
    let agents = session.perform(operations::ListAgents { guests: false })?;
    let some = |list: String| maybe(Some(list).filter(|list| !list.is_empty()));
    let none = "no agent is enrolled; `drover agent enroll NAME` enrols one";
    session.out.list(&agents, none, &["AGENT", "STATE", "HEARD", "TASKS", "CAPABILITIES"], |agent| {
        let heard = format!("{} ago", Time::now().since(agent.heartbeat_at).coarse());
        let (tasks, capabilities) = (text::list(&agent.tasks, 5), agent.capabilities.join(","));
        vec![cell(&agent.name), cell(agent.state), cell(heard), some(tasks), some(capabilities)]
    })
}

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
            let claim = operations::Claim { task: self.id, lease: self.lease, host: None, pid: None };
            let why = match session.perform(claim) {
                Ok(grant) => return announce::new_run(session, &grant, "claimed"),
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
        let (possible, due) = session.read(|tx| {
            let (task, Some(agent)) = (tx.task(id)?, tx.agent(&actors::name_of(tx, &caller)?)?) else {
                return Ok((false, false));
            };
            let over = task.state.is_final() || matches!(task.state, TaskState::Review | TaskState::Landing);
            let halfway = Span::from_millis(tx.fleet.agent_ttl.millis() / 2);
            Ok((!over && task.route().why_not_for(&agent).is_none(), agent.is_stale(tx.now, halfway)))
        })?;
        if possible && due {
            session.with_client(|client| client.write_unkeyed(&Request::Attend))?;
        }
        Ok(possible)
    }
}

#[derive(clap::Args)]
pub struct Open {
    /// What you are about to do
    objective: String,
    /// The files that you will edit
    #[arg(long = "file", value_name = "PATH", num_args = 1..)]
    files: Vec<String>,
    /// More about it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// A label to find it by; may be repeated
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    labels: Option<Vec<String>>,
    /// How long the locks last after your latest write [default: 2h]
    #[arg(long, value_name = "DURATION")]
    lease: Option<Span>,
}

impl Open {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let Self { objective, files, body, labels, lease } = self;
        let grant = session.perform(operations::Open { objective, files, body, labels, lease })?;
        announce::new_run(session, &grant, "opened")
    }
}

#[derive(clap::Args)]
pub struct Locks {}

impl Locks {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let locks = session.perform(operations::ListLocks {})?;
        let now = Time::now();
        session.out.list(&locks, "no file is locked", &["TASK", "HOLDER", "HELD", "LEASE", "FILE"], |lock| {
            let held = now.since(lock.acquired_at).coarse();
            let left = lock.lease_expires_at.map(|end| end.since(now).coarse());
            vec![cell(lock.task), cell(&lock.actor), cell(held), maybe(left), cell(lock.file.key())]
        })
    }
}

#[derive(clap::Args)]
pub struct Guard {
    /// The files about to be edited
    #[arg(required_unless_present = "staged", value_name = "PATH")]
    paths: Vec<String>,
    /// Check the files that are staged in git, as a pre-commit hook
    #[arg(long)]
    staged: bool,
}

impl Guard {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let files = session.perform(operations::Guard { paths: self.paths, staged: self.staged })?;
        if !session.out.json && (self.staged || !session.out.terminal) {
            return Ok(());
        }
        session.out.either(&files, format_args!("nobody else holds {}", text::list(&files.free, 10)))
    }
}

#[derive(clap::Args)]
pub struct Mcp {
    /// Serve the run whose token is in this file. It is read once, at the start
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

impl Mcp {
    pub fn run(self, session: &mut Session) -> Result<()> {
        if session.globals.key.is_some() {
            return Code::Usage.fail("--key is for one write, and a server makes many; leave it out");
        }
        let caller = match self.token_file.as_ref().filter(|_| ops::brokered::confined_caller().is_none()) {
            Some(path) => match ops::profiles::file::read(path, limits::KEY) {
                Ok(token) if !token.trim().is_empty() => Caller::Run(token.into()),
                unusable => {
                    let why = unusable.map_or_else(|error| error.message, |_| "it is empty".into());
                    return Code::NoIdentity.fail(format!(
                        "--token-file holds no token ({why}); a run has its own in $DROVER_AUTH_FILE"
                    ));
                }
            },
            None => session.caller()?,
        };
        ::mcp::serve(session.home()?, caller)
    }
}
