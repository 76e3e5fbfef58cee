//! A model that follows a script, served on loopback to real agents in each one's own protocol.
//!
//! It is also their proxy, and refuses to be one, so that nothing they try leaves the machine.

mod dialects;

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

use dialects::Dialect;

/// What each reply is said to have cost.
pub const TOKENS_IN: u64 = 1000;
pub const TOKENS_OUT: u64 = 100;
/// A sub-agent's replies cost this much instead.
pub const SUB_AGENT_TOKENS_IN: u64 = 50_000;

/// One reply.
#[derive(Debug, Clone)]
pub enum Step {
    /// Call one of the board's tools.
    Board(&'static str, Value),
    Shell(String),
    Say(&'static str),
    /// Start a sub-agent, whose replies are these.
    Delegate(Vec<Step>),
    /// Codex goes on meanwhile, unless it is told to wait.
    AwaitDelegate,
}

/// What every request gets instead of a reply.
#[derive(Debug, Clone, Copy)]
pub enum Refusal {
    /// With the seconds until it ends, if those are told.
    RateLimit(Option<u64>),
    Login,
    /// A status, headers with their lines' endings, and the error as JSON.
    Other(u16, &'static str, &'static str),
}

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    refusal: Option<Refusal>,
    prompts: Vec<String>,
    /// Only requests with this text are refused.
    refused_text: &'static str,
    sub_agent_script: VecDeque<Step>,
    replies: usize,
    served: u64,
    heads: Vec<String>,
    closed: bool,
}

pub struct Model {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Model {
    pub fn start(script: impl IntoIterator<Item = Step>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port on loopback");
        let state = Arc::new(Mutex::new(State { script: script.into_iter().collect(), ..State::default() }));
        let model = Self { address: listener.local_addr().expect("it is bound"), state: state.clone() };
        std::thread::spawn(move || {
            for caller in listener.incoming().flatten().take_while(|_| !lock(&state).closed) {
                let state = state.clone();
                std::thread::spawn(move || serve(&caller, &state));
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn refuse(&self, refusal: Option<Refusal>) {
        lock(&self.state).refusal = refusal;
    }

    pub fn refuse_only(&self, text: &'static str, refusal: Refusal) {
        let mut state = lock(&self.state);
        (state.refusal, state.refused_text) = (Some(refusal), text);
    }

    /// The tokens of all its replies.
    pub fn served(&self) -> u64 {
        lock(&self.state).served
    }

    /// The first line and the headers of each request.
    pub fn heads(&self) -> Vec<String> {
        lock(&self.state).heads.clone()
    }

    /// The body of each request that took a step of the script.
    pub fn prompts(&self) -> Vec<String> {
        lock(&self.state).prompts.clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        lock(&self.state).closed = true;
        let _ = TcpStream::connect(self.address);
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("nothing panics with the lock")
}

struct Response {
    status: u16,
    /// Each with its line's ending.
    headers: String,
    body: String,
}

fn serve(mut caller: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let (request, body) = read_request(caller)?;
    lock(state).heads.push(request.clone());
    let Response { status, headers, body } = match Dialect::of(&request) {
        Some(dialect) => respond(dialect, body, &mut lock(state)),
        None => Response { status: 404, headers: String::new(), body: String::new() },
    };
    write!(
        caller,
        "HTTP/1.1 {status} \r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n{body}",
        body.len()
    )
}

fn respond(dialect: Dialect, prompt: String, state: &mut State) -> Response {
    if let Some(refusal) = state.refusal.filter(|_| prompt.contains(state.refused_text)) {
        return dialect.refusal(refusal);
    }
    let request: Value = serde_json::from_str(&prompt).unwrap_or_default();
    // An agent also asks for such things as a title, and offers no tools then.
    let (step, tokens_in) = if request["tools"].as_array().is_none_or(Vec::is_empty) {
        (Some(Step::Say("Aside")), TOKENS_IN)
    } else if prompt.contains(dialects::SUB_AGENTS_JOB) && !prompt.contains("How to work") {
        (state.sub_agent_script.pop_front(), SUB_AGENT_TOKENS_IN)
    } else {
        state.prompts.push(prompt);
        (state.script.pop_front(), TOKENS_IN)
    };
    if let Some(Step::Delegate(script)) = &step {
        state.sub_agent_script = script.clone().into();
    }
    (state.replies, state.served) = (state.replies + 1, state.served + tokens_in + TOKENS_OUT);
    dialect.reply(&step.unwrap_or(Step::Say("The script is over.")), &request, state.replies, tokens_in)
}

/// The head and the body.
fn read_request(caller: &TcpStream) -> io::Result<(String, String)> {
    let mut reader = BufReader::new(caller);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    Ok((head.join("\n"), body))
}
