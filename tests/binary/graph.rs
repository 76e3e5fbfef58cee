//! A whole fleet at work while its daemon is killed, judged by the workers' own records.

use std::collections::BTreeMap;

use drover_tests::Sandbox;
use serde_json::json;

use crate::onlooker::add_all;

const TASKS: usize = 200;
/// The daemon is killed while each of these tasks is at work, along with whatever else is.
const KILLED_DURING: [usize; 3] = [40, 100, 160];

#[test]
fn graph_is_worked_exactly_once_and_in_order_though_the_daemon_is_killed_three_times() {
    let seed = std::env::var("DROVER_SEED").map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    eprintln!("DROVER_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let sandbox = Sandbox::new();
    let script = r#"
        echo "begin $DROVER_TASK" >> "$HOME/journal"
        [ -e "$HOME/hold$DROVER_TASK" ] && await "go$DROVER_TASK"
        sleep 0.0$((DROVER_TASK % 4))
        echo "end $DROVER_TASK" >> "$HOME/journal"
        echo "result $DROVER_TASK""#;
    for profile in 0..5 {
        let submit = if profile == 0 { r#"drover submit "result $DROVER_TASK""# } else { "" };
        sandbox.worker(&format!("p{profile}"), &format!("{script}\n{submit}"), "concurrency = 2");
    }
    let mut graph = BTreeMap::new();
    for task in 1..=TASKS {
        let mut after: Vec<usize> =
            (task.saturating_sub(25).max(1)..task).filter(|_| random.u8(..12) == 0).collect();
        // Each held task is needed by the next, so the three come in turn.
        after.extend(KILLED_DURING.windows(2).find(|pair| pair[1] == task).map(|pair| pair[0]));
        graph.insert(task, after);
    }
    add_all(
        &sandbox,
        graph.iter().map(|(task, after)| {
            let after: Vec<String> = after.iter().map(|earlier| format!("t{earlier}")).collect();
            json!({ "name": format!("t{task}"), "title": "work", "profile": format!("p{}", task % 5), "after": after })
        }),
    );
    KILLED_DURING.iter().for_each(|task| _ = sandbox.write(format!("hold{task}"), ""));

    let until_journal = |line: String| sandbox.until(&line, || sandbox.read("journal").contains(&line));
    let mut daemon = sandbox.start();
    for (round, task) in KILLED_DURING.into_iter().enumerate() {
        until_journal(format!("begin {task}\n"));
        sandbox.kill(daemon);
        // One held worker finishes with no daemon, and the others after their adoption.
        if round == 1 {
            sandbox.write(format!("go{task}"), "");
            until_journal(format!("end {task}\n"));
        }
        daemon = sandbox.start();
        sandbox.write(format!("go{task}"), "");
    }
    sandbox.ok(&["wait", "--timeout", "120s"]);
    sandbox.ok(&["stop"]);

    let journal = sandbox.read("journal");
    let places: BTreeMap<&str, usize> = journal.lines().zip(0..).collect();
    assert_eq!((journal.lines().count(), places.len()), (2 * TASKS, 2 * TASKS), "{journal}");
    let place = |word: &str, task: &usize| places[format!("{word} {task}").as_str()];
    for (task, after) in &graph {
        assert!(place("begin", task) < place("end", task));
        for earlier in after {
            assert!(place("end", earlier) < place("begin", task), "{task} began before {earlier} ended");
        }
    }
    let tasks = sandbox.json(&["list", "--all"]);
    let clean =
        tasks.as_array().unwrap().iter().filter(|task| task["state"] == "done" && task["failures"] == 0);
    assert_eq!(clean.count(), TASKS);
    for event in sandbox.events().iter().filter(|event| event["kind"] == "submitted") {
        assert_eq!(event["data"]["summary"], format!("result {}", event["task"]));
    }
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
}
