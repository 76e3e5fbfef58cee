//! Why the daemon is not starting anything.

use board::{Queue, Remedy, Result, Span, Tx, advice};

use super::{Cause, WhyCode};
use crate::capacity::served_elsewhere;

/// What the caller found out about the daemon.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DaemonHealth {
    Healthy,
    Down,
    /// It holds its lock but has not finished a tick for this long, and says why if it knows.
    Stalled {
        pid: u32,
        silent: Span,
        trouble: Option<String>,
    },
    Stopping {
        pid: u32,
    },
}

impl DaemonHealth {
    /// Why this host's daemon will not start the tasks of `queue`, unless it is for another's to.
    pub(super) fn cause_for(&self, tx: &Tx, queue: &Queue) -> Result<Option<Cause>> {
        // With no daemon anywhere, a task that nobody can take yet will need this one too.
        let anybodys =
            queue.is_open_to(tx.here) && tx.fleet.takers(queue).is_err() && tx.others_present()?.is_empty();
        let ours =
            tx.here.is_none() || anybodys || (tx.serves(tx.here, queue) && !served_elsewhere(tx, queue)?);
        self.cause_on(tx).map(|cause| cause.filter(|_| ours))
    }

    /// As `cause`, in words that leave room for the other hosts.
    pub(super) fn cause_on(&self, tx: &Tx) -> Result<Option<Cause>> {
        if *self != Self::Down || tx.others_present()?.is_empty() {
            return Ok(self.cause());
        }
        Ok(Some(
            WhyCode::DaemonDown
                .because("no daemon is running on this host, so nothing starts here")
                .fix(Remedy::StartDaemon { host: None }),
        ))
    }

    /// Why nothing will be dispatched, if so.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Healthy => None,
            Self::Down => Some(
                WhyCode::DaemonDown
                    .because("no daemon is running, so nothing starts and no exit is recorded")
                    .fix(Remedy::StartDaemon { host: None }),
            ),
            Self::Stalled { pid, silent, trouble } => {
                let trouble = trouble.as_deref().map(|trouble| format!(": {trouble}")).unwrap_or_default();
                let message = format!(
                    "the daemon (pid {pid}) has not finished a tick for {}{trouble}",
                    silent.rounded()
                );
                Some(WhyCode::DaemonStalled.because(message).fix(advice!(
                    "read `{}`; workers outlive a daemon that is killed and started again",
                    Remedy::ReadDaemonLog { host: None }
                )))
            }
            Self::Stopping { pid } => Some(
                WhyCode::DaemonStopping
                    .because(format!("the daemon (pid {pid}) is stopping, and starts nothing new"))
                    .fix(advice!("`{}` once it has gone", Remedy::StartDaemon { host: None })),
            ),
        }
    }
}
