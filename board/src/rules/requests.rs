//! The rules: every write to the board is a method of [`Tx`] in one of these files.
//!
//! A rule changes the facts about a task, and then calls `settle`, which derives its state from them.

mod actor;
mod agents;
mod bases;
mod budgets;
mod checks;
mod claims;
mod clock_steps;
mod comments;
mod copied_runs;
mod edits;
mod effects;
mod ending;
mod exits;
mod graph;
mod holds;
mod hosts;
mod keys;
mod locks;
pub(crate) mod log_ends;
mod lost_hosts;
mod messages;
mod operator;
mod overlap;
mod owners;
pub(crate) mod parcels;
mod pauses;
mod publish;
mod questions;
mod reliance;
mod retention;
mod schedules;
mod secrets;
mod settle;
mod slots;
mod spec;
mod supervision;
mod worker;

use crate::limits::Limit;
use crate::{Answer, Caller, Code, Request, Result, Tx};
use actor::Actor;

pub use claims::Line;
pub use hosts::{Attendance, Vigil};
pub use log_ends::LogEnd;
pub use parcels::Parcel;
pub use retention::{Progress, Purge, Purged};
pub use {clock_steps::ClockStep, log_ends::KeptEnd, parcels::Chunk};
pub use {keys::Key, overlap::Underway, reliance::Reliance, slots::Outage};

impl Tx<'_> {
    /// Carries out one request, or gives the answer that it got before under the same key.
    pub(crate) fn apply(&self, caller: &Caller, key: Option<&str>, request: &Request) -> Result<Answer> {
        let mut actor = self.identify(caller, request)?;
        let Some(key) = key else { return self.carry_out(&mut actor, request) };
        let fingerprint = keys::fingerprint(&actor, request)?;
        if let Some(answer) = self.recall(key, &fingerprint)? {
            return Ok(answer);
        }
        let answer = self.carry_out(&mut actor, request)?;
        if answer != Answer::Nothing {
            self.remember(key, fingerprint, &answer)?;
        }
        Ok(answer)
    }

    fn carry_out(&self, actor: &mut Actor, request: &Request) -> Result<Answer> {
        if let Some(answer) = self.admit(actor, request)? {
            return Ok(answer);
        }
        let answer = self.route_request(actor, request)?;
        self.heard_from(actor, &answer)?;
        Ok(answer)
    }

    fn route_request(&self, actor: &mut Actor, request: &Request) -> Result<Answer> {
        match request {
            Request::Publish { drafts, origin } => self.publish(actor, drafts, origin.as_ref()),
            Request::Edit { task, changes, origin } => self.edit(actor, *task, changes, origin.as_ref()),
            Request::Comment { task, text, review } => self.comment(actor, *task, text, *review),
            Request::Resolve { comment, text } => self.resolve(actor, *comment, text),
            Request::Block { task, reason, changed } => self.block(actor, *task, reason, changed.as_deref()),
            Request::Complete { task, summary } => self.complete(actor, *task, summary),
            Request::Unblock { task, note } => self.unblock(actor, *task, note.as_deref()),
            Request::Reclaim { task } => self.reclaim(actor, *task),
            Request::Reassign { task, profile } => self.reassign(actor, *task, profile),
            Request::Retry { task } => self.retry(actor, *task),
            Request::Cancel { task, force, cascade } => self.cancel(actor, *task, *force, *cascade),
            Request::Archive { task } => self.archive(actor, *task),
            Request::Pause { profile } => self.pause(actor, profile.as_ref()),
            Request::Resume { profile } => self.resume(actor, profile.as_ref()),
            Request::Host { host, order } => self.order_host(actor, host.as_deref(), *order),
            Request::Schedule { name, order } => self.order_schedule(actor, name, order),
            Request::ImportSchedules { jobs, dry_run } => self.import_schedules(actor, jobs, *dry_run),
            Request::Heartbeat { note } => self.heartbeat(actor, note.as_deref()),
            Request::Submit { result, changed } => self.submit(actor, result, changed.as_deref()),
            Request::Release { reason, changed } => self.release(actor, reason, changed.as_deref()),
            Request::Usage { spent } => self.usage(actor, *spent),
            Request::Close { task } => self.close(actor, *task),
            Request::Adopt { task } => self.adopt(actor, *task),
            Request::Enroll { name, capabilities } => self.enroll(actor, name, capabilities),
            Request::Retire { name } => self.retire(actor, name),
            Request::Attend => self.attend(actor),
            Request::Claim { task, lease, claimant } => self.claim(actor, *task, *lease, claimant),
            Request::Open { draft, lease, claimant } => self.open(actor, draft, *lease, claimant),
            Request::Ask { text } => self.ask(actor, text),
            Request::Answer { question, text } => self.answer(actor, *question, text.as_deref()),
            Request::Collect { question } => self.collect(actor, *question),
            Request::Send { to, text, ttl } => self.send(actor, to.as_ref(), text, *ttl),
            Request::Ack { message } => self.ack(actor, *message),
            Request::Lock { files } => self.lock(actor, files),
            Request::Intend { name, repeatable } => self.intend(actor, name, *repeatable),
            Request::RecordOutcome { name, outcome } => self.record_outcome(actor, name, outcome),
            Request::Effect { task, name, happened } => self.settle_effect(actor, *task, name, *happened),
        }
    }

    /// A user's text as it may be stored: within its limit, and with secrets masked.
    fn storable(&self, limit: Limit, given: &str) -> Result<String> {
        limit.check(given.len())?;
        Ok(self.surroundings.mask(given))
    }

    /// As `storable`, for a text that may be left out. A blank one counts as left out.
    fn optional(&self, limit: Limit, given: Option<&str>) -> Result<Option<String>> {
        given.filter(|text| !text.trim().is_empty()).map(|text| self.storable(limit, text)).transpose()
    }

    /// As `storable`, for a text that must say something.
    fn required(&self, limit: Limit, what: &str, given: &str) -> Result<String> {
        self.optional(limit, Some(given))?
            .ok_or_else(|| Code::InvalidInput.error(format!("the {what} is empty")))
    }
}
