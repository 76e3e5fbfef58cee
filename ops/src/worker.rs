//! What a worker is told at a claim and at a heartbeat, and what it is found to have changed.

use board::view::RunView;
use board::{Caller, File, Message, Result, Run, RunId, Task, Tx};
use serde::Serialize;
use workspaces::Baseline;

use crate::Opened;

/// The answer to a claim: the one place where a run's token is shown.
pub fn grant(run: &Run, task: &Task) -> serde_json::Value {
    serde_json::json!({
        "task": task.id,
        "run": run.id,
        "token": run.token.reveal(),
        "idempotency_key": task.spec.idempotency_key,
        "agent": run.actor,
        "title": task.spec.title,
        "files": task.spec.files.iter().map(File::to_string).collect::<Vec<_>>(),
        "attempt": run.attempt,
        "lease_expires_at": run.lease_expires_at,
    })
}

/// Why a claim found nothing.
pub fn why_nothing(tx: &Tx<'_>, caller: &Caller) -> Result<String> {
    Ok(tx.refuse_paused(&tx.name_of(caller)?).err().map_or(
        "there is no task for you to claim; `drover why` says what the others wait for".into(),
        |paused| paused.message,
    ))
}

/// The answer to a heartbeat.
#[derive(Serialize)]
pub struct Reply {
    #[serde(flatten)]
    pub run: RunView,
    pub messages: Vec<Message>,
    pub messages_left_out: usize,
}

impl Reply {
    pub fn to(tx: &Tx<'_>, run: RunId) -> Result<Self> {
        let run = tx.run(run)?;
        let (messages, messages_left_out) = tx.messages_for(&run.actor)?;
        Ok(Self { messages, messages_left_out, run: run.into() })
    }
}

impl Opened {
    /// The files that the caller's live run has changed, if it was noted how they stood before.
    pub fn changed_by(&mut self, caller: &Caller) -> Option<Vec<File>> {
        let run = self.read(|tx| tx.run_of(caller)).ok().filter(|run| run.state.is_live())?;
        Baseline::load(&self.home.baseline(run.id))?.changed().ok()
    }

    /// Drops that note for a run that has ended. A supervised run's is its daemon's to drop.
    pub fn forget_baseline(&self, run: &Run) {
        if run.pulled {
            let _ = std::fs::remove_file(self.home.baseline(run.id));
        }
    }
}
