//! What a delivery process is told, and what it answers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use board::Span;
use profiles::{Address, Format};
use serde::{Deserialize, Serialize};

/// The first argument that makes this program a delivery process.
pub const ARGUMENT: &str = "courier";

pub const CANCELLED: &str = "the delivery was called off";

/// What to deliver. It travels over a socket, since anybody can read a process's arguments.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    pub address: Address,
    pub format: Format,
    pub timeout: Span,
    pub body: String,
    /// For a command.
    pub env: BTreeMap<String, String>,
    pub dir: PathBuf,
    pub secrets: Vec<String>,
}

pub type Outcome = Result<(), Failure>;

/// Why the receiver did not take the alert.
#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub error: String,
    pub retry: Retry,
}

/// When the same alert is worth sending again.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Retry {
    AsUsual,
    /// No sooner than the receiver asked.
    After(Span),
    Never,
}

impl From<String> for Failure {
    fn from(error: String) -> Self {
        Self { error, retry: Retry::AsUsual }
    }
}
