//! Publishing a task in a daemon's tick, for a command that has handed it over.

use super::{deadlines, requests};
use crate::{Caller, Class, Code, Draft, Origin, Request, Result, Safeguards, Task, WriteTx};

/// Publishes for the operator, and returns whether it did. The task is kept only if `announce` could tell of it.
/// A refusal is left for the command to meet by itself.
pub fn publish(
    tx: &WriteTx,
    draft: &Draft,
    origin: Option<&Origin>,
    announce: impl FnOnce(&Task) -> bool,
) -> Result<bool> {
    deadlines::catch_up(tx)?;
    let request = Request::Publish { drafts: vec![draft.clone()], origin: origin.cloned() };
    let publish = || -> Result<bool> {
        match *requests::apply(tx, &Caller::Operator, &Safeguards::default(), &request)?.tasks() {
            [id] => Ok(announce(&tx.task(id)?)),
            _ => Ok(false),
        }
    };
    // Damage in a row that only this task refers to must not stop the daemon.
    let published = tx.in_savepoint(true, || match publish() {
        Ok(true) => Ok(()),
        Err(error) if error.code != Code::BoardDamaged => Err(error),
        Ok(false) | Err(_) => Code::WrongState.fail("it is left to its command"),
    });
    match published {
        Err(error) if error.code.class() == Class::Failed => Err(error),
        outcome => Ok(outcome.is_ok()),
    }
}
