//! The fleet as a whole: how it stands, pausing it, and its hosts.

use board::rules::hosts::drain;
use board::view::stats::{self, Period, Query};
use board::{HostOrder, Name, Request, Result, text};
use dispatcher::why;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Access, Callers, Declaration, Operation};
use crate::client::Client;
use crate::input::Since;
use crate::views::hosts::HostStatus;
use crate::views::roster::ProfileEntry;
use crate::views::status::Glance;

/// The fleet at a glance
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {}

impl Operation for Status {
    type Output = Glance;
    const DECLARED: Declaration = Declaration::read("status").get("/status");

    fn perform(self, client: &mut Client) -> Result<Glance> {
        client.open()?.status()
    }
}

/// Why anything is not running
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhyFleet {}

impl Operation for WhyFleet {
    type Output = why::Why;
    const DECLARED: Declaration = Declaration::read("why").get("/why");

    fn perform(self, client: &mut Client) -> Result<why::Why> {
        client.open()?.why(None)
    }
}

/// The profiles, with their errors
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListProfiles {}

impl Operation for ListProfiles {
    type Output = Vec<ProfileEntry>;
    const DECLARED: Declaration = Declaration::read("listProfiles").get("/profiles");

    fn perform(self, client: &mut Client) -> Result<Vec<ProfileEntry>> {
        let config = client.open()?.config.clone();
        client.read(|tx| ProfileEntry::all(tx, &config))
    }
}

/// The runs, summed up by profile and period
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stats {
    /// A time, or a duration before now: 7d
    pub since: Option<Since>,
    /// hour, day or week
    #[schemars(with = "Option<String>")]
    pub by: Option<Period>,
    /// Only this profile's or agent's runs
    pub profile: Option<Name>,
}

impl Operation for Stats {
    type Output = board::view::stats::Stats;
    const DECLARED: Declaration = Declaration::read("stats").get("/stats");

    fn perform(self, client: &mut Client) -> Result<board::view::stats::Stats> {
        let query =
            Query { since: self.since.unwrap_or(Since::hours(7 * 24)).0, profile: self.profile, by: self.by };
        client.read(|tx| stats::collect(tx, &query))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Paused {
    pub profile: Option<Name>,
    pub paused: bool,
}

/// Start no new runs
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    /// The default is the whole fleet.
    pub profile: Option<Name>,
}

impl Operation for Pause {
    type Output = Paused;
    const DECLARED: Declaration =
        Declaration::new("pause", Callers::Operator, Access::Dispatches).post("/pause");

    fn perform(self, client: &mut Client) -> Result<Paused> {
        Self::write(client, &Request::Pause { profile: self.profile.clone() })?;
        Ok(Paused { profile: self.profile, paused: true })
    }
}

/// End a pause, and lift holds
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    /// The default is the whole fleet.
    pub profile: Option<Name>,
}

impl Operation for Resume {
    type Output = Paused;
    const DECLARED: Declaration =
        Declaration::new("resume", Callers::Operator, Access::Dispatches).post("/resume");

    fn perform(self, client: &mut Client) -> Result<Paused> {
        Self::write(client, &Request::Resume { profile: self.profile.clone() })?;
        let (fleet_paused, states) = client.read(|tx| Ok((tx.fleet_paused()?, tx.profile_states()?)))?;
        let paused: Vec<Name> =
            states.into_values().filter(|state| state.paused).map(|state| state.name).collect();
        if fleet_paused {
            client.warnings.push("the whole fleet is still paused; `drover resume` ends that".into());
        } else if self.profile.is_none() && !paused.is_empty() {
            let paused = text::list(&paused, 20);
            client.warnings.push(format!("still paused by name: {paused}; `drover resume NAME` ends that"));
        }
        Ok(Paused { profile: self.profile, paused: false })
    }
}

/// The hosts of a shared board
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListHosts {}

impl Operation for ListHosts {
    type Output = Vec<HostStatus>;
    const DECLARED: Declaration = Declaration::read("listHosts");

    fn perform(self, client: &mut Client) -> Result<Vec<HostStatus>> {
        client.read(HostStatus::all)
    }
}

/// Give a host of a shared board no new task
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DrainHost {
    /// Its name or id. The default is this host.
    pub host: Option<String>,
}

impl Operation for DrainHost {
    type Output = HostStatus;
    const DECLARED: Declaration =
        Declaration::new("drainHost", Callers::Operator, Access::Wakes).post("/hosts/{name}/drain");

    fn perform(self, client: &mut Client) -> Result<HostStatus> {
        Self::write(client, &Request::Host { host: self.host.clone(), order: HostOrder::Drain })?;
        client.read(|tx| HostStatus::named(tx, self.host.as_deref()))
    }
}

/// Let a drained host take tasks again
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeHost {
    /// Its name or id. The default is this host.
    pub host: Option<String>,
}

impl Operation for ResumeHost {
    type Output = HostStatus;
    const DECLARED: Declaration =
        Declaration::new("resumeHost", Callers::Operator, Access::Wakes).post("/hosts/{name}/resume");

    fn perform(self, client: &mut Client) -> Result<HostStatus> {
        Self::write(client, &Request::Host { host: self.host.clone(), order: HostOrder::Resume })?;
        client.read(|tx| HostStatus::named(tx, self.host.as_deref()))
    }
}

/// Take a stopped or lost host off the board
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForgetHost {
    /// Its name or id.
    pub host: String,
}

impl Operation for ForgetHost {
    type Output = HostStatus;
    const DECLARED: Declaration = Declaration::new("forgetHost", Callers::Operator, Access::Wakes);

    fn perform(self, client: &mut Client) -> Result<HostStatus> {
        let status = client.read(|tx| HostStatus::named(tx, Some(&self.host)))?;
        Self::write(client, &Request::Host { host: Some(self.host), order: HostOrder::Forget })?;
        let (tasks, schedules) = client.read(|tx| drain::bound_to(tx, status.id))?;
        if tasks > 0 {
            let tasks = text::count(tasks, "ready task");
            client.notes.push(format!("only that host could run {tasks}; `drover why` names them"));
        }
        if !schedules.is_empty() {
            client.notes.push(format!(
        "only that host could run the commands of schedule {}; remove each, and add it again on another host",
        text::list(&schedules, 10)
    ));
        }
        Ok(status)
    }
}
