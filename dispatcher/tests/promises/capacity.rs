//! What keeps a profile from taking a task, and what does not.

use board::{Draft, File, Request};

use crate::fixture::{Fixture, name, policy, started};

const RATE_LIMITED: i32 = 75;

#[test]
fn full_profile_delays_no_other() {
    let mut fleet = Fixture::new();
    let [first, second, _, other] = ["a", "a", "a", "b"].map(|profile| fleet.add(profile));
    assert_eq!(started(&fleet.tick()), [first, second, other]);
}

#[test]
fn max_workers_binds_all_profiles() {
    let mut fleet = Fixture::with(|fleet| fleet.max_workers = 1);
    let [first, _] = ["a", "b"].map(|profile| fleet.add(profile));
    assert_eq!(started(&fleet.tick()), [first]);
}

#[test]
fn profiles_of_a_pool_share_its_seats_and_its_rate_limit() {
    let mut fleet = Fixture::with(|fleet| {
        fleet.pools.insert(name("pool"), 1);
        fleet.policies.values_mut().for_each(|policy| policy.pools = vec![name("pool")]);
    });
    let [first, _] = ["a", "b"].map(|profile| fleet.add(profile));
    let orders = fleet.tick();
    assert_eq!(started(&orders), [first]);
    assert_eq!(started(&fleet.exit(&orders.start[0].run, RATE_LIMITED)), []);
}

#[test]
fn held_profile_is_probed_by_one_run_after_its_cooldown() {
    let mut fleet = Fixture::new();
    let (_, run) = (fleet.add("a"), fleet.start());
    fleet.add("a");
    assert_eq!(started(&fleet.exit(&run, RATE_LIMITED)), []);
    fleet.wait(run.limits.cooldown);
    assert_eq!(fleet.tick().start.len(), 1);
}

#[test]
fn fallback_takes_over_from_a_held_profile_and_not_from_a_paused_one() {
    let mut fleet = Fixture::with(|fleet| policy(fleet, "a").fallback = Some(name("b")));
    let (_, run) = (fleet.add("a"), fleet.start());
    assert_eq!(fleet.exit(&run, RATE_LIMITED).start[0].run.actor, name("b"));
    fleet.order(Request::Pause { profile: Some(name("a")) });
    fleet.add("a");
    assert_eq!(started(&fleet.tick()), []);
}

#[test]
fn task_behind_a_locked_file_lets_others_pass_and_starts_when_it_is_free() {
    let mut fleet = Fixture::new();
    let editing = || Draft { files: Some(vec![File::Path("/file".into())]), ..Draft::default() };
    let (holder, behind, other) =
        (fleet.add_with("a", editing()), fleet.add_with("a", editing()), fleet.add("a"));
    let orders = fleet.tick();
    assert_eq!(started(&orders), [holder, other]);
    assert_eq!(started(&fleet.exit(&orders.start[0].run, 0)), [behind]);
}
