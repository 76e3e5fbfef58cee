//! Agents: enrolling them, the runs that they take for themselves, and the files that they hold.

use board::rules::runs::claims;
use board::rules::{actors, locks};
use board::{Answer, Claimant, Code, Draft, Name, Request, Result, RunId, Span, TaskId, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Access, Callers, Declaration, Operation, Tool};
use crate::client::{Client, Reach};
use crate::views::roster::{AgentStatus, Grant, LockEntry};

/// Let an agent own and claim tasks
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Enroll {
    pub name: Name,
    #[serde(default)]
    pub capabilities: Vec<String>,
}

impl Operation for Enroll {
    type Output = AgentStatus;
    const DECLARED: Declaration =
        Declaration::new("enroll", Callers::OperatorAndAgents, Access::Wakes).post("/agents");

    fn perform(self, client: &mut Client) -> Result<AgentStatus> {
        Self::write(client, &Request::Enroll { name: self.name.clone(), capabilities: self.capabilities })?;
        client.read(|tx| AgentStatus::named(tx, &self.name))
    }
}

/// Take an agent off the board
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retire {
    pub name: Name,
}

impl Operation for Retire {
    type Output = AgentStatus;
    const DECLARED: Declaration =
        Declaration::new("retire", Callers::OperatorAndAgents, Access::Wakes).post("/agents/{name}/retire");

    fn perform(self, client: &mut Client) -> Result<AgentStatus> {
        Self::write(client, &Request::Retire { name: self.name.clone() })?;
        client.read(|tx| AgentStatus::named(tx, &self.name))
    }
}

/// As an agent: say that it is still there
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attend {}

impl Operation for Attend {
    type Output = AgentStatus;
    const DECLARED: Declaration = Declaration::new("attend", Callers::AgentsAndRuns, Access::Writes).post("/agent/heartbeat").tool(Tool::for_agents("kanban_attend", &[], "Say that you are still here. An agent that has written nothing for a while (15 minutes by default) \
         is stale: it cannot claim or own new tasks, and others may adopt those that it owns."));

    fn perform(self, client: &mut Client) -> Result<AgentStatus> {
        Self::write(client, &Request::Attend)?;
        let caller = client.caller()?;
        client.read(|tx| AgentStatus::named(tx, &actors::name_of(tx, &caller)?))
    }
}

/// The agents
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListAgents {}

impl Operation for ListAgents {
    type Output = Vec<AgentStatus>;
    const DECLARED: Declaration = Declaration::read("listAgents").get("/agents");

    fn perform(self, client: &mut Client) -> Result<Vec<AgentStatus>> {
        client.read(AgentStatus::all)
    }
}

/// As an agent: take a task, or get the error nothing_to_claim
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    /// Leave it out for the best task that you may take.
    pub task: Option<TaskId>,
    /// How long the run lasts after your latest write, such as '1h'. The default is 15m.
    pub lease: Option<Span>,
    /// Where the worker is, for people to read.
    pub host: Option<String>,
    pub pid: Option<u32>,
}

impl Operation for Claim {
    type Output = Grant;
    const DECLARED: Declaration = Declaration::new("claim", Callers::Agents, Access::Writes).post("/claim").tool(Tool::for_agents("kanban_claim", &["task_id", "lease"], "Take a task, with its file locks, and start a run on it. It does not wait: with no task for you, the \
         error is nothing_to_claim. The operator must have enrolled you."));

    fn perform(self, client: &mut Client) -> Result<Grant> {
        client.collect_exits()?;
        let claimant = match client.reach {
            Reach::Nothing => Claimant {
                host: text::line(self.host.as_deref().unwrap_or("http"), 255),
                pid: self.pid,
                dir: None,
            },
            Reach::Machine | Reach::Workspace => local_claimant(client)?,
        };
        if let Answer::Run(run) =
            Self::write(client, &Request::Claim { task: self.task, lease: self.lease, claimant })?
        {
            return grant(client, run);
        }
        let caller = client.caller()?;
        let paused = client.read(|tx| Ok(claims::refuse_paused(tx, &actors::name_of(tx, &caller)?).err()))?;
        let nothing = "there is no task for you to claim; `drover why` says what the others wait for";
        Code::NothingToClaim.fail(paused.map_or(nothing.into(), |paused| paused.message))
    }
}

/// As an agent: publish a task of its own, claim it, and lock its files
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Open {
    /// What you are about to do, in one line.
    pub objective: String,
    /// The files that you will edit or create; not folders.
    #[serde(default)]
    pub files: Vec<String>,
    /// More about it.
    pub body: Option<String>,
    /// Labels to find it by.
    pub labels: Option<Vec<String>>,
    /// How long the locks last after your latest write. The default is 2h.
    pub lease: Option<Span>,
}

impl Operation for Open {
    type Output = Grant;
    const DECLARED: Declaration =
        Declaration::new("open", Callers::Agents, Access::Writes).tool(Tool::for_agents(
            "kanban_open",
            &["objective", "files", "body", "labels", "lease"],
            "Announce work of your own and lock its files, before your first edit. If somebody holds one of \
         them it is refused, and nothing is published. Finish with kanban_complete, or give up with \
         kanban_release. It needs no enrolment.",
        ));

    fn perform(self, client: &mut Client) -> Result<Grant> {
        client.collect_exits()?;
        let (title, files) = (Some(self.objective), Some(client.resolve_files(&self.files)?));
        let draft =
            Box::new(Draft { title, body: self.body, labels: self.labels, files, ..Draft::default() });
        let claimant = local_claimant(client)?;
        let run = Self::write(client, &Request::Open { draft, lease: self.lease, claimant })?.run()?;
        grant(client, run)
    }
}

/// The process that started this one, and where it did so.
fn local_claimant(client: &mut Client) -> Result<Claimant> {
    let host = home::host(&client.open()?.config).name;
    let dir = std::env::current_dir().ok().map(|dir| dir.to_string_lossy().into_owned());
    Ok(Claimant { host, pid: Some(std::os::unix::process::parent_id()), dir })
}

fn grant(client: &mut Client, run: RunId) -> Result<Grant> {
    client.take_baseline(run)?;
    client.read(|tx| Grant::of(tx, run))
}

/// The files that are locked
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListLocks {}

impl Operation for ListLocks {
    type Output = Vec<LockEntry>;
    const DECLARED: Declaration = Declaration::read("listLocks").get("/locks").tool(Tool::for_agents(
        "kanban_locks",
        &[],
        "List the files that are locked, and who holds each.",
    ));

    fn perform(self, client: &mut Client) -> Result<Vec<LockEntry>> {
        client.collect_exits()?;
        client.read(LockEntry::all)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct FreeFiles {
    pub free: Vec<String>,
}

/// Refuse if somebody else holds one of these files
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Guard {
    pub paths: Vec<String>,
    /// Add the files that are staged in git.
    #[serde(default)]
    pub staged: bool,
}

impl Operation for Guard {
    type Output = FreeFiles;
    const DECLARED: Declaration = Declaration::read("guard");

    fn perform(self, client: &mut Client) -> Result<FreeFiles> {
        client.collect_exits()?;
        let (mut files, caller) = (client.resolve_files(&self.paths)?, client.caller()?);
        if self.staged {
            files.extend(workspaces::git::staged_files()?);
        }
        client.read(|tx| locks::guard(tx, &caller, &files))?;
        Ok(FreeFiles { free: files.iter().map(ToString::to_string).collect() })
    }
}
