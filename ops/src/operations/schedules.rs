//! Schedules.

use std::path::Path;

use board::schedule::{Cadence, CatchUp, Job, Order, Overlap};
use board::view::schedules::{self, ScheduleState, ScheduleView};
use board::view::{self, TaskView};
use board::{Draft, Name, Request, Result, Spec, text};
use dispatcher::why::DaemonHealth;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Access, Callers, Declaration, Operation};
use crate::client::{Client, ONLY_HERE, drafts};

/// The schedules, with their recent outcomes
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSchedules {}

impl Operation for ListSchedules {
    type Output = Vec<ScheduleView>;
    const DECLARED: Declaration = Declaration::read("listSchedules").get("/schedules");

    fn perform(self, client: &mut Client) -> Result<Vec<ScheduleView>> {
        client.read(|tx| schedules::schedules(tx))
    }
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
    const DECLARED: Declaration = Declaration::new("addSchedule", Callers::Operator, Access::Wakes);

    fn perform(self, client: &mut Client) -> Result<ScheduleView> {
        let Self { name, cadence, overlap, catch_up, mut drafts } = self;
        let origin = drafts::prepare(client, &mut drafts, None)?;
        // These would otherwise be found out after the first slot.
        let routes = || {
            drafts.iter().filter(|draft| draft.like.is_none()).map(|draft| Ok(draft.route(&Spec::default())))
        };
        let unroutable = client.read(|tx| drafts::first_unroutable(tx, routes()))?;
        let unroutable = unroutable.map(|(_, why)| format!("no profile will take its task yet: {why}"));
        let missing =
            drafts.iter().flat_map(|draft| &draft.dir).find(|dir| !Path::new(dir).is_dir()).map(|dir| {
                format!(
                    "there is no folder {}; a task that is to work there fails until there is",
                    text::quote(dir)
                )
            });
        let warnings = [unroutable, stranded(client, &drafts)?, missing];
        let schedule =
            change::<Self>(client, name, Order::Add { cadence, overlap, catch_up, origin, drafts })?;
        client.warnings.extend(warnings.into_iter().flatten());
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
    const DECLARED: Declaration = Declaration::new("importSchedules", Callers::Operator, Access::Wakes);

    fn perform(self, client: &mut Client) -> Result<()> {
        let stranded = stranded(client, self.jobs.first().map(|job| job.draft.clone()).as_slice())?;
        let request = Request::ImportSchedules { jobs: self.jobs, dry_run: self.dry_run };
        if self.dry_run {
            return client.write_unkeyed(&client.caller()?, &request).map(drop);
        }
        Self::write(client, &request)?;
        client.warnings.extend(stranded);
        warn_if_no_daemon(client)
    }
}

/// Publish no more slots
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PauseSchedule {
    pub name: Name,
}

impl Operation for PauseSchedule {
    type Output = ScheduleView;
    const DECLARED: Declaration =
        Declaration::new("pauseSchedule", Callers::Operator, Access::Wakes).post("/schedules/{name}/pause");

    fn perform(self, client: &mut Client) -> Result<ScheduleView> {
        change::<Self>(client, self.name, Order::Pause)
    }
}

/// Publish slots again
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeSchedule {
    pub name: Name,
}

impl Operation for ResumeSchedule {
    type Output = ScheduleView;
    const DECLARED: Declaration =
        Declaration::new("resumeSchedule", Callers::Operator, Access::Wakes).post("/schedules/{name}/resume");

    fn perform(self, client: &mut Client) -> Result<ScheduleView> {
        change::<Self>(client, self.name, Order::Resume)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RemovedSchedule {
    pub name: Name,
    pub state: &'static str,
}

/// Delete a schedule
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveSchedule {
    pub name: Name,
}

impl Operation for RemoveSchedule {
    type Output = RemovedSchedule;
    const DECLARED: Declaration = Declaration::new("removeSchedule", Callers::Operator, Access::Writes);

    fn perform(self, client: &mut Client) -> Result<RemovedSchedule> {
        Self::write(client, &Request::Schedule { name: self.name.clone(), order: Order::Remove })?;
        Ok(RemovedSchedule { name: self.name, state: "removed" })
    }
}

/// Publish an extra slot now
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TriggerSchedule {
    pub name: Name,
    /// Publish it beside an earlier slot's tasks, whatever the overlap policy.
    #[serde(default)]
    pub force: bool,
}

impl Operation for TriggerSchedule {
    type Output = Vec<TaskView>;
    const DECLARED: Declaration = Declaration::new("triggerSchedule", Callers::Operator, Access::Dispatches)
        .post("/schedules/{name}/trigger");

    fn perform(self, client: &mut Client) -> Result<Vec<TaskView>> {
        let Self { name, force } = self;
        let answer =
            Self::write(client, &Request::Schedule { name: name.clone(), order: Order::Trigger { force } })?;
        if answer.tasks().is_empty() {
            client.notes.push(format!(
        "the daemon will publish this slot once the earlier tasks have ended; see `drover list --schedule {name}`"
    ));
        }
        client.read(|tx| answer.tasks().iter().map(|&id| view::task_view(tx, id)).collect())
    }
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
    Ok(home::find_daemon(&client.home)?.pulse == DaemonHealth::Down)
}
