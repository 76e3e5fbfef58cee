//! What the operator does to schedules.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::Actor;
use super::graph::in_row;
use super::slots::own_fault;
use crate::schedule::{Cadence, Calendar, CatchUp, Order, Overlap, Plan, Schedule, SkipReason, Stretch};
use crate::schedule::{Job, Wreck, unreadable};
use crate::store::{RecordQuery, Shelf, decode, encode};
use crate::text::excerpt;
use crate::{After, Answer, Code, Draft, Name, Origin, Result, Tx, What, limits, text};

impl Tx<'_> {
    pub(super) fn order_schedule(&self, actor: &Actor, name: &Name, order: &Order) -> Result<Answer> {
        let by = actor.operator("change a schedule")?;
        match order {
            Order::Add { cadence, overlap, catch_up, drafts, origin } => {
                let plan = self.plan(name, drafts, origin.as_ref())?;
                self.add_schedule(&by, plan, cadence, *overlap, *catch_up)?;
            }
            Order::Pause => self.pause_schedule(&by, self.schedule(name)?)?,
            Order::Resume => self.resume_schedule(&by, self.schedule(name)?)?,
            Order::Remove => self.remove_schedule(&by, name)?,
            Order::Trigger { force } => return self.trigger(&by, self.schedule(name)?, *force),
        }
        Ok(Answer::Fleet)
    }

    /// Like cron, these do not catch up.
    pub(super) fn import_schedules(&self, actor: &Actor, jobs: &[Job], dry_run: bool) -> Result<Answer> {
        let by = actor.operator("change a schedule")?;
        limits::SCHEDULES_AT_ONCE.check(jobs.len())?;
        for job in jobs {
            if self.schedule_is(job)?.is_some() {
                continue;
            }
            let plan = self.plan(&job.name, std::slice::from_ref(&job.draft), None)?;
            match dry_run {
                true => drop(self.rehearse(&plan)?),
                false => self.add_schedule(&by, plan, &job.cadence, Overlap::Skip, CatchUp::None)?,
            }
        }
        Ok(Answer::Fleet)
    }

    /// Whether the schedule of that name, if there is one, does what `job` asks.
    pub fn schedule_is(&self, job: &Job) -> Result<Option<bool>> {
        let stored = self.store.records(Shelf::Schedule, RecordQuery::Key(job.name.as_str()))?.pop();
        let Some(stored) = stored else { return Ok(None) };
        let same_times = decode::<Schedule>(&stored).is_ok_and(|schedule| schedule.cadence == job.cadence);
        let draft = Draft { place: None, ..job.draft.clone() };
        Ok(Some(
            same_times && own_fault(self.stored_plan(&job.name))?.is_ok_and(|plan| plan.drafts == [draft]),
        ))
    }

    /// A schedule's record, which may be unreadable.
    pub(crate) fn stored_schedule(&self, name: &Name) -> Result<String> {
        if let Some(doc) = self.store.records(Shelf::Schedule, RecordQuery::Key(name.as_str()))?.pop() {
            return Ok(doc);
        }
        let all = self.store.records(Shelf::Schedule, RecordQuery::All)?;
        let known: Vec<Wreck> = all.iter().filter_map(|doc| decode(doc).ok()).collect();
        let hint = match known.is_empty() {
            true => "`drover schedule add` makes one".into(),
            false => text::suggest(name.as_str(), known.iter().map(|known| known.name.as_str())),
        };
        Code::NoSuchSchedule.fail(format!("there is no schedule `{name}`; {hint}"))
    }

    fn schedule(&self, name: &Name) -> Result<Schedule> {
        decode(&self.stored_schedule(name)?)
            .map_err(|_| Code::WrongState.error(format!("schedule `{name}`: {}", unreadable(name.as_str()))))
    }

    /// The folders in which schedules' tasks will work, each with its schedule. An unreadable one runs nothing.
    pub fn schedule_folders(&self) -> Result<Vec<(PathBuf, Name)>> {
        let mut folders = Vec::new();
        for doc in self.store.records(Shelf::Plan, RecordQuery::All)? {
            let Ok(plan) = decode::<Plan>(&doc) else { continue };
            let models = plan.models.values().map(|(spec, _)| spec);
            let origins = plan.origin.iter().chain(models.clone().flat_map(|spec| &spec.origin));
            let given =
                plan.drafts.iter().flat_map(|draft| &draft.dir).chain(models.flat_map(|spec| &spec.dir));
            let start = PathBuf::from(plan.origin.as_ref().map_or("", |origin| &origin.dir));
            let all = given.chain(origins.map(|origin| &origin.dir));
            folders.extend(all.map(|dir| (start.join(dir), plan.name.clone())));
        }
        Ok(folders)
    }

    /// The drafts as they may be stored.
    fn plan(&self, name: &Name, drafts: &[Draft], origin: Option<&Origin>) -> Result<Plan> {
        limits::TASKS_PER_SLOT.check(drafts.len())?;
        let (mut keys, mut models, mut drafts) = (HashSet::new(), BTreeMap::new(), drafts.to_vec());
        let mut prepare = |draft: &mut Draft| {
            // A key holds within its slot, and a slot is published once, so none need be remembered.
            if let Some(key) = draft.key.take().and_then(|key| keys.replace(key)) {
                return Code::InvalidInput
                    .fail(format!("the key {} is given to an earlier row too", text::quote(&key)));
            }
            self.check_start(draft.at)?;
            if let Some(model) = draft.like {
                models.insert(model.0, (self.task(model)?.spec, self.body(model)?));
            }
            for after in draft.after.iter().flatten() {
                match after {
                    After::Task(id) => drop(self.task(*id)?),
                    After::Row(_) => {}
                }
            }
            draft.name.iter().try_for_each(|name| self.check_word("a row's name", name))?;
            let Draft { title, body, labels, needs, .. } = draft;
            let tags = labels.iter_mut().chain(needs).flatten();
            title.iter_mut().chain(body).chain(tags).for_each(|text| *text = self.surroundings.mask(text));
            Ok(())
        };
        drafts.iter_mut().try_for_each(|draft| prepare(draft).map_err(|error| in_row(draft, error)))?;
        let plan = Plan { name: name.clone(), drafts, origin: origin.cloned(), host: self.here, models };
        limits::PLAN.check(encode(&plan)?.len())?;
        Ok(plan)
    }

    fn add_schedule(
        &self,
        by: &Name,
        plan: Plan,
        cadence: &Cadence,
        overlap: Overlap,
        catch_up: CatchUp,
    ) -> Result<()> {
        let name = plan.name.clone();
        if !self.store.records(Shelf::Schedule, RecordQuery::Key(name.as_str()))?.is_empty() {
            return Code::NameTaken.fail(format!(
                "there is a schedule `{name}` already; to change it, `drover schedule remove {name}` first"
            ));
        }
        let next_at = match cadence.calendar()? {
            Calendar::Cron(cron) => cron.first_after(self.now)?,
            Calendar::Every(interval) => self.now + interval,
        };
        let title = excerpt(&self.rehearse(&plan)?.spec.title);
        self.put(&plan)?;
        self.note_reliance(&plan)?;
        self.put(&Schedule {
            name: name.clone(),
            title,
            tasks: plan.drafts.len(),
            cadence: cadence.clone(),
            overlap,
            catch_up,
            created_at: self.now,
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
        self.tell_fleet(by, None, What::ScheduleAdded { schedule: name, when: cadence.to_string(), next_at })
    }

    fn pause_schedule(&self, by: &Name, mut schedule: Schedule) -> Result<()> {
        if std::mem::replace(&mut schedule.paused, true) {
            return Ok(());
        }
        self.put(&schedule)?;
        self.tell_fleet(by, None, What::SchedulePaused { schedule: schedule.name })
    }

    /// The slots of the pause are counted only now, so that a paused schedule costs nothing.
    fn resume_schedule(&self, by: &Name, mut schedule: Schedule) -> Result<()> {
        if !std::mem::take(&mut schedule.paused) {
            return Ok(());
        }
        self.tell_fleet(by, None, What::ScheduleResumed { schedule: schedule.name.clone() })?;
        let passed = self.take_passed(&mut schedule, 0)?.and_then(|passed| passed.older);
        self.skip(&mut schedule, passed, SkipReason::Paused, "the schedule was paused")?;
        schedule.nudged = !schedule.waiting.is_empty();
        self.put(&schedule)
    }

    /// The tasks that it has published stay.
    fn remove_schedule(&self, by: &Name, name: &Name) -> Result<()> {
        if let Ok(mut schedule) = decode::<Schedule>(&self.stored_schedule(name)?) {
            let waiting = Stretch::of(&schedule.waiting);
            self.skip(&mut schedule, waiting, SkipReason::Removed, "the schedule was removed")?;
        }
        self.store.put_record(Shelf::Schedule, name.as_str(), None)?;
        self.store.put_record(Shelf::Plan, name.as_str(), None)?;
        self.end_reliance(name)?;
        self.tell_fleet(by, None, What::ScheduleRemoved { schedule: name.clone() })
    }

    /// Answers with the tasks that it published: none, if the slot has to wait.
    fn trigger(&self, by: &Name, mut schedule: Schedule, force: bool) -> Result<Answer> {
        let name = schedule.name.clone();
        let mut obstacle = if force { None } else { self.overlap_of(&schedule)? };
        if let Some(obstacle) = &obstacle {
            if schedule.overlap == Overlap::Skip || schedule.paused {
                return Code::WrongState.fail(format!(
                    "schedule `{name}` would overlap itself: {obstacle}; wait, or add --force to publish it anyway"
                ));
            }
            self.rehearse(&self.stored_plan(&name)?)?;
        }
        if obstacle.is_some() && schedule.overlap == Overlap::Replace {
            self.make_way(&mut schedule, self.now)?;
            obstacle = self.overlap_of(&schedule)?;
        }
        let tasks = match obstacle {
            None => self.fire(by, &mut schedule, self.now)?,
            Some(_) => self.put_to_wait(by, &mut schedule, &[self.now]).map(|()| Vec::new())?,
        };
        self.put(&schedule)?;
        Ok(Answer::Tasks(tasks))
    }
}
