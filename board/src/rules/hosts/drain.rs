//! What the operator does to a host: draining, resuming and forgetting it.

use crate::rules::actors::Actor;
use crate::schedule::Plan;
use crate::store::{RecordQuery, RunQuery, Shelf, decode};
use crate::{
    Answer, Code, Draft, EventData, Fleet, HostFleet, HostFleetsVersion, HostId, HostOrder, HostStanding,
    HostState, Name, Remedy, Result, Tx, WriteTx, advice, text,
};

/// The host with this name or id, or with `None` this one.
pub fn find_host(tx: &Tx, given: Option<&str>) -> Result<HostState> {
    if tx.here.is_none() {
        return Code::NoSuchHost.fail(advice!(
            "this board is a SQLite file, which has no hosts; `{}` keeps new runs from starting",
            Remedy::Pause
        ));
    }
    let hosts = tx.hosts()?;
    let Some(given) = given else {
        return tx.host(tx.here)?.ok_or_else(|| {
            Code::NoSuchHost.error(advice!(
                "no daemon has run on this host; name one of those in `{}`",
                Remedy::ListHosts
            ))
        });
    };
    let named: Vec<&HostState> =
        hosts.values().filter(|host| host.name == given || host.id.to_string() == given).collect();
    match named[..] {
        [host] => Ok(host.clone()),
        [] => {
            let hint = text::suggest(given, hosts.values().map(|host| host.name.as_str()));
            Code::NoSuchHost.fail(format!("there is no host {}; {hint}", text::quote(given)))
        }
        _ => Code::InvalidInput.fail(format!(
            "several hosts are called {}; give one's id, {}, and set `host_name` in each drover.toml",
            text::quote(given),
            text::list(&named.iter().map(|host| host.id).collect::<Vec<_>>(), 10)
        )),
    }
}

pub(crate) fn order_host(
    tx: &WriteTx,
    actor: &Actor,
    given: Option<&str>,
    order: HostOrder,
) -> Result<Answer> {
    let (by, state) = (actor.operator("manage hosts")?, find_host(tx, given)?);
    let host = state.name.clone();
    let (drained, what) = match order {
        HostOrder::Drain => (true, EventData::HostDraining { host }),
        HostOrder::Resume => (false, EventData::HostResumed { host }),
        HostOrder::Forget => return forget_host(tx, &by, state),
    };
    if state.drained != drained {
        tx.put(&HostState { drained, ..state })?;
        tx.emit_fleet(&by, None, what)?;
    }
    Ok(Answer::Fleet)
}

/// How many ready tasks can run on `host` alone, and the schedules that publish such tasks.
pub fn bound_to(tx: &Tx, host: HostId) -> Result<(u64, Vec<Name>)> {
    let census = tx.census()?;
    let queues = census.queues.iter().chain(&census.backing_off);
    let tasks = queues.filter(|(queue, _)| queue.host == Some(host)).map(|(_, tasks)| tasks).sum();

    let plans =
        tx.documents(Shelf::Plan, RecordQuery::All)?.into_iter().filter_map(|doc| decode::<Plan>(&doc).ok());
    Ok((
        tasks,
        plans
            .filter(|plan| plan.host == Some(host) && plan.drafts.iter().any(Draft::stays_on_its_host))
            .map(|plan| plan.name)
            .collect(),
    ))
}

fn forget_host(tx: &WriteTx, by: &Name, host: HostState) -> Result<Answer> {
    let name = &host.name;
    if !matches!(host.standing(tx.now), HostStanding::Lost | HostStanding::Stopped) {
        return Code::WrongState.fail(advice!(
            "host `{name}` holds its lease until {}; run `{}` there, or wait until it is lost",
            host.lease_expires_at,
            Remedy::StopDaemon { host: Some(name.to_string()) }
        ));
    }
    let open = tx.runs(&RunQuery::Open)?;
    let tasks: Vec<_> = open
        .iter()
        .filter(|run| run.place.host_id == Some(host.id) && !run.pulled)
        .map(|run| run.task)
        .collect();
    if !tasks.is_empty() {
        return Code::RunLive.fail(advice!(
            "host `{name}` still holds task {}; `{}` says how that ends",
            text::list(&tasks, 10),
            Remedy::Why { task: Some(tasks[0].0) }
        ));
    }
    tx.remove(&HostFleet { host: host.id, fleet: Fleet::default() })?;
    tx.put(&HostFleetsVersion(tx.environment.random() as u64))?;
    tx.remove(&host)?;
    tx.store.put_record(Shelf::Extension, &host.id.to_string(), None)?;
    tx.emit_fleet(by, None, EventData::HostForgotten { host: host.name })?;
    Ok(Answer::Fleet)
}
