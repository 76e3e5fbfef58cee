//! What a keeper and a daemon say to each other: lines of JSON, on a socket that never blocks.
//!
//! A daemon may meet the keepers of an older release. It gives those no new work, so only
//! [`Order::Start`] is free to change; the rest may only gain fields and kinds. Either side skips a
//! line that it cannot read.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use board::{Fault, File, LaunchId, Run, Span, Token};
use dispatcher::Report;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::agent::Invocation;
use crate::fence::Fence;

/// More than any line holds, and more than a peer that is alive leaves unread.
const MOST_BUFFERED: usize = 32 << 20;

/// The first argument that makes this program a keeper.
pub const ARGUMENT: &str = "keeper";

/// A process that SIGKILL has not ended in this time is reported, and swept at this slower pace.
pub const SURVIVOR_AFTER: Duration = Duration::from_secs(2);

/// To a keeper.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Start(Box<Launch>),
    /// SIGTERM now, and SIGKILL after the grace.
    Stop(LaunchId),
    /// The board has the last outcome, and there is no more work.
    Dismiss,
    /// Whether the timeout counts, as of this turn of the run's stopwatch.
    Clock {
        launch: LaunchId,
        turn: u32,
        counting: bool,
    },
}

impl Order {
    pub fn clock(run: &Run) -> Self {
        Self::Clock { launch: run.launch(), turn: run.stopwatch.turns, counting: run.stopwatch.is_running() }
    }
}

/// From a keeper.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// Greets each new connection, before the reports on `holding` are repeated. The keeper will never
    /// start any other launch that was sent to it before that connection was made.
    Hello {
        holding: Option<LaunchId>,
    },
    Report(LaunchId, Box<Report>),
}

/// Everything that a keeper needs to run one worker.
#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub id: LaunchId,
    /// It is not of the worker, but commits or verifies its result.
    pub is_check: bool,
    /// Empty if the preparer has all to do.
    pub argv: Vec<String>,
    /// If the worker is a coding agent, what else it is given and how to read its events.
    pub agent: Option<Box<Invocation>>,
    /// Who is to blame if the program cannot be started.
    pub program_fault: Fault,
    /// If `argv` is a profile's script for `sh`, the program that the script starts with.
    pub script_program: Option<String>,
    pub env: Vec<String>,
    /// What the git that drover itself runs gets over that.
    pub git_env: BTreeMap<String, String>,
    /// One more variable, which no other launch shares.
    pub mark: String,
    pub dir: PathBuf,
    pub dir_fault: Fault,
    /// If it has one, a preparer makes `dir` ready and then becomes the worker.
    pub preparation: Option<workspaces::Preparation>,
    /// A file to give it as its stdin, and to delete afterwards.
    pub stdin: Option<PathBuf>,
    pub token: Token,
    pub token_file: PathBuf,
    pub log: PathBuf,
    pub log_limit: u64,
    pub secrets: Vec<String>,
    /// What is left of it, as of `clock_turn`.
    pub timeout: Option<Span>,
    pub clock_turn: u32,
    /// The files that its task declares, and where to note how they stood.
    pub files: Vec<File>,
    pub baseline: PathBuf,
    pub exit_grace: Span,
    pub kill_grace: Span,
    pub limits: sys::CgroupLimits,
    pub confinement: Option<Confinement>,
    /// Only on a shared board.
    pub fence: Option<Fence>,
    /// A line for the log, ahead of its output.
    pub heading: Option<String>,
    /// It commits or checks a result, so its output is not the work's own.
    #[serde(default)]
    pub is_a_check: bool,
    pub report_output_every: Option<Span>,
}

/// The sandbox for a launch's `setup` and hooks, and for its command.
#[derive(Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub plan: sandbox::Plan,
    pub kind: workspaces::confined::WorkspaceKind,
    /// `None` for a reviewer that is not confined itself, though the result's code is.
    pub role: Option<sandbox::Role>,
}

impl Launch {
    /// Those of `env`, with its mark.
    pub(crate) fn variables(&self) -> BTreeMap<String, String> {
        self.env
            .iter()
            .chain([&self.mark])
            .filter_map(|variable| variable.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    pub(crate) fn sandbox_folders(&self) -> Option<sandbox::SandboxFolders> {
        crate::KeepersFolder::home_of_token_file(&self.token_file).map(sandbox::SandboxFolders::in_home)
    }

    /// Puts its workspace right, if a sandbox there was cut short.
    pub(crate) fn settle_workspace(&self) -> Result<(), String> {
        self.sandbox_folders().map_or(Ok(()), |folders| folders.settle(&self.dir))
    }

    /// A run that was parked keeps the baseline of its first start.
    pub(crate) fn wants_baseline(&self) -> bool {
        !self.files.is_empty() && self.id.nth == 1
    }
}

/// What is waiting to be written to a peer.
#[derive(Debug, Default)]
pub struct Outbox(Vec<u8>);

impl Outbox {
    pub fn push(&mut self, message: &impl Serialize) {
        if self.0.len() < MOST_BUFFERED && serde_json::to_writer(&mut self.0, message).is_ok() {
            self.0.push(b'\n');
        }
    }

    /// Writes what the socket will take. If the peer has gone, reading will say so.
    pub fn flush(&mut self, mut socket: &UnixStream) {
        while !self.0.is_empty() {
            match socket.write(&self.0) {
                Ok(written) => drop(self.0.drain(..written)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(_) => self.0.clear(),
            }
        }
        self.0.shrink_to(4096);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The start of a line that has not all arrived.
#[derive(Debug, Default)]
pub struct Inbox(Vec<u8>);

impl Inbox {
    /// Reads all that has arrived. Returns the messages, and whether the peer is still there.
    pub fn receive<T: DeserializeOwned>(&mut self, socket: &UnixStream) -> (Vec<T>, bool) {
        let read = socket.take(MOST_BUFFERED.saturating_sub(self.0.len()) as u64).read_to_end(&mut self.0);
        let whole = self.0.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
        let lines = self.0[..whole].split_inclusive(|&byte| byte == b'\n');
        let messages = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        self.0.drain(..whole);
        self.0.shrink_to(4096);
        (messages, read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(200))]

        #[test]
        fn messages_arrive_whole_and_in_order_past_unreadable_lines_however_they_are_split(
            sent in vec(("(?s).{0,20}", r"(\{.{0,10}\n)?"), 0..8),
            length in 1..80_usize,
        ) {
            let mut outbox = Outbox::default();
            for (message, noise) in &sent {
                outbox.0.extend(noise.bytes());
                outbox.push(message);
            }
            let (mut near, far) = UnixStream::pair().unwrap();
            far.set_nonblocking(true).unwrap();
            let (mut inbox, mut received) = (Inbox::default(), Vec::<String>::new());
            for piece in outbox.0.chunks(length) {
                near.write_all(piece).unwrap();
                let (messages, open) = inbox.receive(&far);
                received.extend::<Vec<String>>(messages);
                prop_assert!(open);
            }
            prop_assert_eq!(received, sent.into_iter().map(|(message, _)| message).collect::<Vec<_>>());
            near.write_all(b"\"never finished\"").unwrap();
            near.shutdown(std::net::Shutdown::Both).unwrap();
            prop_assert_eq!(inbox.receive::<String>(&far), (Vec::new(), false));
        }
    }
}
