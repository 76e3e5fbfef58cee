//! Effects that happen once: the intent is recorded first, so a crash leaves a doubt and never a repeat.

use super::ending::{self, End};
use crate::rules::actors::Actor;
use crate::rules::input;
use crate::rules::tasks::guards;
use crate::rules::tasks::settle::{lift_block, settle_and_answer};
use crate::{
    Answer, BlockCause, Code, Effect, EffectOutcome, EffectOutput, EffectState, EventData, Result, Seat,
    TaskId, Tx, WriteTx, limits, text,
};

pub fn find_effect(tx: &Tx, task: TaskId, name: &str) -> Result<Option<Effect>> {
    tx.record(&Effect::key_of(task, &input::required(tx, limits::TAG, "effect's name", name)?))
}

/// Refuses to meddle with an effect that another host may be causing right now. On one host a lock
/// tells whether an intent has been abandoned; from afar, only the end of its run does.
pub fn refuse_effect_under_way(tx: &Tx, task: TaskId, name: &str) -> Result<()> {
    let Some(here) = tx.here else { return Ok(()) };
    let Some(effect) = find_effect(tx, task, name)?.filter(|effect| effect.state == EffectState::Intended)
    else {
        return Ok(());
    };
    let run = tx.run(effect.run)?;
    let host = effect.host_id.or(run.place.host_id);
    let at_work =
        if run.pulled { run.state.is_live() } else { run.seat == Seat::Taken && run.place.host_id == host };
    if !at_work || host == Some(here) {
        return Ok(());
    }
    Code::RunLive.fail(format!(
        "{} may be under way right now, in run {} on another host; wait for its outcome, or for that run to end",
        text::quote(&effect.name),
        run.id
    ))
}

pub(crate) fn record_intent(tx: &WriteTx, actor: &mut Actor, name: &str, repeatable: bool) -> Result<Answer> {
    let run = actor.run("once")?;
    refuse_effect_under_way(tx, run.task, name)?;
    let earlier = find_effect(tx, run.task, name)?;
    match earlier.as_ref().map(|effect| effect.state) {
        Some(EffectState::Happened) => return Ok(Answer::Effect(EffectState::Happened)),
        None | Some(EffectState::DidNotHappen) => {}
        Some(EffectState::Intended | EffectState::Unknown) if repeatable => {}
        Some(EffectState::Intended | EffectState::Unknown | EffectState::InDoubt) => {
            let by = earlier.as_ref().map_or(run.id, |effect| effect.run);
            earlier
                .into_iter()
                .try_for_each(|effect| tx.put(&Effect { state: EffectState::InDoubt, ..effect }))?;
            let reason = format!(
                "nobody knows whether {} happened: run {by} began it, and no outcome was recorded",
                text::quote(&tx.environment.mask(name))
            );
            ending::end_run(tx, &run.actor.clone(), run, End::Blocked(BlockCause::Effect, reason))?;
            return Ok(Answer::Effect(EffectState::InDoubt));
        }
    }
    let doubted = earlier.is_some_and(|effect| effect.state != EffectState::DidNotHappen);
    let name = tx.environment.mask(name);
    tx.emit_run(&run.actor, run, EventData::Effect { name: name.clone(), state: EffectState::Intended })?;
    tx.put(&Effect {
        task: run.task,
        name,
        state: EffectState::Intended,
        run: run.id,
        host_id: tx.here,
        at: tx.now,
        doubted,
        output: None,
    })?;
    Ok(Answer::Effect(EffectState::Intended))
}

/// The one write that a run may make after it has ended.
pub(crate) fn record_outcome(
    tx: &WriteTx,
    actor: &mut Actor,
    name: &str,
    outcome: &EffectOutcome,
) -> Result<Answer> {
    let run = actor.run("once")?;
    let Some(effect) = find_effect(tx, run.task, name)?
        .filter(|effect| effect.run == run.id && effect.state == EffectState::Intended)
    else {
        run.require_live()?;
        return Code::WrongState.fail(format!("run {} has no open intent for {}", run.id, text::quote(name)));
    };
    let (state, output) = match outcome {
        EffectOutcome::Succeeded(EffectOutput::Text(text)) => {
            (EffectState::Happened, Some(EffectOutput::Text(input::storable(tx, limits::SUMMARY, text)?)))
        }
        EffectOutcome::Succeeded(bytes) => (
            EffectState::Happened,
            Some(limits::SUMMARY.check(bytes.as_bytes().len()).map(|()| bytes.clone())?),
        ),
        EffectOutcome::Failed if !effect.doubted => (EffectState::DidNotHappen, None),
        EffectOutcome::Failed | EffectOutcome::Signalled => (EffectState::Unknown, None),
    };
    tx.emit_run(&run.actor, run, EventData::Effect { name: effect.name.clone(), state })?;
    tx.put(&Effect { state, output, at: tx.now, ..effect })?;
    Ok(Answer::Effect(state))
}

/// A person settles a doubt. The front end must have made sure that the effect is not under way on its own host.
pub(crate) fn settle_effect(
    tx: &WriteTx,
    actor: &Actor,
    id: TaskId,
    name: &str,
    happened: bool,
) -> Result<Answer> {
    let (by, mut task) = (actor.name(), tx.task(id)?);
    guards::require_decider(tx, actor, &task, "settle an effect of")?;
    let Some(effect) = find_effect(tx, id, name)? else {
        let effects = tx.effects(id)?;
        let hint = text::suggest(name, effects.iter().map(|effect| effect.name.as_str()));
        return Code::NoSuchEffect.fail(format!("task {id} has no effect {}; {hint}", text::quote(name)));
    };
    refuse_effect_under_way(tx, id, name)?;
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
    tx.emit_task(&by, &task, EventData::Effect { name: effect.name.clone(), state })?;
    tx.put(&Effect { state, at: tx.now, ..effect })?;
    if tx.effects_in_doubt(id)?.is_empty() {
        lift_block(tx, &by, &mut task, BlockCause::Effect)?;
    }
    settle_and_answer(tx, &by, task)
}
