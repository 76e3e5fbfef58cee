//! Agents: enrolling them, the runs that they take for themselves, and the files that they hold.

use std::collections::BTreeSet;
use std::path::Path;

use board::rules::runs::claims;
use board::rules::{actors, locks};
use board::{Answer, Claimant, Code, Draft, Name, Request, Result, RunId, Span, TaskId, text};

use crate::api::declaring::*;
use crate::client::{Grant, Reach};
use crate::views::roster::{AgentStatus, LockEntry};

operations! {
    /// Let an agent own and claim tasks
    Enroll {
        name: Name,
        #[serde(default)]
        capabilities: Vec<String>,
    } -> AgentStatus,
    Declaration::new("enroll", OperatorAndAgents, Wakes).post("/agents") => enroll;

    /// Take an agent off the board
    Retire {
        name: Name,
    } -> AgentStatus,
    Declaration::new("retire", OperatorAndAgents, Wakes).post("/agents/{name}/retire") => retire;

    /// As an agent: say that it is still there
    Attend {} -> AgentStatus,
    Declaration::new("attend", AgentsAndRuns, Writes).post("/agent/heartbeat")
        .tool(Tool::for_agents("kanban_attend", &[],
            "Say that you are still here. An agent that has written nothing for a while (15 minutes by \
             default) is stale: it cannot claim or own new tasks, and others may adopt those that it owns."))
        => attend;

    /// The agents
    ListAgents {
        /// Also the last 50 who have opened work without enrolling
        #[serde(default)]
        guests: bool,
    } -> Vec<AgentStatus>,
    Declaration::read("listAgents").get("/agents") => |input, client| client.read(|tx| AgentStatus::all(tx, input.guests));

    /// As an agent: take a task, or get the error nothing_to_claim
    Claim {
        /// Leave it out for the best task that you may take.
        task: Option<TaskId>,
        /// How long the run lasts after your latest write, such as '1h'. The default is 15m.
        lease: Option<Span>,
        /// Where the worker is, for people to read.
        host: Option<String>,
        pid: Option<u32>,
    } -> Grant,
    Declaration::new("claim", Agents, Writes).post("/claim")
        .tool(Tool::for_agents("kanban_claim", &["task_id", "lease"],
            "Take a task, with its file locks, and start a run on it. It does not wait: with no task for you, \
             the error is nothing_to_claim. The operator must have enrolled you."))
        => claim;

    /// As an agent: publish a task of its own, claim it, and lock its files
    Open {
        /// What you are about to do, in one line.
        objective: String,
        /// The files that you will edit or create; not folders.
        #[serde(default)]
        files: Vec<String>,
        /// More about it.
        body: Option<String>,
        /// Labels to find it by.
        labels: Option<Vec<String>>,
        /// How long the locks last after your latest write. The default is 2h.
        lease: Option<Span>,
    } -> Grant,
    Declaration::new("open", Agents, Writes)
        .tool(Tool::for_agents("kanban_open", &["objective", "files", "body", "labels", "lease"],
            "Announce work of your own and lock its files, before your first edit. If somebody holds one of \
             them it is refused, and nothing is published. Finish with kanban_complete, or give up with \
             kanban_fail or kanban_release. It needs no enrolment."))
        => open;

    /// The files that are locked
    ListLocks {} -> Vec<LockEntry>,
    Declaration::read("listLocks").get("/locks")
        .tool(Tool::for_agents("kanban_locks", &[],
            "List the files that are locked, and who holds each."))
        => list_locks;

    /// Refuse if somebody else holds one of these files
    Guard {
        paths: Vec<String>,
        /// Add the files that are staged in git.
        #[serde(default)]
        staged: bool,
    } -> FreeFiles,
    Declaration::read("guard") => guard;
}

fn enroll(input: Enroll, client: &mut Client) -> Result<AgentStatus> {
    Enroll::write(client, &Request::Enroll { name: input.name.clone(), capabilities: input.capabilities })?;
    client.read(|tx| AgentStatus::named(tx, &input.name))
}

fn retire(input: Retire, client: &mut Client) -> Result<AgentStatus> {
    Retire::write(client, &Request::Retire { name: input.name.clone() })?;
    client.read(|tx| AgentStatus::named(tx, &input.name))
}

fn attend(_: Attend, client: &mut Client) -> Result<AgentStatus> {
    Attend::write(client, &Request::Attend)?;
    let caller = client.caller()?;
    client.read(|tx| AgentStatus::named(tx, &actors::name_of(tx, &caller)?))
}

fn claim(input: Claim, client: &mut Client) -> Result<Grant> {
    client.collect_exits()?;
    let Claim { task, lease, host, pid } = input;
    let remote =
        || Claimant { host: text::line(host.as_deref().unwrap_or("http"), 255), pid, ..Claimant::default() };
    let claimant = if client.reach == Reach::Nothing { remote() } else { local_claimant(client)? };
    if let Answer::Run(run) = Claim::write(client, &Request::Claim { task, lease, claimant })? {
        return grant(client, run);
    }
    let caller = client.caller()?;
    let paused = client.read(|tx| Ok(claims::refuse_paused(tx, &actors::name_of(tx, &caller)?).err()))?;
    let nothing = "there is no task for you to claim; `drover why` says what the others wait for";
    let code = Code::NothingToClaim;
    Err(paused.map_or(code.error(nothing), |paused| board::Error { code, ..paused }))
}

fn open(input: Open, client: &mut Client) -> Result<Grant> {
    client.collect_exits()?;
    let (title, files) = (Some(input.objective), Some(client.resolve_files(&input.files)?));
    let draft = Box::new(Draft { title, body: input.body, labels: input.labels, files, ..Draft::default() });
    let mut claimant = local_claimant(client)?;
    let mut roots: BTreeSet<String> =
        draft.files.iter().flatten().filter_map(board::File::root).cloned().collect();
    // The folder that it was started in counts only for work that names no file.
    claimant.repository.take_if(|_| draft.files.as_ref().is_some_and(|files| !files.is_empty()));
    roots.extend(claimant.repository.clone());
    let is_an_agent = matches!(client.caller()?, board::Caller::Agent(_));
    for root in roots.iter().filter(|_| is_an_agent).map(Path::new) {
        let failure = home::create_agent_tasks(root).err();
        let failure =
            failure.map(|error| format!("cannot make .agent-tasks/ in {}: {error}", root.display()));
        client.warnings.extend(failure.or_else(|| home::registry_problem(root)));
    }
    let run = Open::write(client, &Request::Open { draft, lease: input.lease, claimant })?.run()?;
    grant(client, run)
}

/// The process that started this one, and where it did so.
fn local_claimant(client: &mut Client) -> Result<Claimant> {
    let host = home::host(&client.open()?.config).name;
    let here = std::env::current_dir().ok();
    let checkout = here.as_deref().and_then(workspaces::git::WorkingTree::around);
    let repository = checkout.map(|checkout| checkout.root.to_string_lossy().into_owned());
    let dir = here.map(|dir| dir.to_string_lossy().into_owned());
    Ok(Claimant { host, pid: Some(std::os::unix::process::parent_id()), dir, repository })
}

fn grant(client: &mut Client, run: RunId) -> Result<Grant> {
    client.take_baseline(run)?;
    client.read(|tx| Grant::of(tx, run))
}

fn list_locks(_: ListLocks, client: &mut Client) -> Result<Vec<LockEntry>> {
    client.collect_exits()?;
    client.read(LockEntry::all)
}

#[derive(Serialize, JsonSchema)]
pub struct FreeFiles {
    pub free: Vec<String>,
}

fn guard(input: Guard, client: &mut Client) -> Result<FreeFiles> {
    client.collect_exits()?;
    let (mut files, caller) = (client.resolve_files(&input.paths)?, client.caller()?);
    if input.staged {
        files.extend(
            crate::brokered::confined_caller()
                .map_or_else(workspaces::git::staged_files, |caller| caller.staged_files())?,
        );
    }
    client.read(|tx| locks::guard(tx, &caller, &files))?;
    Ok(FreeFiles { free: files.iter().map(ToString::to_string).collect() })
}
