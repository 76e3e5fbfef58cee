//! The scripts in `examples/` print what they promise, and leave nothing behind.

use std::fs;
use std::os::unix::fs::symlink;

use drover_tests::{Outcome, Sandbox, repository};

/// Runs an example with the binary under test on its `PATH`, and returns what it printed.
fn example(name: &str) -> String {
    let sandbox = Sandbox::new();
    let bin = sandbox.root.join("bin");
    fs::create_dir(&bin).unwrap();
    symlink(&sandbox.binary, bin.join("drover")).unwrap();
    let mut script = sandbox.program(repository().join("examples").join(name).join("run"));
    script.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", bin.display()));
    let outcome = Outcome::from(script.output().unwrap());
    assert_eq!((outcome.code, outcome.stderr.as_str()), (0, ""), "{}", outcome.stdout);
    assert_eq!(sandbox.processes(), [0; 0]);
    let left: Vec<_> = fs::read_dir(&sandbox.root).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(left, [bin]);
    // Whoever tries an example may have a real board in `DROVER_BOARD`.
    assert!(!sandbox.database.iter().any(|database| database.dump().contains("CREATE TABLE")));
    outcome.stdout
}

#[track_caller]
fn assert_in_order(printed: &str, parts: &[&str]) {
    let mut rest = printed;
    for part in parts {
        rest =
            rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is not in its place in:\n{printed}")).1;
    }
}

#[test]
fn the_coordinators_second_task_starts_only_after_it_closes_the_first() {
    assert_in_order(
        &example("coordinator"),
        &[
            "task 1 claimed by worker",
            "question 1 on task 1, from worker\n  Which method should I report",
            "question 1 is answered\nrun 1 of task 1 is working\ntask 1 submitted by worker",
            "  result:  Install the package\n  state:   review\n",
            "cannot claim task 2",
            "exit 4\nreview task 1",
            "task 1 is done\ntask 2 claimed by worker",
            "Install the package\nData: {\"method\":\"package\"}\n",
        ],
    );
}

#[test]
fn the_crew_sends_as_many_emails_as_the_table_says() {
    let table = "\
| Set-up | Emails | Times the work was done |
| --- | --- | --- |
| every task goes to both of two agents (`--runs 2`) | 12 | 12 |
| the same with three agents | 18 | 18 |
| two agents, the send inside `once` | 6 | 12 |
| agents race to claim, or each task names one | 6 | 6 |
| the fourth task's worker dies before sending; its lease runs out | 6 | 7 |
| it dies after sending, before submitting | 7 | 7 |
| the same, the send inside `once` | 6 | 7 |
";
    assert_eq!(example("emails"), table);
}

#[test]
fn the_second_agent_gets_the_file_when_the_first_finishes_fails_or_goes_stale() {
    assert_in_order(
        &example("shared-repository"),
        &[
            "config.toml is locked by `first` for task 1",
            "exit 4\ntask 1 completed by first",
            "  changed: NOTES (undeclared), config.toml\n  state:   done\ntask 2 opened by second",
            "config.toml is locked by `first` for task 3",
            "exit 4\ntask 3 abandoned by first",
            "  state:   cancelled\ntask 4 opened by second",
            "task 5 opened by first",
            "task 6 opened by second",
            "  changed: config.toml\n  state:   done\n",
            "run 5 of task 5 is over, expired (lease)",
            "exit 5\n",
        ],
    );
}

#[test]
fn a_goal_is_planned_written_reviewed_and_merged_through_a_rejection_and_a_conflict() {
    let printed = example("review-fleet");
    assert_in_order(
        &printed,
        &[
            "in the plan of 1",
            "task 1 is done\n",
            "done: 4 tasks\n",
            "was sent back: it conflicts with main in: menu\ntask 4 was sent back: It is not finished",
            "passed: pages/about.md pages/home.md pages/legal.md pages/pricing.md pages/sitemap.md\n",
        ],
    );
    let count = |part: &str| printed.matches(part).count();
    assert_eq!(
        ["was sent back", "landed on main", "and its branch", "kept"].map(count),
        [2, 4, 4, 0],
        "{printed}"
    );
}

#[test]
fn the_nightly_pipeline_pages_at_its_failed_step_and_carries_on_once_that_is_mended() {
    let printed = example("nightly");
    assert_in_order(
        &printed,
        &[
            "# The operator is paged\ntask 3 (Check the prices) of schedule `nightly`: the task needs a decision: ",
            "exit code 1: coffee has no price\nnext: drover retry 3\n\n",
            "task 6 is waiting",
            "\n3 orders, worth 26\n",
        ],
    );
    let counts: Vec<&str> = printed.lines().last().unwrap().split_whitespace().take(6).collect();
    assert_eq!(counts, ["shell", "7", "6", "1", "0", "1"], "{printed}");
}
