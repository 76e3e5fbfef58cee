//! The transport: lines of JSON-RPC on stdin and stdout, one request at a time.
//!
//! No call waits for anyone, so the next request is read only when the last is answered. That keeps
//! writes in the order sent, bounds memory under a flood, and leaves nothing unanswered at the end of
//! stdin. It also lets reading block the runtime, which has nothing else to do meanwhile.

use std::io::{self, Write};

use ops::board::text;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorCode, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde_json::Value;
use tokio::sync::watch;

use crate::frame::Frame;

/// To any other, `server/discover` included, the answer is -32601, on which clients turn to `initialize`.
const METHODS: [&str; 4] = ["initialize", "ping", "tools/list", "tools/call"];

#[derive(Default)]
pub struct Stdio {
    answering: watch::Sender<bool>,
    nobody_listens: bool,
}

impl Stdio {
    fn write(&mut self, message: &ServerJsonRpcMessage) {
        let written = serde_json::to_string(message).map_err(io::Error::from).and_then(|line| {
            let mut stdout = io::stdout().lock();
            stdout.write_all((line + "\n").as_bytes()).and_then(|()| stdout.flush())
        });
        self.nobody_listens |= written.is_err();
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.write(&message);
        self.answering.send_replace(false);
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.answering.subscribe().wait_for(|answering| !answering).await.ok()?;
        while !self.nobody_listens {
            let frame = Frame::read(&mut io::stdin().lock()).ok()??;
            match request_in(&frame) {
                Ok(Some(request)) => {
                    self.answering.send_replace(true);
                    return Some(request);
                }
                Ok(None) => {}
                Err(error) => {
                    let id = frame.id().and_then(|id| serde_json::from_value::<RequestId>(id).ok());
                    self.write(&ServerJsonRpcMessage::error(error, id));
                }
            }
        }
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The request that `frame` holds. Notifications and responses need nothing of this server: it asks
/// no questions, and a call is over before its cancellation could be read.
fn request_in(frame: &Frame) -> Result<Option<ClientJsonRpcMessage>, ErrorData> {
    let invalid = |why: &str| ErrorData::invalid_request(why.to_owned(), None);
    let line = frame.text().map_err(|error| invalid(&error.message))?;
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    let message = serde_json::from_slice(line)
        .map_err(|error| ErrorData::parse_error(format!("this line is not valid JSON: {error}"), None))?;
    let Value::Object(mut message) = message else {
        return Err(invalid("a message is one JSON object on one line; batches are not taken"));
    };
    let method = match (message.get("method").and_then(Value::as_str), message.get("id")) {
        (None, _) if message.contains_key("result") || message.contains_key("error") => return Ok(None),
        (None, _) => return Err(invalid("a request needs a `method`")),
        (Some(_), None) => return Ok(None),
        (Some(_), Some(id)) if !id.is_string() && !id.is_i64() => {
            return Err(invalid("`id` must be a string or a whole number"));
        }
        (Some(_), Some(_)) if message.get("jsonrpc").is_none_or(|version| version != "2.0") => {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        (Some(method), Some(_)) => METHODS.into_iter().find(|known| *known == method).ok_or_else(|| {
            let why = format!("there is no method {}; known: {}", text::quote(method), METHODS.join(", "));
            ErrorData::new(ErrorCode::METHOD_NOT_FOUND, why, None)
        })?,
    };
    message.retain(|_, value| !value.is_null());
    if let Some(Value::Object(params)) = message.get_mut("params") {
        params.retain(|_, value| !value.is_null());
    }
    match serde_json::from_value(message.into()) {
        Ok(ClientJsonRpcMessage::Request(request))
            if !matches!(request.request, ClientRequest::CustomRequest(_)) =>
        {
            Ok(Some(ClientJsonRpcMessage::Request(request)))
        }
        Ok(_) | Err(_) => {
            Err(ErrorData::invalid_params(format!("these are not the `params` of {method}"), None))
        }
    }
}
