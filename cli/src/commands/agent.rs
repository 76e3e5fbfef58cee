//! `drover agent`

use ops::board::{Name, Result, Time, text};
use ops::operations;
use ops::views::roster::AgentStatus;

use crate::print::output::{cell, maybe};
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
    let agents = session.perform(operations::ListAgents {})?;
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
