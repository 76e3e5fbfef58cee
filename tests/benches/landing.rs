//! The merge queue beside a shell loop, and dispatch beside a long queue.

use drover_tests::{Outcome, Sandbox};

use crate::figures::{interleave, row, seconds, table};

const TASKS: usize = 64;
const CHECK: &str = "sleep 1; ! ls bad-* 2>/dev/null";
const LONG_QUEUE: usize = 1000;
const JOBS: usize = 1000;

#[track_caller]
fn sh(sandbox: &Sandbox, script: &str) -> String {
    let outcome = Outcome::from(sandbox.program("sh").args(["-ec", script]).output().unwrap());
    assert_eq!(outcome.code, 0, "{script}: {outcome:?}");
    outcome.stdout.trim().to_owned()
}

/// A board with `tasks` finished branches, of which those in `bad` fail `check`, and their ids.
fn finished(tasks: usize, bad: &[usize], check: &str) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::with_own_board();
    sandbox.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    sh(&sandbox, "git init -qb main repo; git -C repo commit -qm start --allow-empty");
    let profile = "preset = 'shell'\nworkspace = 'worktree'\ndir = '~/repo'\nbase = 'main'\n";
    sandbox.profile("git", profile);
    let row = |id| {
        format!(
            "{{\"profile\":\"git\",\"sh\":\"touch {}-{id}\"}}\n",
            if bad.contains(&id) { "bad" } else { "good" }
        )
    };
    sandbox.write("rows.jsonl", (1..=tasks).map(row).collect::<String>());
    let ids = sandbox.ok(&["add", "--from", "rows.jsonl"]).lines().map(str::to_owned).collect();
    sandbox.ok(&["daemon", "--until-idle"]);
    sandbox.profile("git", &format!("{profile}verify = '{check}'"));
    (sandbox, ids)
}

fn land(sandbox: &Sandbox, ids: &[String]) {
    sandbox.ok(&["land", "--method", "merge"]
        .into_iter()
        .chain(ids.iter().map(String::as_str))
        .collect::<Vec<_>>());
}

pub fn queue() {
    table(&["64 tasks, a check of 1 s", "Shell loop", "drover", "Ratio"]);
    for (name, bad) in [("All good", &[][..]), ("Two bad", &[20, 45])] {
        let (sandbox, ids) = finished(TASKS, bad, CHECK);
        let landed =
            |repository: &str| sh(&sandbox, &format!("git -C {repository} ls-tree --name-only main"));
        sh(&sandbox, "git clone -q repo by-hand");
        let each = format!(
            "git merge -q --no-ff --no-edit origin/drover/$id; if ! ({CHECK}); then git reset -q --hard HEAD~; fi"
        );
        let by_hand =
            seconds(|| sh(&sandbox, &format!("cd by-hand; for id in $(seq {TASKS}); do {each}; done")));
        let queued = seconds(|| {
            land(&sandbox, &ids);
            sandbox.run(&["daemon", "--until-idle"])
        });
        assert_eq!((landed("repo"), landed("repo").lines().count()), (landed("by-hand"), TASKS - bad.len()));
        row(name, [format!("{by_hand:.1} s"), format!("{queued:.1} s"), format!("{:.1}", by_hand / queued)]);
    }

    let boards = [false, true].map(|is_queued| {
        let (sandbox, ids) = finished(LONG_QUEUE, &[], "sleep 600");
        if is_queued {
            land(&sandbox, &ids);
        }
        sandbox.write("jobs.jsonl", "{\"command\":[\"true\"]}\n".repeat(JOBS));
        sandbox.start();
        sandbox
    });
    let times = interleave(5, &boards, |sandbox| {
        seconds(|| {
            let ids = sandbox.ok(&["add", "--from", "jobs.jsonl"]);
            sandbox.ok(&["wait"].into_iter().chain(ids.lines()).collect::<Vec<_>>())
        })
    });
    assert_eq!(boards[1].json(&["status"])["tasks"]["landing"], LONG_QUEUE);
    table(&["", "No queue", "1,000 tasks queued", "Ratio"]);
    let rates = [0, 1].map(|board| JOBS as f64 / times[board]);
    row(
        "Jobs a second",
        [format!("{:.0}", rates[0]), format!("{:.0}", rates[1]), format!("{:.2}", rates[1] / rates[0])],
    );
}
