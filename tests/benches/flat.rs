//! Costs that must not follow the number of profiles, of queues or of live runs.

use drover_tests::Sandbox;
use serde_json::json;

use crate::figures::{cpu_ms, interleave, row, seconds, table};
use crate::peers::{Peer, Queue};

fn print(name: &str, medians: &[f64]) {
    row(name, [medians[0], medians[1], medians[1] / medians[0]].map(|figure| format!("{figure:.2}")));
}

/// A daemon with so many profiles that have no work, and four times as many `needs` that none of them has.
fn fleet(profiles: usize) -> (Queue, String) {
    let sandbox = Sandbox::new();
    (0..profiles).for_each(|nth| {
        sandbox.profile(&format!("p{nth}"), &format!("command = 'true'\ncapabilities = ['c{nth}']"))
    });
    let tasks =
        (0..=profiles * 4).map(|nth| format!("{}\n", json!({ "title": "t", "needs": [format!("n{nth}")] })));
    sandbox.write("unroutable.jsonl", tasks.collect::<String>());
    sandbox.ok(&["add", "--from", "unroutable.jsonl"]);
    let queue = Queue::start_in(sandbox, Peer::Drover, 1);
    let pid = queue.sandbox.json(&["status"])["daemon"]["pid"].to_string();
    (queue, pid)
}

pub fn ticks() {
    const JOBS: usize = 200;
    let fleets = [0, 500].map(fleet);
    table(&["The daemon's CPU time, in ms", "One profile", "500 profiles and 2,000 `needs`", "ratio"]);
    let each_job = |(queue, pid): &(Queue, String)| {
        let before = cpu_ms(pid);
        queue.drain(JOBS);
        (cpu_ms(pid) - before) / JOBS as f64
    };
    print("a job, one at once: one tick", &interleave(7, &fleets, each_job));
    let idle_second = |(queue, pid): &(Queue, String)| {
        queue.sandbox.until("the keepers have left", || queue.sandbox.processes().len() == 1);
        let before = cpu_ms(pid);
        std::thread::sleep(std::time::Duration::from_secs(5));
        (cpu_ms(pid) - before) / 5.0
    };
    print("a second with nothing to do", &interleave(1, &fleets, idle_second));
}

pub fn members() {
    let boards = [0, 2000].map(|others| {
        let sandbox = Sandbox::new();
        (0..=others)
            .for_each(|nth| _ = sandbox.ok(&["open", "Work", "--lease", "1h", "--as", &format!("m{nth}")]));
        sandbox
    });
    table(&["Median, in ms", "No other live run", "2,000 others", "ratio"]);
    let beat = |sandbox: &Sandbox| seconds(|| sandbox.ok(&["heartbeat", "--as", "m0"])) * 1e3;
    print("a member's `heartbeat`, with no token", &interleave(51, &boards, beat));
}
