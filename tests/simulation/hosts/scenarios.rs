//! Single cases, played out on the simulated hosts.

use board::{Draft, EventData, Fleet, Reason, Request, RunLimits, Span, Status};

use super::{Cluster, LEASE, PROFILES, draft_for, fleet, on_sqlite};
use crate::machine::Crash;
use crate::world::name;

#[test]
fn outage_shorter_than_the_lease_costs_no_run() {
    for seed in 0..10 {
        let events = on_sqlite(seed, |mut cluster| {
            for _ in 0..5 {
                (0..12).for_each(|nth| cluster.publish(nth % 3));
                (0..cluster.rng.u32(1..20)).for_each(|_| cluster.round(false));
                cluster.nodes.iter_mut().for_each(|node| node.cut = true);
                let end = cluster.time + LEASE.0.millis() - 5000;
                while cluster.time < end {
                    cluster.round(false);
                }
                cluster.calm_down();
            }
            cluster.live(0)
        });
        let lost = |what: &&EventData| {
            matches!(
                what,
                EventData::HostLost { .. } | EventData::Failed(board::Ending { reason: Reason::Lost, .. })
            )
        };
        assert_eq!(events.iter().find(lost), None, "seed {seed}");
    }
}

#[test]
fn seats_are_spread_over_the_hosts_that_can_take_them() {
    on_sqlite(0, |mut cluster| {
        let draft = Draft { title: Some("work".into()), profile: Some(name("builder")), ..Draft::default() };
        cluster.order(0, Request::Publish { drafts: vec![draft; 10], origin: None });
        let busy =
            |cluster: &Cluster| cluster.nodes.iter().map(|node| node.workers.len()).collect::<Vec<_>>();
        cluster.tick(0, false);
        assert_eq!(busy(&cluster), [2, 0, 0]);
        cluster.drain(1, true);
        cluster.tick(0, false);
        assert_eq!(busy(&cluster), [3, 0, 0]);
    });
}

#[test]
fn keepers_hear_of_a_renewal_at_once_after_one_whose_commit_seemed_to_fail() {
    on_sqlite(0, |mut cluster| {
        cluster.nodes[0].cut = true;
        (0..10).for_each(|_| cluster.round(false));
        cluster.nodes[0].cut = false;
        cluster.machine.state().crash = Some(Crash::OnceCommitted);
        cluster.tick(0, false);
        assert_eq!(cluster.nodes[0].renewed, 0);
        cluster.tick(0, false);
        assert_eq!(cluster.nodes[0].renewed, cluster.time);
    });
}

#[test]
fn lost_hosts_unchecked_result_is_given_up_only_if_another_host_could_redo_it() {
    for has_a_peer in [true, false] {
        let events = on_sqlite(0, |mut cluster| {
            if !has_a_peer {
                cluster.retire(2);
                cluster.nodes[2].daemon = None;
            }
            cluster.order(1, draft_for("checked"));
            cluster.tick(1, false);
            cluster.nodes[1].workers[0].status = Some(Status::Code(0));
            cluster.tick(1, false);
            cluster.nodes[1].daemon = None;
            (0..200).for_each(|_| cluster.round(false));
            cluster.events()
        });
        assert!(events.iter().any(|what| matches!(what, EventData::HostLost { runs: 1, .. })));
        assert_eq!(events.iter().any(|what| matches!(what, EventData::ResultDropped { .. })), has_a_peer);
    }
}

#[test]
fn run_may_not_wait_for_a_command_that_needs_its_hosts_only_seat() {
    on_sqlite(0, |mut cluster| {
        let one_seat = Fleet { max_workers: 1, ..fleet(PROFILES[0]) };
        cluster.nodes[0].board.reconfigure(Box::new(cluster.machine.clone()), one_seat);
        cluster.order(0, draft_for("shell"));
        cluster.tick(0, false);
        let mut refusal = |profile| {
            let tasks = cluster.order(0, draft_for(profile));
            let waits = |tx: &board::Tx<'_>| dispatcher::refuse_deadlock(tx, &tx.seated_runs()?[0], &tasks);
            cluster.nodes[0].board.read(waits).err().map(|error| error.code)
        };
        assert_eq!((refusal("shell"), refusal("builder")), (Some(board::Code::WouldDeadlock), None));
    });
}

#[test]
fn hold_on_one_host_keeps_its_length_when_another_host_follows_a_step_of_the_clock() {
    on_sqlite(0, |mut cluster| {
        cluster.order(0, draft_for("trainer"));
        cluster.tick(2, false);
        cluster.nodes[2].workers[0].status =
            Some(Status::Unstartable { fault: board::Fault::Profile, error: "no such program".into() });
        cluster.tick(2, false);
        cluster.machine.state().clock.0 -= 3_600_000;
        cluster.tick(0, false);
        let left = |tx: &board::Tx<'_>| {
            Ok(tx.profile_state(&name("trainer"))?.hold.map(|hold| hold.until.since(tx.now)))
        };
        assert_eq!(cluster.nodes[2].board.read(left).unwrap(), Some(Span::seconds(1)));
    });
}

/// Has `builder` meet a rate limit on host 0, and host 1 begin the probe.
fn rate_limited(cluster: &mut Cluster) {
    cluster.order(0, draft_for("builder"));
    cluster.tick(0, false);
    cluster.nodes[0].workers[0].status = Some(Status::Code(75));
    cluster.order(0, draft_for("builder"));
    cluster.tick(0, false);
    (0..2).for_each(|host| cluster.drain(host, true));
    let due = cluster.time + RunLimits::default().cooldown.millis();
    while cluster.time < due {
        cluster.round(false);
    }
    cluster.drain(1, false);
    cluster.tick(1, false);
}

fn hold_seen_from(cluster: &mut Cluster, host: usize) -> Option<board::HoldCause> {
    cluster.nodes[host]
        .board
        .read(|tx| tx.profile_state(&name("builder")))
        .unwrap()
        .hold
        .map(|hold| hold.cause)
}

#[test]
fn rate_limit_outlasts_a_probe_that_cannot_start_on_one_host() {
    on_sqlite(0, |mut cluster| {
        rate_limited(&mut cluster);
        cluster.nodes[1].workers[0].status =
            Some(Status::Unstartable { fault: board::Fault::Profile, error: "no such program".into() });
        cluster.tick(1, false);
        assert_eq!(hold_seen_from(&mut cluster, 0), Some(board::HoldCause::RateLimited));
        cluster.drain(0, false);
        cluster.tick(0, false);
        assert_eq!((cluster.nodes[0].workers.len(), cluster.nodes[1].workers.len()), (1, 0));
    });
}

#[test]
fn rate_limit_outlasts_a_probe_that_is_lost() {
    on_sqlite(0, |mut cluster| {
        rate_limited(&mut cluster);
        cluster.nodes[1].workers[0].status = Some(Status::Lost("its keeper died".into()));
        cluster.tick(1, false);
        assert_eq!(hold_seen_from(&mut cluster, 0), Some(board::HoldCause::RateLimited));
    });
}
