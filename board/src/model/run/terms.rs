//! The terms of a run: its lease, its timeout and its retries.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Span, Verify};

/// The limits that a run copies when it is claimed, so that a later edit cannot change its terms.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RunLimits {
    /// It runs its task's own command.
    pub shell: bool,
    pub lease: Span,
    pub renew_on: RenewOn,
    pub timeout: Option<Span>,
    pub attempts: u32,
    pub backoff: Span,
    pub cooldown: Span,
    pub exit_grace: Span,
    pub kill_grace: Span,
    pub require_submit: bool,
    /// In bytes, for the whole process tree.
    pub memory_limit: Option<u64>,
    /// In CPUs.
    pub cpu_limit: Option<f64>,
    pub process_limit: Option<u32>,
    /// It is confined.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sandbox: bool,
    pub verify: Option<Verify>,
    /// Its task is a service, so it takes no seat.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub service: bool,
}

impl Default for RunLimits {
    fn default() -> Self {
        Self {
            shell: false,
            lease: Span::minutes(15),
            renew_on: RenewOn::Output,
            timeout: None,
            attempts: 3,
            backoff: Span::seconds(10),
            cooldown: Span::minutes(5),
            exit_grace: Span::seconds(30),
            kill_grace: Span::seconds(10),
            require_submit: false,
            memory_limit: None,
            cpu_limit: None,
            process_limit: None,
            sandbox: false,
            verify: None,
            service: false,
        }
    }
}

/// What renews a lease, besides the run's own writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RenewOn {
    Heartbeat,
    Output,
    Alive,
}
