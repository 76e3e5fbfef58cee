//! Serving one caller on stdin and stdout.
//!
//! Each call opens the home anew, as a command does, so it sees today's profiles, and the server
//! holds no connection to the board while its model thinks.

use std::sync::{Mutex, PoisonError};

use ops::board::rules::actors;
use ops::board::{Caller, Code, Error, Result, TaskId, text};
use ops::client::{Client, Reach};
use ops::home::Home;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, JsonObject, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::tool::{OFFSET, OWN_TASK, Role, Tool};
use crate::{advice, arguments, reply, transport};

const FOR_A_RUN: &str = "\
You are working on one task of a drover board, and these tools are your only way to report on it.
1. Call kanban_show first. Read the task, its prerequisites' results, earlier attempts and the thread.
2. Call kanban_heartbeat with real progress after each step. A silent run loses its lease.
3. Call kanban_lock before you edit a file that the task does not list.
4. Do not guess at a decision that is the owner's: call kanban_ask, and do what its result says.
5. Finish with exactly one of kanban_complete (done, with evidence), kanban_block (a person must act), kanban_fail or \
kanban_release (try again later). Stopping without one counts as a failure, unless you have just asked. \
A reviewer finishes with kanban_approve or kanban_reject instead.
A refused call changes nothing. After the error run_over, stop working.";

const FOR_AN_AGENT: &str = "\
You share a drover task board with people and other agents. Start with kanban_inbox.
To edit files yourself: kanban_open with every file, before the first edit; kanban_lock for more; then \
kanban_complete, which frees them. Never edit a file that somebody else holds.
To take work: kanban_claim, kanban_show, kanban_heartbeat after each step, and then one of kanban_complete, \
kanban_block or kanban_release. With several runs, pass task_id.
To hand out work: kanban_create with own=true. Its questions and its result come to kanban_inbox: reply with \
kanban_answer, check the result with kanban_show, and accept it with kanban_close.
No call waits. A refused call changes nothing. After the error run_over, stop working on that task.";

struct Server {
    home: Home,
    caller: Caller,
    role: Role,
    /// Every secret met so far. Clients hide their environment from a server, so it learns them from
    /// the daemon, which may stop or change its profiles while the run goes on.
    secrets: Mutex<Vec<String>>,
}

/// Serves `caller` on stdin and stdout, until the end of stdin.
pub fn serve(home: Home, caller: Caller) -> Result<()> {
    let server = Server::new(home, caller)?;
    let failed = |cause: &dyn std::fmt::Display| Code::Io.error(format!("cannot serve MCP: {cause}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    runtime.map_err(|error| Error::io("start the MCP server", error))?.block_on(async {
        match rmcp::serve_server(server, transport::Stdio::default()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|error| failed(&error)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(failed(&error)),
        }
    })
}

impl Server {
    fn new(home: Home, caller: Caller) -> Result<Self> {
        let home = if matches!(caller, Caller::Run(_)) { home.for_run() } else { home };
        let mut client = Client::new(home.clone(), Reach::Workspace, Ok(caller.clone()));
        let (role, mut secrets) = match &caller {
            Caller::Operator => {
                return Code::NoIdentity.fail(
                    "`mcp` never acts as the operator: give --as NAME for an agent, or --token-file FILE for a run",
                );
            }
            Caller::Agent(name) => {
                name.clone().for_worker()?;
                client.read(|tx| tx.fleet.refuse_as_agent(name))?;
                (Role::Agent, Vec::new())
            }
            Caller::Run(_) => {
                let (elsewhere, run) =
                    client.read(|tx| actors::run_of(tx, &caller).map(|run| (tx.is_elsewhere(&run), run)))?;
                let worker = run.place.pid.filter(|_| !run.pulled && !elsewhere && run.state.is_live());
                let mut secrets = worker.map(ops::home::worker_secrets).unwrap_or_default();
                // On the board, it would give this run's rights to every reader.
                secrets.push(run.token.reveal().to_owned());
                (Role::Run, secrets)
            }
        };
        secrets.extend(client.secrets);
        Ok(Self { home, caller, role, secrets: Mutex::new(secrets) })
    }

    fn tools(&self) -> impl Iterator<Item = Tool> {
        Tool::all().filter(|tool| tool.serves(self.role))
    }

    fn call(&self, tool: &Tool, given: JsonObject) -> Result<CallToolResult> {
        if !tool.serves(self.role) {
            return Code::NotAllowed.fail(format!(
                "{} is for members, and this is a run; say what is needed with kanban_ask or kanban_block",
                tool.declared.name
            ));
        }
        let mut input = arguments::to_input(tool, self.role, given)?;
        let [offset, task] =
            [OFFSET, OWN_TASK].map(|name| input.shift_remove(name).and_then(|value| value.as_u64()));
        let mut secrets = self.secrets.lock().unwrap_or_else(PoisonError::into_inner);
        let mut client = Client::new(self.home.clone(), Reach::Workspace, Ok(self.caller.clone()));
        client.secrets.clone_from(&secrets);
        let run = tool.is_for_a_run().then(|| client.enter_run(task.map(TaskId))).transpose();
        let output = run.and_then(|run| {
            Ok(advice::for_a_model(
                tool,
                tool.entry.call(&mut client, input.into())?,
                run.as_ref(),
                self.role,
            ))
        });
        *secrets = client.secrets;
        let notes = [client.notes, client.warnings].concat();
        reply::success(tool, output?, notes, offset.map(|offset| offset as usize))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("drover", env!("CARGO_PKG_VERSION")))
            .with_instructions(match self.role {
                Role::Run => FOR_A_RUN,
                Role::Agent => FOR_AN_AGENT,
            })
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools().map(|tool| tool.describe(self.role)).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = Tool::all().find(|tool| tool.declared.name == request.name) else {
            let hint = text::suggest(&request.name, self.tools().map(|tool| tool.declared.name));
            let message = format!("there is no tool {}; {hint}", text::quote(&request.name));
            return Err(ErrorData::invalid_params(message, None));
        };
        let outcome = self.call(&tool, request.arguments.unwrap_or_default());
        Ok(outcome.unwrap_or_else(|error| reply::refusal(&error, self.role)).into())
    }
}
