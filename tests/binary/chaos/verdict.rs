//! Reading the workers' journal, whose lines are a word, a task's place in the plan, and its id.

use std::collections::BTreeMap;

use drover_tests::Sandbox;

use super::plan::Plan;

/// What the journal has said of one task so far.
#[derive(Clone, Default)]
struct Seen {
    ended: bool,
    effects: usize,
    /// It was told that its result was taken, or a dependent has begun. It must never begin again.
    settled: bool,
}

pub fn broken_promises(plan: &Plan, ids: &[u64], journal: &str) -> Vec<String> {
    let mut seen = vec![Seen::default(); plan.tasks.len()];
    let mut broken = Vec::new();
    for line in journal.lines() {
        let [word, place, id] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("a torn line: {line}")
        };
        let place: usize = place.parse().unwrap();
        let mut require =
            |holds: bool, promise: &str| broken.extend((!holds).then(|| format!("{line}: {promise}")));
        require(id == ids[place].to_string(), "it has the id that was acknowledged");
        require(!seen[place].settled, "a task that is done does no more");
        match word {
            "begin" => {
                for &earlier in &plan.tasks[place].after {
                    require(seen[earlier].ended, "its prerequisites have finished");
                    seen[earlier].settled = true;
                }
            }
            "effect" => seen[place].effects += 1,
            "end" => seen[place].ended = true,
            "submitted" => seen[place].settled = true,
            _ => require(false, "no worker meets another that it should not"),
        }
    }
    for ((task, seen), id) in plan.tasks.iter().zip(seen).zip(ids) {
        broken.extend((!seen.ended).then(|| format!("task {id} was never finished")));
        let miscounted = seen.effects != usize::from(task.effect);
        broken.extend(miscounted.then(|| format!("task {id} had its effect {} times", seen.effects)));
    }
    broken
}

/// The board is intact, and holds the acknowledged tasks, all done, and no others.
pub fn check_board(sandbox: &Sandbox, ids: &[u64]) {
    let tasks = sandbox.json(&["list", "--all"]);
    let entry = |task: &serde_json::Value| {
        let word = |key: &str| task[key].as_str().unwrap().to_owned();
        (task["id"].as_u64().unwrap(), (word("title"), word("state")))
    };
    let listed: BTreeMap<_, _> = tasks.as_array().unwrap().iter().map(entry).collect();
    assert_eq!(listed.len(), ids.len());
    for (place, id) in ids.iter().enumerate() {
        assert_eq!(listed[id], (format!("t{place}"), "done".into()));
    }
    assert_eq!(sandbox.json(&["locks"]), serde_json::json!([]));
    if sandbox.database.is_some() {
        return;
    }
    let database = rusqlite::Connection::open(sandbox.home.join("board.db")).unwrap();
    assert_eq!(
        database.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(),
        "ok"
    );
}
