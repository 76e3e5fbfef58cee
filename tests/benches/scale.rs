//! What size costs: a long history and a deep backlog, and large graphs.

use std::io::Read;
use std::process::Stdio;

use drover_tests::Sandbox;
use serde_json::json;

use crate::figures::{from_proc, interleave, row, seconds, table};
use crate::history;
use crate::peers::{Peer, Queue};

/// A running fleet with `finished` tasks behind it, and `ready` ones held back: half by a pause, half by a full profile.
pub fn fleet(finished: usize, ready: usize) -> Queue {
    let sandbox = Sandbox::new();
    sandbox.profile("paused", "command = ['/bin/true']");
    sandbox.profile("full", "command = ['/bin/sleep', '3600']\nrenew_on = 'alive'");
    sandbox.ok(&["pause", "paused"]);
    history::write(&sandbox.home.join("board.db"), finished);
    let backlog =
        ["paused", "full"].map(|profile| format!("{}\n", json!({ "title": "waits", "profile": profile })));
    sandbox.write("backlog.jsonl", backlog.concat().repeat(ready / 2));
    sandbox.ok(&["add", "--from", "backlog.jsonl"]);
    // A daemon would have written the workers' logs as the history went by.
    sandbox.ok(&["logs", "--worker", "shell", "--tail", "1"]);
    Queue::start_in(sandbox, Peer::Drover, 8)
}

pub fn backlog() {
    let fleets = [(fleet(90, 10), "100"), (fleet(1_000_000, 100_000), "1100000")];
    table(&["Median, in ms", "100 tasks", "1,000,000 finished and 100,000 ready", "ratio"]);
    let print = |name: &str, medians: Vec<f64>| {
        row(
            name,
            medians
                .iter()
                .map(|median| format!("{:.2}", median * 1e3))
                .chain([format!("{:.2}", medians[1] / medians[0])]),
        );
    };
    for command in ["status", "list", "why", "why ID", "add --profile paused more"] {
        let medians = interleave(51, &fleets, |(queue, last)| {
            seconds(|| queue.sandbox.ok(&command.replace("ID", last).split(' ').collect::<Vec<_>>()))
        });
        print(&format!("`{}`", command.split(" -").next().unwrap_or(command)), medians);
    }
    print("dispatch, for each job", interleave(5, &fleets, |(queue, _)| 1.0 / queue.drain(1000)));
}

pub fn growth() {
    table(&["Shape", "tasks", "seconds", "ms a task", "peak MiB"]);
    let print = |name: &str, tasks: usize, (seconds, peak_kib): (f64, f64)| {
        let each = seconds * 1e3 / tasks as f64;
        row(
            name,
            [
                tasks.to_string(),
                format!("{seconds:.2}"),
                format!("{each:.3}"),
                format!("{:.0}", peak_kib / 1024.0),
            ],
        );
    };
    for tasks in [25_000, 100_000] {
        print("`add --from`", tasks, publish(tasks));
    }
    for tasks in [2_500, 10_000] {
        print(
            "a chain, published and run",
            tasks,
            run((0..tasks).map(|nth| nth.checked_sub(1).into_iter().collect())),
        );
    }
    for tasks in [2_500, 10_000] {
        let fan = [vec![]].into_iter().chain((0..tasks).map(|_| vec![0])).chain([(1..=tasks).collect()]);
        print("a fan out and in, published and run", tasks, run(fan));
    }
}

/// Each write runs beside a run whose lease is shorter than the write, and which sends heartbeats all the while.
pub fn bulk() {
    let commands =
        ["edit --label x --priority 1", "retry --label x", "cancel --label x", "archive --label x"];
    let [few, many] = [25_000, 100_000].map(|tasks| {
        let sandbox = Sandbox::new();
        sandbox.write("items", "x\n".repeat(tasks));
        sandbox.ok(&["add", "--each", "items", "--label", "x", "--hold", "--", "true"]);
        sandbox.ok(&["open", "Beside", "--lease", "2s", "--as", "member"]);
        commands.map(|command| {
            std::thread::scope(|scope| {
                let write = scope.spawn(|| seconds(|| sandbox.ok(&command.split(' ').collect::<Vec<_>>())));
                while !write.is_finished() {
                    sandbox.ok(&["heartbeat", "--as", "member"]);
                    std::thread::sleep(std::time::Duration::from_millis(100));
                }
                write.join().unwrap()
            })
        })
    });
    table(&["Seconds", "25,000 tasks", "100,000 tasks", "ratio"]);
    for (nth, command) in commands.iter().enumerate() {
        let name = command.split(' ').next().unwrap_or(command);
        row(
            &format!("`{name}`"),
            [few[nth], many[nth], many[nth] / few[nth]].map(|figure| format!("{figure:.2}")),
        );
    }
}

/// The seconds and the peak memory of one `add --from`.
fn publish(tasks: usize) -> (f64, f64) {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.jsonl", "{\"command\":[\"/bin/true\"]}\n".repeat(tasks));
    let mut peak = 0.0;
    let took = seconds(|| {
        let mut add = sandbox
            .command(&["add", "--from", "tasks.jsonl"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // The ids are more than a pipe holds, so it is still there to be measured once it has printed the first.
        add.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        peak = from_proc(&format!("{}/status", add.id()), "VmHWM:");
        assert!(add.wait_with_output().unwrap().status.success());
    });
    (took, peak)
}

/// The seconds and the daemon's peak memory for a graph, given as each task's prerequisites.
fn run(graph: impl Iterator<Item = Vec<usize>>) -> (f64, f64) {
    let Queue { sandbox, .. } = &Queue::start(Peer::Drover, 8);
    let name = |nth: &usize| format!("t{nth}");
    let task = |(nth, after): (usize, Vec<usize>)| {
        format!(
            "{}\n",
            json!({ "name": name(&nth), "command": ["/bin/true"], "after": after.iter().map(name).collect::<Vec<_>>() })
        )
    };
    sandbox.write("graph.jsonl", graph.enumerate().map(task).collect::<String>());
    let took = seconds(|| {
        sandbox.ok(&["wait", sandbox.ok(&["add", "--from", "graph.jsonl"]).lines().last().unwrap()])
    });
    (took, from_proc(&format!("{}/status", sandbox.json(&["status"])["daemon"]["pid"]), "VmHWM:"))
}
