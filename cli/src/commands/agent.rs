//! `drover agent`

use board::store::RunQuery;
use board::{Answer, Name, Request, Result, Standing, TaskId, Time, Tx, text};
use serde::Serialize;

use crate::output::{cell, maybe};
use crate::session::Session;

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

#[derive(Serialize)]
struct AgentStatus {
    name: Name,
    /// `active`, `stale`, `paused` or `retired`.
    state: &'static str,
    capabilities: Vec<String>,
    heartbeat_at: Time,
    tasks: Vec<TaskId>,
}

impl AgentStatus {
    fn all(tx: &Tx<'_>) -> Result<Vec<Self>> {
        let (open, states) = (tx.runs(&RunQuery::Open)?, tx.profile_states()?);
        let status = |agent: board::Agent| Self {
            state: match agent.standing {
                Standing::Retired | Standing::Guest => "retired",
                Standing::Enrolled if agent.is_stale(tx.now, tx.fleet.agent_ttl) => "stale",
                Standing::Enrolled if states.get(&agent.name).is_some_and(|state| state.paused) => "paused",
                Standing::Enrolled => "active",
            },
            tasks: open.iter().filter(|run| run.actor == agent.name).map(|run| run.task).collect(),
            name: agent.name,
            capabilities: agent.capabilities,
            heartbeat_at: agent.heartbeat_at,
        };
        Ok(tx.agents()?.into_iter().map(status).collect())
    }
}

impl Agent {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let request = match self.action {
            Action::Enroll { name, capabilities } => Request::Enroll { name, capabilities },
            Action::Heartbeat => Request::Attend,
            Action::Retire { name } => Request::Retire { name },
            Action::List => return list(session),
        };
        let answer = session.write_quietly(&request)?;
        let agents = session.read(AgentStatus::all)?;
        let named = agents.iter().filter(|agent| answer == Answer::Agent(agent.name.clone()));
        named.into_iter().try_for_each(|agent| {
            session.out.either(agent, format_args!("agent {} is {}", agent.name, agent.state))
        })
    }
}

fn list(session: &mut Session) -> Result<()> {
    let agents = session.read(AgentStatus::all)?;
    if session.out.json {
        return session.out.value(&agents);
    }
    if agents.is_empty() {
        session.out.note("no agent is enrolled; `drover agent enroll NAME` enrols one");
        return Ok(());
    }
    let some = |list: String| maybe(Some(list).filter(|list| !list.is_empty()));
    let row = |agent: &AgentStatus| {
        let heard = format!("{} ago", Time::now().since(agent.heartbeat_at).coarse());
        vec![
            cell(&agent.name),
            cell(agent.state),
            cell(heard),
            some(text::list(&agent.tasks, 5)),
            some(agent.capabilities.join(",")),
        ]
    };
    session.out.table(&["AGENT", "STATE", "HEARD", "TASKS", "CAPABILITIES"], agents.iter().map(row))
}
