//! Schedules.

use std::path::Path;

use board::schedule::{Cadence, CatchUp, Job, Order, Overlap, PlanChange};
use board::view::schedules::{self, ScheduleState, ScheduleView};
use board::view::{self, TaskView};
use board::{Draft, Name, Request, Result, Spec, text};
use dispatcher::why::DaemonHealth;

use crate::api::declaring::*;
use crate::client::{Client, ONLY_HERE, drafts};

operations! {
    /// The schedules, with their recent outcomes
    ListSchedules {} -> Vec<ScheduleView>,
    Declaration::read("listSchedules").get("/schedules")
        => |_, client| client.read(schedules::schedules);

    /// A schedule, with all that it will run
    ShowSchedule {
        name: Name,
    } -> schedules::ScheduleDetail,
    Declaration::read("showSchedule").get("/schedules/{name}")
        => |input, client| client.read(|tx| schedules::schedule_detail(tx, &input.name));

    /// Publish no more slots
    PauseSchedule {
        name: Name,
    } -> ScheduleView,
    Declaration::new("pauseSchedule", Operator, Wakes).post("/schedules/{name}/pause")
        => |input, client| change::<Self>(client, input.name, Order::Pause);

    /// Publish slots again
    ResumeSchedule {
        name: Name,
    } -> ScheduleView,
    Declaration::new("resumeSchedule", Operator, Wakes).post("/schedules/{name}/resume")
        => |input, client| change::<Self>(client, input.name, Order::Resume);

    /// Delete a schedule
    RemoveSchedule {
        name: Name,
    } -> RemovedSchedule,
    Declaration::new("removeSchedule", Operator, Writes) => remove_schedule;

    /// Publish an extra slot now
    TriggerSchedule {
        name: Name,
        /// Publish it beside an earlier slot's tasks, whatever the overlap policy.
        #[serde(default)]
        force: bool,
    } -> Vec<TaskView>,
    Declaration::new("triggerSchedule", Operator, Dispatches).post("/schedules/{name}/trigger")
        => trigger_schedule;
}

/// Publish tasks at each slot of a cadence
pub struct AddSchedule {
    pub name: Name,
    pub cadence: Cadence,
    pub overlap: Overlap,
    pub catch_up: CatchUp,
    pub drafts: Vec<Draft>,
}

impl Operation for AddSchedule {
    type Output = ScheduleView;
    const DECLARED: Declaration = Declaration::new("addSchedule", Operator, Wakes);

    fn perform(self, client: &mut Client) -> Result<ScheduleView> {
        let Self { name, cadence, overlap, catch_up, mut drafts } = self;
        let origin = drafts::prepare(client, &mut drafts, None)?;
        let warnings = doubts(client, &drafts)?;
        let schedule =
            change::<Self>(client, name, Order::Add { cadence, overlap, catch_up, origin, drafts })?;
        client.warnings.extend(warnings);
        Ok(schedule)
    }
}

/// What would otherwise be found out after the first slot.
fn doubts(client: &mut Client, drafts: &[Draft]) -> Result<Vec<String>> {
    let routes =
        || drafts.iter().filter(|draft| draft.like.is_none()).map(|draft| Ok(draft.route(&Spec::default())));
    let unroutable = client.read(|tx| drafts::first_unroutable(tx, routes()))?;
    let unroutable = unroutable.map(|(_, why)| format!("no profile will take its task yet: {why}"));
    let missing = drafts.iter().flat_map(|draft| &draft.dir).find(|dir| !Path::new(dir).is_dir());
    let missing = missing
        .map(|dir| text::quote(dir))
        .map(|dir| format!("there is no folder {dir}; a task that is to work there fails until there is"));
    Ok([unroutable, stranded(client, drafts)?, missing].into_iter().flatten().collect())
}

/// Change what is given of a schedule, and keep its history
pub struct EditSchedule {
    pub name: Name,
    pub cadence: Option<Cadence>,
    pub overlap: Option<Overlap>,
    pub catch_up: Option<CatchUp>,
    pub tasks: Option<PlanChange>,
}

impl Operation for EditSchedule {
    type Output = ScheduleView;
    const DECLARED: Declaration = Declaration::new("editSchedule", Operator, Wakes);

    fn perform(self, client: &mut Client) -> Result<ScheduleView> {
        let Self { name, cadence, overlap, catch_up, mut tasks } = self;
        let origin = match &mut tasks {
            None => None,
            Some(PlanChange::Replace(drafts)) => drafts::prepare(client, drafts, None)?,
            Some(PlanChange::Amend(changes)) => {
                let origin = drafts::prepare(client, std::slice::from_mut(changes.as_mut()), None)?;
                // It is relative to this folder, and not to the schedule's.
                if let (Some(dir), Some(origin)) =
                    (changes.dir.as_mut().filter(|dir| !dir.is_empty()), &origin)
                {
                    *dir = Path::new(&origin.dir).join(&dir).to_string_lossy().into_owned();
                }
                origin
            }
        };
        let has_new_tasks = tasks.is_some();
        let schedule =
            change::<Self>(client, name.clone(), Order::Edit { cadence, overlap, catch_up, tasks, origin })?;
        if has_new_tasks {
            let plan = client.read(|tx| schedules::schedule_detail(tx, &name))?.plan;
            let warnings = doubts(client, &plan)?;
            client.warnings.extend(warnings);
        }
        Ok(schedule)
    }
}

/// Add all of these jobs whose names are free, or none. A dry run only checks them
pub struct ImportSchedules {
    pub jobs: Vec<Job>,
    pub dry_run: bool,
}

impl Operation for ImportSchedules {
    type Output = ();
    const DECLARED: Declaration = Declaration::new("importSchedules", Operator, Wakes);

    fn perform(self, client: &mut Client) -> Result<()> {
        let stranded = stranded(client, self.jobs.first().map(|job| job.draft.clone()).as_slice())?;
        let request = Request::ImportSchedules { jobs: self.jobs, dry_run: self.dry_run };
        if self.dry_run {
            return client.write_unkeyed(&request).map(drop);
        }
        Self::write(client, &request)?;
        client.warnings.extend(stranded);
        warn_if_no_daemon(client)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RemovedSchedule {
    pub name: Name,
    pub state: &'static str,
}

fn remove_schedule(input: RemoveSchedule, client: &mut Client) -> Result<RemovedSchedule> {
    RemoveSchedule::write(client, &Request::Schedule { name: input.name.clone(), order: Order::Remove })?;
    Ok(RemovedSchedule { name: input.name, state: "removed" })
}

fn trigger_schedule(input: TriggerSchedule, client: &mut Client) -> Result<Vec<TaskView>> {
    let TriggerSchedule { name, force } = input;
    let request = Request::Schedule { name: name.clone(), order: Order::Trigger { force } };
    let answer = TriggerSchedule::write(client, &request)?;
    if answer.tasks().is_empty() {
        let note = "the daemon will publish this slot once the earlier tasks have ended";
        client.notes.push(format!("{note}; see `drover list --schedule {name}`"));
    }
    client.read(|tx| answer.tasks().iter().map(|&id| view::task_view(tx, id)).collect())
}

fn change<O: Operation>(client: &mut Client, name: Name, order: Order) -> Result<ScheduleView> {
    O::write(client, &Request::Schedule { name: name.clone(), order })?;
    let schedule = client.read(|tx| schedules::schedule_view(tx, &name))?;
    if schedule.state != ScheduleState::Paused {
        warn_if_no_daemon(client)?;
    }
    Ok(schedule)
}

/// Slots fire on any host's daemon.
pub fn warn_if_no_daemon(client: &mut Client) -> Result<()> {
    if is_down(client)? && client.read(|tx| tx.others_present())?.is_empty() {
        client.warnings.push("no daemon is running, so no slot will fire until `drover start`".into());
    }
    Ok(())
}

/// Other hosts fire the slots of a schedule that is added where no daemon runs, but do not run its commands.
fn stranded(client: &mut Client, drafts: &[Draft]) -> Result<Option<String>> {
    let stranded = drafts.iter().any(Draft::stays_on_its_host)
        && is_down(client)?
        && !client.read(|tx| tx.others_present())?.is_empty();
    Ok(stranded.then(|| ONLY_HERE.into()))
}

fn is_down(client: &Client) -> Result<bool> {
    Ok(home::find_daemon(&client.home)?.health == DaemonHealth::Down)
}
