//! Review, rework and landing on hosts that share nothing but the board and a remote.

use super::fleet::{Fleet, Host, LONG_LEASE};
use crate::delivery::{CHECK, author, critic, write};
use crate::dispatch::assert_says;
use crate::repository::sh;

/// Each host gets its own clone, and the same profiles.
fn with_clones(settings: &str) -> Option<Fleet> {
    let fleet = Fleet::new(LONG_LEASE)?;
    sh(
        &fleet.desk,
        "git init -qb main seed; cd seed; echo start > file; git add .; git -c user.name=T -c user.email=t@example.com commit -qm start; git clone -q --bare . ../origin.git",
    );
    for host in &fleet.hosts[..2] {
        host.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        sh(host, &format!("git clone -q {}/origin.git repo", fleet.desk.root.display()));
        author(host, &format!("land = 'squash'\n{CHECK}\n{settings}"));
        critic(host, "test -e first && drover approve", "");
    }
    Some(fleet)
}

fn only(fleet: &Fleet, up: &Host, down: &Host) {
    down.ok(&["stop"]);
    fleet.start(up);
}

#[test]
fn task_goes_from_host_to_host_through_the_remote() {
    let Some(fleet) = with_clones("remote = 'origin'\nreview = ['operator', 'critic']") else { return };
    let [ash, birch, _] = &fleet.hosts;
    fleet.start(ash);
    write(
        ash,
        "touch first",
        "touch round-$DROVER_ATTEMPT; git add .; git commit -q --amend -m Rewritten",
        &[],
    );
    write(ash, "test -e round-3", "", &["--after", "1"]);
    for (up, down) in [(birch, ash), (ash, birch)] {
        down.until_state("1", "review");
        only(&fleet, up, down);
        assert_says(&up.ok(&["diff", "1", "--stat"]), &["first"]);
        up.ok(&["reject", "1", "Once more"]);
    }
    ash.until_state("1", "review");
    only(&fleet, birch, ash);
    birch.ok(&["approve", "1"]);
    birch.until_state("2", "review");
    let origin = |arguments: &str| sh(&fleet.desk, &format!("git -C origin.git {arguments}"));
    assert_eq!(origin("ls-tree --name-only main | xargs"), "file first round-2 round-3");
    let hosts: Vec<_> =
        birch.show("1")["runs"].as_array().unwrap().iter().map(|run| run["host"].clone()).collect();
    assert_eq!(hosts, ["ash", "birch", "ash", "birch"]);
    birch.ok(&["cancel", "2"]);
    for host in [ash, birch] {
        assert_says(&host.ok(&["gc", "--workspaces", "0"]), &["1.repo and its branch"]);
    }
    assert_eq!(origin("branch --list drover/1"), "");
}

#[test]
fn without_a_remote_it_all_stays_on_the_host_that_has_the_branch() {
    let Some(fleet) = with_clones("review = ['operator', 'critic']") else { return };
    let [ash, birch, _] = &fleet.hosts;
    fleet.start(ash);
    write(ash, "touch first", "touch second", &[]);
    ash.until_state("1", "review");
    only(&fleet, birch, ash);
    birch.ok(&["reject", "1", "More"]);
    assert_says(&birch.ok(&["why", "1"]), &["ash"]);
    fleet.start(ash);
    ash.until_state("1", "review");
    birch.ok(&["approve", "1"]);
    assert!(
        birch.until_state("1", "done")["runs"].as_array().unwrap().iter().all(|run| run["host"] == "ash")
    );
    assert_eq!([ash, birch].map(|host| sh(host, "ls repo | xargs")), ["file first second", "file"]);
}
