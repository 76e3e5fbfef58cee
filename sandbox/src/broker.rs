//! A confined run's socket to the board.
//!
//! A `drover` inside sends its arguments and its three streams. Outside, a broker is started for each such request: this program
//! again, with the run's token. It opens no path for the caller and starts no program, but asks the `drover` inside to.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use board::File;
use serde::{Deserialize, Serialize};

use crate::wire;

/// The first argument that makes this program a broker.
pub const ARGUMENT: &str = "sandbox-broker";
/// Inside, a folder has these two. The link names the home, and shows that this is a sandbox even where there is no broker.
pub const SOCKET: &str = "board";
pub const HOME_LINK: &str = "home";
pub(crate) const FOLDER: &str = "/run/drover";
/// With no mounts, the folder is somewhere else, and this link in `$HOME` leads there. Agents drop other variables for their tools.
pub(crate) const FOLDER_LINK: &str = ".drover-sandbox";

/// Where that folder is, if this process is in a sandbox.
pub fn folder() -> PathBuf {
    let linked = std::env::home_dir().and_then(|home| home.join(FOLDER_LINK).read_link().ok());
    linked.unwrap_or_else(|| FOLDER.into())
}

/// From inside, with stdin, stdout and stderr.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub arguments: Vec<OsString>,
    pub dir: Option<OsString>,
    /// The effects whose commands the caller is inside.
    pub effects: String,
}

/// From outside.
#[derive(Serialize, Deserialize)]
pub enum Call {
    Open(OsString),
    Create(OsString),
    ListStaged,
    /// Run the command of an effect, inside these `effects`.
    Cause {
        argv: Vec<String>,
        effects: String,
    },
    Exit(u8),
}

/// From inside, to a call.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The file comes with this.
    Opened,
    Staged(Result<Vec<File>, String>),
    Output(Vec<u8>),
    /// With the command's wait status, if that is known.
    Ended(Option<i32>),
    Failed(i32),
}

/// Starts the brokers of one sandbox.
pub(crate) struct Brokers {
    /// A daemon that is upgraded puts the new program here, and only that may know the board's format.
    program: PathBuf,
    workspace: PathBuf,
    env: BTreeMap<String, String>,
}

impl Brokers {
    /// `None` unless `env`, the confined command's, has a run's token. A broker gets the run's own variables, and the secrets to mask.
    pub fn new(plan: &crate::Plan, env: &BTreeMap<String, String>, workspace: &Path) -> Option<Self> {
        let secrets: Vec<&str> =
            env.get("DROVER_SECRETS").into_iter().flat_map(|names| names.split(' ')).collect();
        let own =
            env.iter().filter(|(name, _)| name.starts_with("DROVER_") || secrets.contains(&name.as_str()));
        let all = own.chain(&plan.outside).map(|(name, value)| (name.clone(), value.clone())).collect();
        env.contains_key("DROVER_TOKEN").then(|| Self {
            program: plan.drover.clone(),
            workspace: workspace.into(),
            env: all,
        })
    }

    pub fn serve(&self, caller: UnixStream) {
        let mut broker = Command::new(&self.program);
        broker
            .arg(ARGUMENT)
            .arg(&self.workspace)
            .env_clear()
            .envs(&self.env)
            .current_dir("/")
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let status = caller.try_clone().and_then(|socket| broker.stdin(OwnedFd::from(socket)).status());
        let code = status.ok().and_then(|status| u8::try_from(status.code()?).ok());
        let _ = wire::send(&caller, &Call::Exit(code.unwrap_or(1)), &[]);
    }
}
