//! The fleet as a whole: how it stands, pausing it, and its hosts.

use board::rules::hosts::drain;
use board::view::spending;
use board::view::stats::{self, Period, Query};
use board::{HostOrder, Name, Request, Result, Span, text};
use dispatcher::why;

use crate::api::declaring::*;
use crate::input::Since;
use crate::views::hosts::HostStatus;
use crate::views::roster::ProfileEntry;
use crate::views::status::FleetStatus;

operations! {
    /// The fleet at a glance
    Status {} -> FleetStatus,
    Declaration::read("status").get("/status") => |_, client| client.open()?.status();

    /// Why anything is not running
    WhyFleet {} -> why::Why,
    Declaration::read("why").get("/why") => |_, client| client.open()?.why(None);

    /// The profiles, with their errors
    ListProfiles {} -> Vec<ProfileEntry>,
    Declaration::read("listProfiles").get("/profiles") => list_profiles;

    /// The runs, summed up by profile and period
    Stats {
        /// A time, or a duration before now: 7d
        since: Option<Since>,
        /// hour, day or week
        #[schemars(with = "Option<String>")]
        by: Option<Period>,
        /// Only this profile's or agent's runs
        profile: Option<Name>,
    } -> board::view::stats::Stats,
    Declaration::read("stats").get("/stats") => stats;

    /// What each profile and member has spent on each of the last 7 days
    ShowSpending {} -> spending::Spending,
    Declaration::read("spending").get("/spending") => |_, client| client.read(spending::spending);

    /// Start no new runs
    Pause {
        /// The default is the whole fleet.
        profile: Option<Name>,
    } -> Paused,
    Declaration::new("pause", Operator, Dispatches).post("/pause") => pause;

    /// End a pause, and with a profile lift its holds
    Resume {
        /// The default is the whole fleet.
        profile: Option<Name>,
    } -> Paused,
    Declaration::new("resume", Operator, Dispatches).post("/resume") => resume;

    /// The hosts of a shared board
    ListHosts {} -> Vec<HostStatus>,
    Declaration::read("listHosts") => |_, client| client.read(HostStatus::all);

    /// Give a host of a shared board no new task
    DrainHost {
        /// Its name or id. The default is this host.
        host: Option<String>,
    } -> HostStatus,
    Declaration::new("drainHost", Operator, Wakes).post("/hosts/{name}/drain") => drain_host;

    /// Let a drained host take tasks again
    ResumeHost {
        /// Its name or id. The default is this host.
        host: Option<String>,
    } -> HostStatus,
    Declaration::new("resumeHost", Operator, Wakes).post("/hosts/{name}/resume") => resume_host;

    /// Take a stopped or lost host off the board
    ForgetHost {
        /// Its name or id.
        host: String,
    } -> HostStatus,
    Declaration::new("forgetHost", Operator, Wakes) => forget_host;
}

fn list_profiles(_: ListProfiles, client: &mut Client) -> Result<Vec<ProfileEntry>> {
    let config = client.open()?.config.clone();
    client.read(|tx| ProfileEntry::all(tx, &config))
}

fn stats(input: Stats, client: &mut Client) -> Result<board::view::stats::Stats> {
    let Since(since) = input.since.unwrap_or(Span::hours(7 * 24).into());
    let query = Query { since, profile: input.profile, by: input.by };
    client.read(|tx| stats::collect(tx, &query))
}

#[derive(Serialize, JsonSchema)]
pub struct Paused {
    pub profile: Option<Name>,
    pub paused: bool,
}

fn pause(input: Pause, client: &mut Client) -> Result<Paused> {
    Pause::write(client, &Request::Pause { profile: input.profile.clone() })?;
    Ok(Paused { profile: input.profile, paused: true })
}

fn resume(input: Resume, client: &mut Client) -> Result<Paused> {
    Resume::write(client, &Request::Resume { profile: input.profile.clone() })?;
    let (fleet_paused, states) = client.read(|tx| Ok((tx.fleet_paused()?, tx.profile_states()?)))?;
    let paused: Vec<Name> =
        states.into_values().filter(|state| state.paused).map(|state| state.name).collect();
    if fleet_paused {
        client.warnings.push("the whole fleet is still paused; `drover resume` ends that".into());
    } else if input.profile.is_none() && !paused.is_empty() {
        let paused = text::list(&paused, 20);
        client.warnings.push(format!("still paused by name: {paused}; `drover resume NAME` ends that"));
    }
    Ok(Paused { profile: input.profile, paused: false })
}

fn drain_host(input: DrainHost, client: &mut Client) -> Result<HostStatus> {
    DrainHost::write(client, &Request::Host { host: input.host.clone(), order: HostOrder::Drain })?;
    client.read(|tx| HostStatus::named(tx, input.host.as_deref()))
}

fn resume_host(input: ResumeHost, client: &mut Client) -> Result<HostStatus> {
    ResumeHost::write(client, &Request::Host { host: input.host.clone(), order: HostOrder::Resume })?;
    client.read(|tx| HostStatus::named(tx, input.host.as_deref()))
}

fn forget_host(input: ForgetHost, client: &mut Client) -> Result<HostStatus> {
    let status = client.read(|tx| HostStatus::named(tx, Some(&input.host)))?;
    ForgetHost::write(client, &Request::Host { host: Some(input.host), order: HostOrder::Forget })?;
    let (tasks, schedules) = client.read(|tx| drain::bound_to(tx, status.id))?;
    if tasks > 0 {
        let tasks = text::count(tasks, "ready task");
        client.notes.push(format!("only that host could run {tasks}; `drover why` names them"));
    }
    if !schedules.is_empty() {
        let (names, advice) = (text::list(&schedules, 10), "remove each, and add it again on another host");
        client.notes.push(format!("only that host could run the commands of schedule {names}; {advice}"));
    }
    Ok(status)
}
