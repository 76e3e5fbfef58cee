//! What is known of a write without reading the board again.
//!
//! A caller that is told of a failure repeats the write, or gives up on work that is safe. So when
//! anything fails after the commit, the caller is given this, and success.

use board::{Answer, Class, Error, File, Name, Request, Result, RunId, TaskId, Time, Tx, text};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Receipt {
    /// In place of the usual JSON: the same shape, with the ids alone.
    pub json: Value,
    /// In place of the usual text: what a script would go on with.
    pub lines: Vec<String>,
    subject: String,
}

impl Default for Receipt {
    /// For a write that gives out no id.
    fn default() -> Self {
        Self { json: json!({ "stored": true }), lines: Vec::new(), subject: "the change".into() }
    }
}

impl Receipt {
    /// `None` if nothing was written.
    pub(crate) fn of(request: &Request, answer: &Answer) -> Option<Self> {
        let view = |id: u64| json!({ "id": id, "stored": true });
        let one =
            |noun: &str, id: u64| Self { json: view(id), lines: Vec::new(), subject: format!("{noun} {id}") };
        Some(match answer {
            Answer::Task(_) | Answer::Tasks(_) => {
                let ids = answer.tasks();
                let from_a_file = matches!(request, Request::Publish { drafts, .. } if drafts.iter().any(|draft| draft.place.is_some()));
                let views: Vec<Value> = ids.iter().map(|id| view(id.0)).collect();
                let json = match views.first() {
                    Some(first) if !from_a_file && !matches!(request, Request::Schedule { .. }) => {
                        first.clone()
                    }
                    Some(_) | None => views.into(),
                };
                let lines = ids.iter().map(ToString::to_string).collect();
                Self { json, lines, subject: format!("task {}", text::list(ids, 20)) }
            }
            Answer::Decided { tasks, .. } if tasks.is_empty() => return None,
            Answer::Decided { .. } => Self::default(),
            Answer::Run(id) => one("run", id.0),
            Answer::Comment(id) => one("comment", id.0),
            Answer::Question(id) => Self { lines: vec![id.to_string()], ..one("question", id.0) },
            Answer::Message(id) => one("message", id.0),
            Answer::Agent(_) | Answer::Effect(_) | Answer::Fleet => Self::default(),
            Answer::Nothing => return None,
        })
    }

    /// Of a claim, which is no use without its token.
    pub(crate) fn of_grant(grant: Grant) -> Self {
        let subject = format!("run {} of task {}", grant.run, grant.task);
        Self { lines: vec![format!("{subject}\n  token:   {}", grant.token)], json: json!(grant), subject }
    }

    /// The receipt, if there is one, with the note that takes the place of `error`. An error that is itself the answer
    /// stands, as when a report of spending has ended its run.
    pub fn in_place_of(error: Error, receipt: Option<Self>) -> Result<(Self, String)> {
        match (receipt, error.code.class()) {
            (Some(receipt), Class::Failed | Class::NotFound) => {
                let subject = &receipt.subject;
                let note =
                    format!("{subject} is stored, so do not repeat this; what came after failed: {error}");
                Ok((receipt, note))
            }
            (None, _) | (_, Class::Invalid | Class::Refused | Class::RunOver | Class::NothingYet) => {
                Err(error)
            }
        }
    }
}

/// The answer to a claim: the one place where a run's token is shown.
#[derive(Serialize, schemars::JsonSchema)]
pub struct Grant {
    pub task: TaskId,
    pub run: RunId,
    pub token: String,
    pub idempotency_key: String,
    pub agent: Name,
    pub title: String,
    pub files: Vec<String>,
    pub attempt: u32,
    pub lease_expires_at: Time,
}

impl Grant {
    pub fn of(tx: &Tx<'_>, run: RunId) -> Result<Self> {
        let run = tx.run(run)?;
        let spec = tx.task(run.task)?.spec;
        Ok(Self {
            task: run.task,
            run: run.id,
            token: run.token.reveal().into(),
            idempotency_key: spec.idempotency_key,
            agent: run.actor,
            title: spec.title,
            files: spec.files.iter().map(File::to_string).collect(),
            attempt: run.attempt,
            lease_expires_at: run.lease_expires_at,
        })
    }
}
