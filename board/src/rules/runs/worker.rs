//! What a worker says about its run.

use serde_json::Value;

use super::Actor;
use super::ending::End;
use crate::store::encode;
use crate::text::excerpt;
use crate::{
    Answer, BlockCause, Caller, Event, File, Reason, Result, Run, Submission, TaskId, Tx, What, limits,
};

impl Tx<'_> {
    pub(super) fn heartbeat(&self, actor: &mut Actor, note: Option<&str>) -> Result<Answer> {
        let run = actor.run("heartbeat")?;
        let what = self.beat(run, note)?;
        self.tell_run(&run.actor, run, what)?;
        self.store.put_run(run)?;
        Ok(Answer::Run(run.id))
    }

    fn beat(&self, run: &mut Run, note: Option<&str>) -> Result<What> {
        let note = self.optional(limits::NOTE, note)?;
        let what = What::Heartbeat { note: note.as_deref().map(excerpt) };
        (run.heartbeat_at, run.note) = (Some(self.now), note.or(run.note.take()));
        Ok(what)
    }

    /// What a heartbeat would store, if that depends on nothing but its run and changes nothing else: the
    /// run as it is and as it would be, and the event. An agent's would also change the agent and its locks.
    pub(crate) fn plan_heartbeat(
        &self,
        caller: &Caller,
        note: Option<&str>,
    ) -> Result<Option<(Run, Run, Event)>> {
        let was = self.run_of(caller)?;
        if was.pulled || !was.state.is_live() || self.is_behind()? {
            return Ok(None);
        }
        let mut run = was.clone();
        run.renew(self.now);
        let what = self.beat(&mut run, note)?;
        let event = self.event(&run.actor, Some(run.task), Some(run.id), Some(&run.actor), what);
        Ok(Some((was, run, event)))
    }

    pub(super) fn submit(
        &self,
        actor: &mut Actor,
        result: &Submission,
        changed: Option<&[File]>,
    ) -> Result<Answer> {
        self.tie_parcels(actor.run("submit")?.id, &result.artifacts)?;
        self.end_own(actor, "submit", End::Submitted(self.storable_result(result)?), changed)
    }

    pub(super) fn storable_result(&self, given: &Submission) -> Result<Submission> {
        limits::ARTIFACTS.check(given.artifacts.len())?;
        let data = given.data.as_ref().filter(|data| !data.is_null());
        Ok(Submission {
            summary: self.optional(limits::SUMMARY, given.summary.as_deref())?,
            data: data.map(|data| self.storable_data(data)).transpose()?,
            artifacts: given.artifacts.clone(),
        })
    }

    pub fn storable_data(&self, data: &Value) -> Result<Value> {
        limits::DATA.check(encode(data)?.len()).and_then(|()| self.masked(data, 1))
    }

    fn masked(&self, data: &Value, depth: usize) -> Result<Value> {
        if data.is_array() || data.is_object() {
            limits::NESTING.check(depth)?;
        }
        let mask = |text: &str| self.surroundings.mask(text);
        Ok(match data {
            Value::String(text) => mask(text).into(),
            Value::Number(number) if mask(&number.to_string()) != number.to_string() => {
                mask(&number.to_string()).into()
            }
            Value::Array(items) => {
                items.iter().map(|item| self.masked(item, depth + 1)).collect::<Result<_>>()?
            }
            Value::Object(fields) => fields
                .iter()
                .map(|(name, item)| Ok((mask(name), self.masked(item, depth + 1)?)))
                .collect::<Result<_>>()?,
            Value::Null | Value::Bool(_) | Value::Number(_) => data.clone(),
        })
    }

    pub(super) fn release(
        &self,
        actor: &mut Actor,
        reason: &str,
        changed: Option<&[File]>,
    ) -> Result<Answer> {
        self.end_own(
            actor,
            "release",
            End::Without(Reason::Worker, self.required(limits::NOTE, "reason", reason)?),
            changed,
        )
    }

    /// A worker blocks its own task; an owner or the operator blocks by hand.
    pub(super) fn block(
        &self,
        actor: &mut Actor,
        task: Option<TaskId>,
        reason: &str,
        changed: Option<&[File]>,
    ) -> Result<Answer> {
        let reason = self.required(limits::NOTE, "reason", reason)?;
        match task {
            Some(task) if !matches!(actor, Actor::Run(run) if run.task == task) => {
                self.block_by_hand(actor, task, reason)
            }
            Some(_) | None => {
                self.end_own(actor, "block REASON", End::Blocked(BlockCause::Worker, reason), changed)
            }
        }
    }

    fn end_own(
        &self,
        actor: &mut Actor,
        command: &str,
        end: End,
        changed: Option<&[File]>,
    ) -> Result<Answer> {
        let run = actor.run(command)?;
        let (by, mut task) = (run.actor.clone(), self.task(run.task)?);
        self.note_changes(run, &task, changed)?;
        self.end(&by, run, &mut task, end)?;
        self.conclude(&by, run, &mut task)?;
        Ok(Answer::Run(run.id))
    }
}
