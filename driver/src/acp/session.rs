//! The requests that make one turn: initialize, log in, open the session, choose the model, and prompt.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::{ChildStdin, ChildStdout};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    AuthenticateRequest, CancelNotification, ContentBlock, InitializeRequest, LoadSessionRequest, McpServer,
    McpServerStdio, NewSessionRequest, PromptRequest, RequestPermissionRequest, RequestPermissionResponse,
    SessionConfigOption, SessionConfigOptionCategory, SessionId, SetSessionConfigOptionRequest, TextContent,
};
use agent_client_protocol::{Agent, Client, Error, ErrorCode, JsonRpcRequest, UntypedMessage};
use board::Spend;
use keeper::agent::DriverJob;
use profiles::agent::{LoginMethod, value_if_on};
use serde_json::json;

use super::permissions;
use super::transport::{self, Shared};
use crate::events::Event;

/// A program that is waiting for something else would otherwise hold its seat for the whole lease.
const TIME_TO_INITIALIZE: Duration = Duration::from_secs(120);
const TIME_TO_CANCEL: Duration = Duration::from_secs(1);
/// How long after the agent's exit its last lines may take.
const LAST_LINES: Duration = Duration::from_secs(1);

pub enum Outcome {
    Finished,
    /// An event has said why.
    Failed,
    /// The driver was told to terminate.
    Stopped,
    /// Its exit is all there is to go by.
    AgentLeft,
}

/// A request that was not answered as it should be.
struct Refusal(&'static str, Error);

/// Has one turn with the agent. `exited` becomes readable when that has exited, and `stop` when the turn is to be cancelled.
pub fn converse(
    job: &Arc<DriverJob>,
    input: ChildStdin,
    output: ChildStdout,
    [exited, stop]: [&UnixStream; 2],
    conversation: &OnceLock<String>,
) -> Outcome {
    let (shared, has_spoken) = (Arc::new(Shared::default()), OnceLock::new());
    let talk = async {
        let (for_handler, exited) = (job.clone(), sys::watch_readable(exited.try_clone()?)?);
        let stop = sys::watch_readable(stop.try_clone()?)?;
        let client = Client.v1().on_receive_request(
            async move |request: RequestPermissionRequest, responder, _| {
                let job = for_handler.clone();
                let decision =
                    tokio::task::spawn_blocking(move || permissions::decide(&job.invocation, &request));
                responder.respond(RequestPermissionResponse::new(
                    decision.await.map_err(Error::into_internal_error)?,
                ))
            },
            agent_client_protocol::on_receive_request!(),
        );
        let turn = client.connect_with(
            transport::connect(input, output, &shared)?,
            async |agent: ConnectionTo<Agent>| {
                let turn = Turn { agent, job, shared: &shared, has_spoken: &has_spoken };
                let mut taken = std::pin::pin!(turn.take(conversation));
                tokio::select! { ended = &mut taken => return Ok(Some(ended)), _ = stop.readable() => {} }
                if let Some(session) = conversation.get() {
                    turn.agent.send_notification(CancelNotification::new(session.clone()))?;
                    if let Ok(Ok(Event::Finished { tokens: Some(tokens), .. })) =
                        tokio::time::timeout(TIME_TO_CANCEL, taken).await
                    {
                        Event::Usage(Spend { tokens, ..Spend::default() }).tell();
                    }
                }
                Ok(None)
            },
        );
        let gone = async {
            let _ = exited.readable().await;
            tokio::time::sleep(LAST_LINES).await;
        };
        std::io::Result::Ok(tokio::select! { turn = turn => turn.ok().flatten(), () = gone => None })
    };
    let ended = sys::runtime().and_then(|runtime| {
        let ended = runtime.block_on(talk);
        // A question may still be waiting for its answer.
        runtime.shutdown_background();
        ended
    });
    if sys::wait_readable([stop.as_fd()], Some(Duration::ZERO))[0] && !matches!(ended, Ok(Some(Ok(_)))) {
        return Outcome::Stopped;
    }
    let failure = |message| {
        if has_spoken.get().is_some() { Event::Failed { message } } else { Event::Broken { message } }
    };
    let (event, outcome) = match (ended, shared.fault.get()) {
        (Ok(Some(Ok(finished))), _) => (finished, Outcome::Finished),
        (_, Some(fault)) => (failure(format!("it does not keep to ACP: {fault}")), Outcome::Failed),
        (Err(error), _) => {
            (Event::Broken { message: format!("cannot talk to it: {error}") }, Outcome::Failed)
        }
        (Ok(Some(Err(Refusal(request, error)))), _)
            if !agent_client_protocol::is_incoming_transport_closed(&error) =>
        {
            let data = error
                .data
                .map(|data| format!(": {}", data.as_str().map_or_else(|| data.to_string(), str::to_owned)));
            let message = error.message + &data.unwrap_or_default();
            (Event::Refused { request, code: error.code.into(), message }, Outcome::Failed)
        }
        // Its last line on stderr says why.
        (Ok(Some(Err(_)) | None), _) if has_spoken.get().is_none() => {
            (Event::Broken { message: String::new() }, Outcome::AgentLeft)
        }
        (Ok(Some(Err(_)) | None), _) => return Outcome::AgentLeft,
    };
    event.tell();
    outcome
}

struct Turn<'a> {
    agent: ConnectionTo<Agent>,
    job: &'a DriverJob,
    shared: &'a Shared,
    has_spoken: &'a OnceLock<()>,
}

impl Turn<'_> {
    async fn ask<R: JsonRpcRequest>(&self, name: &'static str, request: R) -> Result<R::Response, Refusal> {
        self.agent.send_request(request).block_task().await.map_err(|error| Refusal(name, error))
    }

    async fn take(&self, conversation: &OnceLock<String>) -> Result<Event, Refusal> {
        let refusal = |why: &str| Refusal("initialize", Error::new(ErrorCode::INTERNAL_ERROR, why));
        let hello = self.ask("initialize", InitializeRequest::new(ProtocolVersion::V1));
        let hello = tokio::time::timeout(TIME_TO_INITIALIZE, hello).await;
        let hello = hello
            .map_err(|_| refusal("it has not answered; does its `command` start it in its ACP mode?"))??;
        if hello.protocol_version != ProtocolVersion::V1 {
            return Err(refusal("it does not speak version 1 of ACP"));
        }
        let _ = self.has_spoken.set(());
        let (session, options) = self.log_in_and_open().await?;
        let _ = conversation.set(session.to_string());
        // The id is of no use unless it can be loaded. Without one, the next launch gets the whole brief.
        if hello.agent_capabilities.load_session {
            Event::Conversation { id: session.to_string() }.tell();
        }
        self.choose_model(&session, options.unwrap_or_default()).await?;
        let brief = ContentBlock::Text(TextContent::new(self.job.brief.clone()));
        let reply = self.ask("session/prompt", PromptRequest::new(session, vec![brief])).await?;
        Ok(Event::Finished {
            stop_reason: json!(reply.stop_reason),
            tokens: reply.usage.map(|usage| usage.total_tokens),
        })
    }

    async fn log_in_and_open(&self) -> Result<(SessionId, Option<Vec<SessionConfigOption>>), Refusal> {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect();
        let applies = |login: &&LoginMethod| {
            login.with.as_ref().is_none_or(|name| value_if_on(&variables, name).is_some())
        };
        let Some(login) = self.job.invocation.agent.authenticate.iter().find(applies) else {
            return self.open().await;
        };
        if !login.always {
            match self.open().await {
                Err(Refusal(_, error)) if error.code == ErrorCode::AUTH_REQUIRED => {}
                opened => return opened,
            }
        }
        self.ask("authenticate", AuthenticateRequest::new(login.method.clone())).await?;
        self.open().await
    }

    async fn open(&self) -> Result<(SessionId, Option<Vec<SessionConfigOption>>), Refusal> {
        let value = |name| self.job.invocation.value(name).unwrap_or_default().to_owned();
        let arguments =
            vec!["--home".into(), value("home"), "mcp".into(), "--token-file".into(), value("token_file")];
        let servers = vec![McpServer::Stdio(McpServerStdio::new("drover", value("drover")).args(arguments))];
        let dir = std::env::current_dir()
            .map_err(|error| Refusal("session/new", Error::into_internal_error(error)))?;
        let Some(id) = self.job.invocation.value("conversation").map(|id| SessionId::new(id.to_owned()))
        else {
            let new = self.ask("session/new", NewSessionRequest::new(dir).mcp_servers(servers)).await?;
            return Ok((new.session_id, new.config_options));
        };
        self.shared.is_replaying.store(true, Ordering::Relaxed);
        let loaded =
            self.ask("session/load", LoadSessionRequest::new(id.clone(), dir).mcp_servers(servers)).await;
        self.shared.is_replaying.store(false, Ordering::Relaxed);
        Ok((id, loaded?.config_options))
    }

    /// Agents that offer no option for it have an older request.
    async fn choose_model(
        &self,
        session: &SessionId,
        options: Vec<SessionConfigOption>,
    ) -> Result<(), Refusal> {
        let invocation = &self.job.invocation;
        let Some(model) = invocation.value("model").filter(|_| !invocation.agent.mentions("model")) else {
            return Ok(());
        };
        match options.into_iter().find(|option| option.category == Some(SessionConfigOptionCategory::Model)) {
            Some(option) => self
                .ask("model", SetSessionConfigOptionRequest::new(session.clone(), option.id, model))
                .await
                .map(drop),
            None => {
                let request = UntypedMessage::new(
                    "session/set_model",
                    json!({ "sessionId": session, "modelId": model }),
                );
                self.ask("model", request.map_err(|error| Refusal("model", error))?).await.map(drop)
            }
        }
    }
}
