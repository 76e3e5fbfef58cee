//! Idempotency keys: the same request under the same key gets the first answer again.

use serde::{Deserialize, Serialize};

use super::actors::Actor;
use super::input;
use crate::store::{Shelf, encode};
use crate::{Answer, Code, Request, Result, Time, Tx, WriteTx, limits, record, text};

#[derive(Serialize, Deserialize)]
pub struct IdempotencyKey {
    /// A digest, since a key is the caller's text and may hold anything.
    key: String,
    fingerprint: String,
    pub answer: Answer,
    pub at: Time,
}

record!(IdempotencyKey, Shelf::Key, key: |it| it.key.clone());

/// What makes two requests the same. A run's writes differ from another run's, but a retry that
/// publishes or comments as the earlier attempt did is making the same request.
pub(super) fn fingerprint(actor: &Actor, request: &Request) -> Result<String> {
    let author = match actor {
        _ if matches!(request, Request::Publish { drafts, .. } if drafts.iter().all(|draft| draft.own != Some(true))) => {
            String::new()
        }
        Actor::Operator | Actor::Agent(_) => actor.name().to_string(),
        // An agent that names a task speaks as its run only while that lives, and is the same author after.
        Actor::Run(run)
            if run.pulled
                && matches!(
                    request,
                    Request::Block { task: Some(_), .. } | Request::Comment { task: Some(_), .. }
                ) =>
        {
            run.actor.to_string()
        }
        Actor::Run(run) if matches!(request, Request::Comment { .. }) => format!("task {}", run.task),
        Actor::Run(run) => format!("run {}", run.id),
    };
    fingerprint_of(&(author, request))
}

pub(super) fn fingerprint_of(request: &impl Serialize) -> Result<String> {
    Ok(text::digest(encode(request)?.as_bytes()))
}

pub(super) fn read_ahead<'k>(tx: &Tx, keys: impl Iterator<Item = &'k String>) -> Result<()> {
    tx.read_ahead(Shelf::Key, &Vec::from_iter(keys.map(|key| text::digest(key.as_bytes()))))
}

/// The answer that this request got before, if `key` has been used.
pub(super) fn stored_answer(tx: &Tx, key: &str, fingerprint: &str) -> Result<Option<Answer>> {
    input::required(tx, limits::KEY, "key", key)?;
    match tx.record::<IdempotencyKey>(&text::digest(key.as_bytes()))? {
        None => Ok(None),
        Some(used) if used.fingerprint == fingerprint => Ok(Some(used.answer)),
        Some(used) => Code::KeyReused.fail(format!(
            "the key {} was used at {} for a different request; repeat that one exactly, or use a new key",
            text::quote(key),
            used.at
        )),
    }
}

pub(super) fn store_answer(tx: &WriteTx, key: &str, fingerprint: String, answer: &Answer) -> Result<()> {
    tx.put(&IdempotencyKey {
        key: text::digest(key.as_bytes()),
        fingerprint,
        answer: answer.clone(),
        at: tx.now,
    })
}
