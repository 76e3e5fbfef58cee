//! Effects that happen once: the intent is recorded first, so a crash leaves a doubt and never a repeat.

use super::Actor;
use super::ending::End;
use crate::store::RecordQuery;
use crate::{
    Answer, BlockCause, Code, Effect, EffectOutcome, EffectState, Printed, Result, Seat, TaskId, Tx, What,
    limits, text,
};

impl Tx<'_> {
    pub fn effect(&self, task: TaskId, name: &str) -> Result<Option<Effect>> {
        self.record(&Effect::key_of(task, &self.required(limits::TAG, "effect's name", name)?))
    }

    /// A task's effects, by name.
    pub fn effects(&self, task: TaskId) -> Result<Vec<Effect>> {
        self.records(RecordQuery::Group(&task.to_string()))
    }

    pub(crate) fn effects_in_doubt(&self, task: TaskId) -> Result<Vec<Effect>> {
        Ok(self.effects(task)?.into_iter().filter(|effect| effect.state == EffectState::InDoubt).collect())
    }

    /// Refuses to meddle with an effect that another host may be causing right now. On one host a lock
    /// tells whether an intent has been abandoned; from afar, only the end of its run does.
    pub fn refuse_effect_under_way(&self, task: TaskId, name: &str) -> Result<()> {
        let Some(here) = self.here else { return Ok(()) };
        let Some(effect) = self.effect(task, name)?.filter(|effect| effect.state == EffectState::Intended)
        else {
            return Ok(());
        };
        let run = self.run(effect.run)?;
        let host = effect.host_id.or(run.host_id);
        let at_work =
            if run.pulled { run.state.is_live() } else { run.seat == Seat::Taken && run.host_id == host };
        if !at_work || host == Some(here) {
            return Ok(());
        }
        Code::RunLive.fail(format!(
            "{} may be under way right now, in run {} on another host; wait for its outcome, or for that run to end",
            text::quote(&effect.name),
            run.id
        ))
    }

    pub(super) fn intend(&self, actor: &mut Actor, name: &str, repeatable: bool) -> Result<Answer> {
        let run = actor.run("once")?;
        self.refuse_effect_under_way(run.task, name)?;
        let earlier = self.effect(run.task, name)?;
        match earlier.as_ref().map(|effect| effect.state) {
            Some(EffectState::Happened) => return Ok(Answer::Effect(EffectState::Happened)),
            None | Some(EffectState::DidNotHappen) => {}
            Some(EffectState::Intended | EffectState::Unknown) if repeatable => {}
            Some(EffectState::Intended | EffectState::Unknown | EffectState::InDoubt) => {
                let by = earlier.as_ref().map_or(run.id, |effect| effect.run);
                earlier
                    .into_iter()
                    .try_for_each(|effect| self.put(&Effect { state: EffectState::InDoubt, ..effect }))?;
                let reason = format!(
                    "nobody knows whether {} happened: run {by} began it, and no outcome was recorded",
                    text::quote(&self.surroundings.mask(name))
                );
                self.end_run(&run.actor.clone(), run, End::Blocked(BlockCause::Effect, reason))?;
                return Ok(Answer::Effect(EffectState::InDoubt));
            }
        }
        let doubted = earlier.is_some_and(|effect| effect.state != EffectState::DidNotHappen);
        let name = self.surroundings.mask(name);
        self.tell_run(&run.actor, run, What::Effect { name: name.clone(), state: EffectState::Intended })?;
        self.put(&Effect {
            task: run.task,
            name,
            state: EffectState::Intended,
            run: run.id,
            host_id: self.here,
            at: self.now,
            doubted,
            output: None,
        })?;
        Ok(Answer::Effect(EffectState::Intended))
    }

    /// The one write that a run may make after it has ended.
    pub(super) fn record_outcome(
        &self,
        actor: &mut Actor,
        name: &str,
        outcome: &EffectOutcome,
    ) -> Result<Answer> {
        let run = actor.run("once")?;
        let Some(effect) = self
            .effect(run.task, name)?
            .filter(|effect| effect.run == run.id && effect.state == EffectState::Intended)
        else {
            run.require_live()?;
            return Code::WrongState.fail(format!(
                "run {} has no open intent for {}",
                run.id,
                text::quote(name)
            ));
        };
        let (state, output) = match outcome {
            EffectOutcome::Succeeded(Printed::Text(text)) => {
                (EffectState::Happened, Some(Printed::Text(self.storable(limits::SUMMARY, text)?)))
            }
            EffectOutcome::Succeeded(bytes) => (
                EffectState::Happened,
                Some(limits::SUMMARY.check(bytes.as_bytes().len()).map(|()| bytes.clone())?),
            ),
            EffectOutcome::Failed if !effect.doubted => (EffectState::DidNotHappen, None),
            EffectOutcome::Failed | EffectOutcome::Signalled => (EffectState::Unknown, None),
        };
        self.tell_run(&run.actor, run, What::Effect { name: effect.name.clone(), state })?;
        self.put(&Effect { state, output, at: self.now, ..effect })?;
        Ok(Answer::Effect(state))
    }

    /// A person settles a doubt. The front end must have made sure that the effect is not under way on its own host.
    pub(super) fn settle_effect(
        &self,
        actor: &Actor,
        id: TaskId,
        name: &str,
        happened: bool,
    ) -> Result<Answer> {
        let (by, mut task) = self.in_charge(actor, id, "settle an effect of")?;
        let Some(effect) = self.effect(id, name)? else {
            let effects = self.effects(id)?;
            let hint = text::suggest(name, effects.iter().map(|effect| effect.name.as_str()));
            return Code::NoSuchEffect.fail(format!("task {id} has no effect {}; {hint}", text::quote(name)));
        };
        self.refuse_effect_under_way(id, name)?;
        let state = if happened { EffectState::Happened } else { EffectState::DidNotHappen };
        match effect.state {
            known if known == state => return Ok(Answer::Task(id)),
            EffectState::Happened | EffectState::DidNotHappen => {
                return Code::WrongState.fail(format!(
                    "the outcome of {} is known already: {}",
                    text::quote(name),
                    effect.state
                ));
            }
            EffectState::Intended | EffectState::Unknown | EffectState::InDoubt => {}
        }
        self.tell(&by, &task, What::Effect { name: effect.name.clone(), state })?;
        self.put(&Effect { state, at: self.now, ..effect })?;
        if self.effects_in_doubt(id)?.is_empty() {
            self.lift_block(&by, &mut task, BlockCause::Effect)?;
        }
        self.decided(&by, task)
    }
}
