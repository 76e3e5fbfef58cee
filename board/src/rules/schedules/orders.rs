//! What the operator does to schedules.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::slots::{self, own_fault};
use super::{overlap, prerequisites, skips};
use crate::rules::actors::Actor;
use crate::rules::input;
use crate::rules::tasks::graph::in_row;
use crate::rules::tasks::spec;
use crate::schedule::{
    Cadence, Calendar, CatchUp, Job, Order, Overlap, Plan, PlanChange, Schedule, SkipReason, SlotRange,
    UnreadableSchedule, unreadable,
};
use crate::store::{RecordQuery, Shelf, decode, encode};
use crate::text::{self, excerpt};
use crate::{
    After, Answer, Code, Draft, EventData, Name, Origin, Remedy, Result, Tx, WriteTx, advice, limits,
};

pub(crate) fn order_schedule(tx: &WriteTx, actor: &Actor, name: &Name, order: &Order) -> Result<Answer> {
    let by = actor.operator("change a schedule")?;
    match order {
        Order::Add { cadence, overlap, catch_up, drafts, origin } => {
            let plan = make_plan(tx, name, drafts, origin.as_ref(), None)?;
            add_schedule(tx, &by, plan, cadence, *overlap, *catch_up)?;
        }
        Order::Edit { cadence, overlap, catch_up, tasks, origin } => {
            if (cadence, overlap, catch_up, tasks) == (&None, &None, &None, &None) {
                return Code::Usage.fail(advice!(
                    "nothing to change; give at least one option, such as {}",
                    Remedy::Give { option: "cron" }
                ));
            }
            let mut schedule = readable_schedule(tx, name)?;
            tasks.iter().try_for_each(|change| change_plan(tx, &mut schedule, change, origin.as_ref()))?;
            cadence.iter().try_for_each(|cadence| change_cadence(tx, &mut schedule, cadence))?;
            schedule.overlap = overlap.unwrap_or(schedule.overlap);
            schedule.catch_up = catch_up.unwrap_or(schedule.catch_up);
            tx.put(&schedule)?;
            let when = schedule.cadence.to_string();
            tx.emit_fleet(&by, None, EventData::ScheduleEdited { schedule: schedule.name, when })?;
        }
        Order::Pause => pause_schedule(tx, &by, readable_schedule(tx, name)?)?,
        Order::Resume => resume_schedule(tx, &by, readable_schedule(tx, name)?)?,
        Order::Remove => remove_schedule(tx, &by, name)?,
        Order::Trigger { force } => return trigger(tx, &by, readable_schedule(tx, name)?, *force),
    }
    Ok(Answer::Fleet)
}

/// Like cron, these do not catch up.
pub(crate) fn import_schedules(tx: &WriteTx, actor: &Actor, jobs: &[Job], dry_run: bool) -> Result<Answer> {
    let by = actor.operator("change a schedule")?;
    limits::SCHEDULES_AT_ONCE.check(jobs.len())?;
    for job in jobs {
        if schedule_is(tx, job)?.is_some() {
            continue;
        }
        let plan = make_plan(tx, &job.name, std::slice::from_ref(&job.draft), None, None)?;
        match dry_run {
            true => drop(slots::dry_run_plan(tx, &plan)?),
            false => add_schedule(tx, &by, plan, &job.cadence, Overlap::Skip, CatchUp::None)?,
        }
    }
    Ok(Answer::Fleet)
}

/// Whether the schedule of that name, if there is one, does what `job` asks.
pub fn schedule_is(tx: &Tx, job: &Job) -> Result<Option<bool>> {
    let stored = tx.document(Shelf::Schedule, job.name.as_str())?;
    let Some(stored) = stored else { return Ok(None) };
    let same_times = decode::<Schedule>(&stored).is_ok_and(|schedule| schedule.cadence == job.cadence);
    let draft = Draft { place: None, ..job.draft.clone() };
    Ok(Some(
        same_times && own_fault(slots::stored_plan(tx, &job.name))?.is_ok_and(|plan| plan.drafts == [draft]),
    ))
}

/// A schedule's record, which may be unreadable.
pub(crate) fn stored_schedule(tx: &Tx, name: &Name) -> Result<String> {
    if let Some(doc) = tx.document(Shelf::Schedule, name.as_str())? {
        return Ok(doc);
    }
    let all = tx.documents(Shelf::Schedule, RecordQuery::All)?;
    let known: Vec<UnreadableSchedule> = all.iter().filter_map(|doc| decode(doc).ok()).collect();
    let hint = match known.is_empty() {
        true => advice!("`{}` makes one", Remedy::AddSchedule),
        false => text::suggest(name.as_str(), known.iter().map(|known| known.name.as_str())).into(),
    };
    Code::NoSuchSchedule.fail(advice!("there is no schedule `{name}`; {}", hint))
}

fn readable_schedule(tx: &Tx, name: &Name) -> Result<Schedule> {
    decode(&stored_schedule(tx, name)?)
        .map_err(|_| Code::WrongState.error(advice!("schedule `{name}`: {}", unreadable(name.as_str()))))
}

/// The folders in which schedules' tasks will work, each with its schedule. An unreadable one runs nothing.
pub fn schedule_folders(tx: &Tx) -> Result<Vec<(PathBuf, Name)>> {
    let mut folders = Vec::new();
    for doc in tx.documents(Shelf::Plan, RecordQuery::All)? {
        let Ok(plan) = decode::<Plan>(&doc) else { continue };
        let models = plan.models.values().map(|(spec, _)| spec);
        let origins = plan.origin.iter().chain(models.clone().flat_map(|spec| &spec.origin));
        let given = plan.drafts.iter().flat_map(|draft| &draft.dir).chain(models.flat_map(|spec| &spec.dir));
        let start = PathBuf::from(plan.origin.as_ref().map_or("", |origin| &origin.dir));
        let all = given.chain(origins.map(|origin| &origin.dir));
        folders.extend(all.map(|dir| (start.join(dir), plan.name.clone())));
    }
    Ok(folders)
}

/// The drafts as they may be stored. What they share with an `earlier` plan was checked when that was made.
fn make_plan(
    tx: &Tx,
    name: &Name,
    drafts: &[Draft],
    origin: Option<&Origin>,
    earlier: Option<&Plan>,
) -> Result<Plan> {
    limits::TASKS_PER_SLOT.check(drafts.len())?;
    let (mut keys, mut models, mut drafts) = (HashSet::new(), BTreeMap::new(), drafts.to_vec());
    let mut prepare = |draft: &mut Draft| {
        // A key holds within its slot, and a slot is published once, so none need be remembered.
        if let Some(key) = draft.key.take().and_then(|key| keys.replace(key)) {
            return Code::InvalidInput
                .fail(format!("the key {} is given to an earlier row too", text::quote(&key)));
        }
        let is_new = |at: &_| earlier.is_none_or(|plan| plan.drafts.iter().all(|old| old.at != Some(*at)));
        spec::check_start(tx, draft.at.filter(is_new))?;
        if let Some(model) = draft.like {
            let copy = match earlier.and_then(|plan| plan.models.get(&model.0)) {
                Some(copy) => copy.clone(),
                None => (tx.task(model)?.spec, tx.body(model)?),
            };
            models.insert(model.0, copy);
        }
        for after in draft.after.iter().flatten() {
            match after {
                After::Task(id) => drop(tx.task(*id)?),
                After::Row(_) => {}
            }
        }
        draft.name.iter().try_for_each(|name| input::check_word(tx, "a row's name", name))?;
        let Draft { title, body, labels, needs, .. } = draft;
        let tags = labels.iter_mut().chain(needs).flatten();
        title.iter_mut().chain(body).chain(tags).for_each(|text| *text = tx.environment.mask(text));
        Ok(())
    };
    drafts.iter_mut().try_for_each(|draft| prepare(draft).map_err(|error| in_row(draft, error)))?;
    let plan = Plan { name: name.clone(), drafts, origin: origin.cloned(), host: tx.here, models };
    limits::PLAN.check(encode(&plan)?.len())?;
    Ok(plan)
}

fn add_schedule(
    tx: &WriteTx,
    by: &Name,
    plan: Plan,
    cadence: &Cadence,
    overlap: Overlap,
    catch_up: CatchUp,
) -> Result<()> {
    let name = plan.name.clone();
    if !tx.documents(Shelf::Schedule, RecordQuery::Key(name.as_str()))?.is_empty() {
        return Code::NameTaken.fail(advice!(
            "there is a schedule `{name}` already; `{}` changes it",
            Remedy::EditSchedule { schedule: name.to_string() }
        ));
    }
    let next_at = first_slot(tx, cadence)?;
    let title = excerpt(&slots::dry_run_plan(tx, &plan)?.spec.title);
    tx.put(&plan)?;
    prerequisites::record(tx, &plan)?;
    tx.put(&Schedule {
        name: name.clone(),
        title,
        tasks: plan.drafts.len(),
        cadence: cadence.clone(),
        overlap,
        catch_up,
        created_at: tx.now,
        paused: false,
        next_at: Some(next_at),
        stall: None,
        waiting: Vec::new(),
        nudged: false,
        turn: Vec::new(),
        last: None,
        earlier: Vec::new(),
        recent_skip: None,
        announced: Vec::new(),
        skipped: 0,
        error: None,
    })?;
    tx.emit_fleet(by, None, EventData::ScheduleAdded { schedule: name, when: cadence.to_string(), next_at })
}

fn first_slot(tx: &Tx, cadence: &Cadence) -> Result<crate::Time> {
    match cadence.calendar()? {
        Calendar::Cron(cron) => cron.first_after(tx.now),
        Calendar::Every(interval) => Ok(tx.now + interval),
    }
}

/// Slots of the old times that no daemon has dealt with are recorded as skipped.
fn change_cadence(tx: &WriteTx, schedule: &mut Schedule, cadence: &Cadence) -> Result<()> {
    if schedule.cadence == *cadence {
        return Ok(());
    }
    let passed = slots::take_due_slots(tx, schedule, 0)?.and_then(|passed| passed.older);
    let reason = if schedule.paused { SkipReason::Paused } else { SkipReason::Missed };
    skips::skip(tx, schedule, passed, reason, "the schedule was given other times")?;
    schedule.next_at = Some(first_slot(tx, cadence)?);
    schedule.error.take_if(|_| schedule.stall.take().is_some());
    schedule.cadence = cadence.clone();
    Ok(())
}

/// Amended tasks keep the folder, the `PATH` and the host that they had.
fn change_plan(
    tx: &WriteTx,
    schedule: &mut Schedule,
    change: &PlanChange,
    origin: Option<&Origin>,
) -> Result<()> {
    let name = &schedule.name;
    let plan = match change {
        PlanChange::Replace(drafts) => make_plan(tx, name, drafts, origin, None)?,
        PlanChange::Amend(changes) => {
            let old = slots::stored_plan(tx, name)?;
            let is_for_one = changes.title.is_some()
                || changes.command.is_some()
                || changes.body.is_some()
                || changes.after.is_some();
            if old.drafts.len() > 1 && is_for_one {
                return Code::InvalidInput.fail(advice!(
                    "schedule `{name}` has several tasks, which cannot share a title, a body, a command or `after`; replace them with {}",
                    Remedy::Give { option: "from" }
                ));
            }
            let drafts: Vec<Draft> =
                old.drafts.iter().map(|draft| changes.as_ref().clone().or(draft)).collect();
            let had_a_place = old.origin.is_some() || old.is_from_a_crontab();
            let (origin, host) =
                if had_a_place { (old.origin.as_ref(), old.host) } else { (origin, tx.here) };
            Plan { host, ..make_plan(tx, name, &drafts, origin, Some(&old))? }
        }
    };
    schedule.title = excerpt(&slots::dry_run_plan(tx, &plan)?.spec.title);
    for fired in schedule.last.iter_mut().chain(&mut schedule.earlier) {
        fired.tasks.get_or_insert(schedule.tasks);
    }
    schedule.tasks = plan.drafts.len();
    schedule.error.take_if(|_| schedule.stall.is_none());
    tx.put(&plan)?;
    prerequisites::forget(tx, &plan.name)?;
    prerequisites::record(tx, &plan)
}

fn pause_schedule(tx: &WriteTx, by: &Name, mut schedule: Schedule) -> Result<()> {
    if std::mem::replace(&mut schedule.paused, true) {
        return Ok(());
    }
    tx.put(&schedule)?;
    tx.emit_fleet(by, None, EventData::SchedulePaused { schedule: schedule.name })
}

/// The slots of the pause are counted only now, so that a paused schedule costs nothing.
fn resume_schedule(tx: &WriteTx, by: &Name, mut schedule: Schedule) -> Result<()> {
    if !std::mem::take(&mut schedule.paused) {
        return Ok(());
    }
    tx.emit_fleet(by, None, EventData::ScheduleResumed { schedule: schedule.name.clone() })?;
    let passed = slots::take_due_slots(tx, &mut schedule, 0)?.and_then(|passed| passed.older);
    skips::skip(tx, &mut schedule, passed, SkipReason::Paused, "the schedule was paused")?;
    schedule.nudged = !schedule.waiting.is_empty();
    tx.put(&schedule)
}

/// The tasks that it has published stay.
fn remove_schedule(tx: &WriteTx, by: &Name, name: &Name) -> Result<()> {
    if let Ok(mut schedule) = decode::<Schedule>(&stored_schedule(tx, name)?) {
        let waiting = SlotRange::of(&schedule.waiting);
        skips::skip(tx, &mut schedule, waiting, SkipReason::Removed, "the schedule was removed")?;
    }
    tx.store.put_record(Shelf::Schedule, name.as_str(), None)?;
    tx.store.put_record(Shelf::Plan, name.as_str(), None)?;
    prerequisites::forget(tx, name)?;
    tx.emit_fleet(by, None, EventData::ScheduleRemoved { schedule: name.clone() })
}

/// Answers with the tasks that it published: none, if the slot has to wait.
fn trigger(tx: &WriteTx, by: &Name, mut schedule: Schedule, force: bool) -> Result<Answer> {
    let name = schedule.name.clone();
    let mut obstacle = if force { None } else { overlap::overlap_of(tx, &schedule)? };
    if let Some(obstacle) = &obstacle {
        if schedule.overlap == Overlap::Skip || schedule.paused {
            return Code::WrongState.fail(advice!(
                "schedule `{name}` would overlap itself: {obstacle}; wait, or add {} to publish it anyway",
                Remedy::Give { option: "force" }
            ));
        }
        slots::dry_run_plan(tx, &slots::stored_plan(tx, &name)?)?;
    }
    if obstacle.is_some() && schedule.overlap == Overlap::Replace {
        overlap::cancel_for_new_slot(tx, &mut schedule, tx.now)?;
        obstacle = overlap::overlap_of(tx, &schedule)?;
    }
    let tasks = match obstacle {
        None => slots::fire(tx, by, &mut schedule, tx.now)?,
        Some(_) => skips::queue_slots(tx, by, &mut schedule, &[tx.now]).map(|()| Vec::new())?,
    };
    tx.put(&schedule)?;
    Ok(Answer::Tasks(tasks))
}
