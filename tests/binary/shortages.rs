//! A start that fails because the machine has run out of something says so, and blames no profile or task.

use drover_tests::Sandbox;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::onlooker::can_unshare;
use crate::repository::{add, with_repository};

#[test]
fn start_without_descriptors_says_so_and_costs_nothing() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--hold", "--", "true"]);
    let daemon = sandbox.start();
    // Every number below the limit is then in use.
    let lowest_free =
        (0..).find(|fd| std::fs::read_link(format!("/proc/{daemon}/fd/{fd}")).is_err()).unwrap();
    let limit = |current| {
        let limit = Rlimit { current, ..getrlimit(Resource::Nofile) };
        prlimit(Pid::from_raw(daemon as i32), Resource::Nofile, limit).unwrap().current
    };
    let before = limit(Some(lowest_free + 2));
    sandbox.ok(&["unblock", "1"]);
    let why =
        sandbox.find("it is held", || Some(sandbox.ok(&["why", "1"])).filter(|why| why.contains("is held")));
    assert!(why.contains("no file descriptors left") && !why.contains("mend profiles"), "{why}");
    limit(before);
    assert_eq!(sandbox.until_state("1", "done")["failures"], 0);
}

#[test]
fn worktree_on_a_disk_without_inodes_says_so_and_costs_nothing() {
    let sandbox = with_repository();
    let mount = "mkdir -p home/work; mount -t tmpfs -o nr_inodes=3,mode=700 tmpfs home/work";
    if !can_unshare(&sandbox, "worktree_on_a_disk_without_inodes_says_so_and_costs_nothing", "-Urm", mount) {
        return;
    }
    add(&sandbox, "true", &["--base", "main"]);
    let script = format!(r#"{mount}; "$0" daemon --until-idle"#);
    sandbox.program("unshare").args(["-Urm", "sh", "-ec", &script]).arg(&sandbox.binary).output().unwrap();
    let why = sandbox.ok(&["why", "1"]);
    assert!(why.contains("no inodes left") && !why.contains("mend profiles"), "{why}");
    assert_eq!(sandbox.show("1")["failures"], 0);
}
