//! One command that is to be confined, and what is heard of it meanwhile.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::path::Path;

use board::{Name, Status};
use sys::Signal;
use workspaces::confined::WorkspaceKind;

use crate::plan::{AgentAccess, Plan};

/// Whoever stops a run signals each of its processes. Those outside have to outlast the ones inside, so these wait meanwhile.
pub const STOP_SIGNALS: [Signal; 3] = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP];

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Role {
    /// The worker of this profile. It gets that profile's agent's keys, and what it leaves running may go on after it.
    Worker(Name),
    /// `verify`, whose leftovers may go on too.
    Verify,
    /// `setup`, a hook or a landing's check.
    Step,
    /// A person's command, with what that profile's worker would get. It has the caller's terminal, and Ctrl-C ends it.
    Trial(Name),
}

pub struct Job<'a> {
    pub role: Role,
    pub dir: &'a Path,
    pub kind: WorkspaceKind,
    pub program: &'a Path,
    /// It is drover that starts, and that runs the program.
    pub is_driven: bool,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub stdio: [BorrowedFd<'a>; 3],
}

pub enum Notice {
    /// A connection to this host has been refused for the first time.
    Denied(String),
    /// The command has exited, and the sandbox lasts for what it has left running.
    Exited(Status),
}

impl Job<'_> {
    /// Whether what the command leaves running may go on after it.
    pub(crate) fn waits(&self) -> bool {
        matches!(self.role, Role::Worker(_) | Role::Verify)
    }

    pub(crate) fn is_a_trial(&self) -> bool {
        matches!(self.role, Role::Trial(_))
    }

    pub(crate) fn executable<'p>(&'p self, plan: &'p Plan) -> &'p Path {
        if self.is_driven { &plan.drover } else { self.program }
    }

    pub(crate) fn agent<'p>(&self, plan: &'p Plan) -> Option<&'p AgentAccess> {
        let (Role::Worker(profile) | Role::Trial(profile)) = &self.role else { return None };
        plan.agents.iter().find(|agent| agent.profile == *profile)
    }
}
