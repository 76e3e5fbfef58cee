//! Why a task has not landed yet.

use board::rules::landing::queues::{self, Hindrance};
use board::{MergeQueue, Name, Remedy, Result, StallCause, Task, Tx, Unroutable, advice, text};

use super::{Cause, DaemonHealth, WhyCode, obstacle_cause};
use crate::capacity::Obstacle;

pub(super) fn causes(tx: &Tx, task: &Task, health: &DaemonHealth) -> Result<Vec<Cause>> {
    let (Some(queue), Some(landing)) = (queues::of_task(tx, task)?, &task.landing) else {
        return Ok(Vec::new());
    };
    let server = queues::server(tx, &queue)?;
    let mut causes = Vec::new();
    if server == tx.here {
        causes.extend(health.cause_on(tx)?);
    } else if tx.host(server)?.is_none_or(|host| !host.standing(tx.now).is_present()) {
        let message = "no host that has its commits and its profile has a daemon running";
        causes.push(WhyCode::HostDown.because(message).fix(Remedy::ListHosts));
    }
    let hindrance = queues::hindrance(tx, server, &landing.profile)?;
    causes.extend(hindrance.map(|hindrance| hindrance_cause(&landing.profile, hindrance)));
    causes.extend(stalled(&queue));
    let target = &queue.target;
    let ahead = queues::tasks_in(tx, &queue.key)?.iter().take_while(|queued| queued.task != task.id).count();
    let message = match &queue.checking {
        _ if landing.moving => format!("it has passed its check, and {target} is being moved"),
        Some(tasks) if tasks.contains(&task.id) => {
            format!("{target} with task {} is being checked", text::list(tasks, 20))
        }
        Some(tasks) if tasks.is_empty() => {
            format!("it is in the queue for {target}, which is being checked by itself")
        }
        Some(_) | None if ahead == 0 => format!("it is first in the queue for {target}"),
        Some(_) | None => format!("it is in the queue for {target}, behind {}", text::count(ahead, "task")),
    };
    causes.push(
        WhyCode::Landing
            .because(message)
            .fix(advice!("`{}` shows the queue's checks", Remedy::ReadLandingLog)),
    );
    Ok(causes)
}

pub(crate) fn hindrance_cause(profile: &Name, hindrance: Hindrance) -> Cause {
    match hindrance {
        Hindrance::FleetPaused => obstacle_cause(profile, Obstacle::FleetPaused),
        Hindrance::Paused => obstacle_cause(profile, Obstacle::Paused),
        Hindrance::MissingSecret(reason) => obstacle_cause(profile, Obstacle::MissingSecret(&reason)),
        Hindrance::NoProfile => WhyCode::ProfileMissing
            .because(format!(
                "its check is unknown to the host that lands it, where {}",
                Unroutable::Missing(profile.clone())
            ))
            .fix(format!("create or mend profiles/{profile}.toml")),
    }
}

/// Why `queue` cannot go on, if it cannot.
pub(super) fn stalled(queue: &MergeQueue) -> Option<Cause> {
    let stall = queue.stall.as_ref()?;
    let (code, fix) = match stall.cause {
        StallCause::TargetFailing => (
            WhyCode::TargetFailing,
            "mend it, or publish a task that does; that one can land, and the rest follow",
        ),
        StallCause::CheckoutBusy => (
            WhyCode::CheckoutBusy,
            "finish, commit or move what is in the way; the queue then goes on by itself",
        ),
        StallCause::RemoteUnreachable => (
            WhyCode::RemoteUnreachable,
            "wait, or mend the remote's address or login; the queue keeps trying",
        ),
        StallCause::PushRefused => (
            WhyCode::PushRefused,
            "allow the push, or reject the task that the remote objects to; the queue keeps trying",
        ),
        StallCause::GitFailed => (WhyCode::GitFailed, "mend what git complains of; the queue keeps trying"),
    };
    Some(code.because(format!("nothing can land on {}: {}", queue.target, stall.detail)).fix(fix))
}
