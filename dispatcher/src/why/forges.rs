//! Why a pull request has not been merged yet, and why a labelled issue is no task.

use board::rules::forges::{pulls, standing};
use board::rules::landing::queues;
use board::{ForgeState, Name, PullWait, Remedy, Result, Task, Tx, WaitsOn, advice, text};

use super::landing::hindrance_cause;
use super::{Cause, DaemonHealth, WhyCode};

/// How many pull requests of one profile are named.
const NAMED: usize = 5;

pub(super) fn causes(tx: &Tx, task: &Task, health: &DaemonHealth) -> Result<Vec<Cause>> {
    let Some(pull) = tx.pull_request(task.id)? else { return Ok(Vec::new()) };
    let (server, mut causes) = (standing::server(tx, &pull.profile)?, Vec::new());
    if server == tx.here {
        causes.extend(health.cause_on(tx)?);
    } else if tx.host(server)?.is_none_or(|host| !host.standing(tx.now).is_present()) {
        causes.push(
            WhyCode::HostDown
                .because("no host that has its profile has a daemon running")
                .fix(Remedy::ListHosts),
        );
    }
    causes.extend(hindrance(tx, &pull.profile)?);
    causes.extend(unavailable(&standing::of(tx, &pull.profile)?));
    causes.push(waiting(task, pull.wait.as_ref()));
    Ok(causes)
}

/// What keeps the pull request of `task` from going on by itself. A forge that is away comes back by itself.
pub(crate) fn need_of_a_person(tx: &Tx, task: &Task) -> Result<Option<String>> {
    let Some(pull) = tx.pull_request(task.id)? else { return Ok(None) };
    let is_current = standing::of(tx, &pull.profile)?.is_polled;
    let wait = pull.wait.filter(|wait| is_current && wait.on != WaitsOn::Forge);
    let cause = hindrance(tx, &pull.profile)?.or_else(|| Some(waiting(task, Some(&wait?))));
    Ok(cause.map(|cause| text::line(cause.message.lines().next().unwrap_or_default(), 400)))
}

pub(super) fn of_the_fleet(tx: &Tx) -> Result<Vec<Cause>> {
    let mut causes = Vec::new();
    for state in standing::all(tx)? {
        causes.extend(unavailable(&state));
        for (number, why) in &state.ignored {
            let cause = WhyCode::IssueIgnored
                .because(format!("`{}` leaves issue {number} aside: {why}", state.profile));
            causes.push(
                cause.fix("somebody with write access can read it, remove its label and set that again"),
            );
        }
        let needs_repair = |wait: &PullWait| wait.on == WaitsOn::Repair;
        let stalled = pulls::of_profile(tx, &state.profile)?
            .into_iter()
            .filter(|pull| pull.wait.as_ref().is_some_and(needs_repair));
        for pull in stalled.take(NAMED) {
            let task = tx.task(pull.task)?;
            let cause = waiting(&task, pull.wait.as_ref());
            let is_current = task.is_with_its_forge() || task.is_decided();
            causes.extend(
                is_current
                    .then(|| Cause { message: format!("task {}: {}", task.id, cause.message), ..cause }),
            );
        }
    }
    Ok(causes)
}

fn hindrance(tx: &Tx, profile: &Name) -> Result<Option<Cause>> {
    if tx.fleet.policies.contains_key(profile) && !standing::has_a_forge(tx.fleet, profile) {
        let cause = WhyCode::ForgeUnavailable.because(format!("`{profile}` no longer has a [forge]"));
        return Ok(Some(cause.fix(advice!(
            "give it one again, or land the task with another {}",
            Remedy::Give { option: "method" }
        ))));
    }
    let found = queues::hindrance(tx, standing::server(tx, profile)?, profile)?;
    Ok(found.map(|hindrance| hindrance_cause(profile, hindrance)))
}

/// What is wrong with each forge that cannot be used.
pub fn forge_problems(tx: &Tx) -> Result<Vec<String>> {
    Ok(standing::all(tx)?.iter().filter_map(unavailable).map(|cause| cause.message).collect())
}

fn unavailable(state: &ForgeState) -> Option<Cause> {
    let message = format!("the forge of `{}` cannot be used: {}", state.profile, state.trouble.as_ref()?);
    Some(WhyCode::ForgeUnavailable.because(message).fix(match state.not_before {
        Some(time) => format!("wait until {}, or give the profile a longer `poll`", time.local()),
        None => {
            "wait, or mend what that names; a new token goes in secrets.env, and drover keeps trying".into()
        }
    }))
}

fn waiting(task: &Task, wait: Option<&PullWait>) -> Cause {
    let link = task.pull_request.as_ref();
    let message = match (wait, link) {
        (Some(wait), _) => wait.sentence(link),
        (None, Some(link)) => format!("pull request {} is yet to be brought up to date", link.number),
        (None, None) => "its pull request is yet to be opened".into(),
    };
    let is_stalled = wait.is_some_and(|wait| wait.on == WaitsOn::Repair);
    let code = if is_stalled { WhyCode::PullRequestStalled } else { WhyCode::PullRequest };
    match &task.pull_request {
        Some(link) => code.because(message).fix(format!("see {}", link.url)),
        None => code
            .because(message)
            .fix(advice!("drover keeps trying; `{}` shows what it has done", Remedy::ReadLandingLog)),
    }
}
