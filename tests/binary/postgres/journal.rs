//! The verdict of the file to which the workers of all hosts append.

use std::collections::{BTreeMap, BTreeSet};

use board::Time;
use serde_json::Value;

#[derive(Debug)]
pub struct Entry {
    pub word: String,
    pub task: u64,
    pub host: String,
    /// The slot of the schedule that published the task.
    pub slot: Option<Time>,
}

/// A last line that is still being written is left out.
pub fn parse(journal: &str) -> Vec<Entry> {
    let entry = |line: &str| {
        let [word, task, host, slot] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("a torn line: {line}")
        };
        let slot = (slot != "-").then(|| slot.parse().unwrap());
        Entry { word: word.into(), task: task.parse().unwrap(), host: host.into(), slot }
    };
    journal.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).map(entry).collect()
}

/// `tasks` are all that the board has. Those with a command keep no records.
pub fn broken_promises(journal: &[Entry], tasks: &[Value]) -> Vec<String> {
    let ids = |list: &Value| list.as_array().unwrap().iter().map(|id| id.as_u64().unwrap()).collect();
    let recorded = tasks.iter().filter(|task| task["command"].is_null());
    let after: BTreeMap<u64, Vec<u64>> =
        recorded.map(|task| (task["id"].as_u64().unwrap(), ids(&task["after"]))).collect();
    // A task is settled once it was told that its result was taken, or a dependent has begun.
    let (mut ended, mut settled) = (BTreeSet::new(), BTreeSet::new());
    let (mut slots, mut broken) = (BTreeMap::new(), Vec::new());
    for entry in journal {
        let mut require =
            |holds: bool, promise: &str| broken.extend((!holds).then(|| format!("{entry:?}: {promise}")));
        require(after.contains_key(&entry.task), "the board has the task");
        require(!settled.contains(&entry.task), "a task that is done does no more");
        if let Some(slot) = entry.slot {
            require(*slots.entry(slot).or_insert(entry.task) == entry.task, "a slot fires once");
        }
        match entry.word.as_str() {
            "begin" => {
                for &earlier in after.get(&entry.task).into_iter().flatten() {
                    require(ended.contains(&earlier), "its prerequisites have finished");
                    settled.insert(earlier);
                }
            }
            "end" => _ = ended.insert(entry.task),
            "submitted" => _ = settled.insert(entry.task),
            "beat" => {}
            _ => require(false, "no worker meets another that it should not"),
        }
    }
    let unfinished = after.keys().filter(|task| !ended.contains(task));
    broken.extend(unfinished.map(|task| format!("task {task} was never finished")));
    let gaps = slots.keys().zip(slots.keys().skip(1)).filter(|(slot, next)| next.0 - slot.0 != 1000);
    broken.extend(gaps.map(|(slot, next)| format!("the slot after {slot} was {next}")));
    broken
}

#[test]
fn verdict_on_a_fleet_notices_each_broken_promise() {
    let task = |id, after: &[u64]| serde_json::json!({ "id": id, "after": after });
    let tasks = [task(1, &[]), task(2, &[1])];
    let at = |second| format!("2030-01-01T00:00:0{second}Z");
    let slots = |first, second| format!("end 1 a {}\nend 2 b {}\n", at(first), at(second));
    assert_eq!(broken_promises(&parse(&slots(1, 2)), &tasks), [""; 0]);
    for (journal, promise) in [
        (slots(1, 1), "a slot fires once"),
        (slots(1, 3), "the slot after"),
        (slots(1, 2) + "end 3 a -\n", "the board has the task"),
        (slots(1, 2) + "pool-passed 1 a -\n", "no worker meets another"),
        (slots(1, 2) + "submitted 1 a -\nbegin 1 b -\n", "does no more"),
        ("begin 2 a -\n".to_owned() + &slots(1, 2), "its prerequisites"),
        ("end 1 a -\n".into(), "task 2 was never finished"),
    ] {
        let broken = broken_promises(&parse(&journal), &tasks);
        assert!(broken.iter().any(|said| said.contains(promise)), "{journal}: {broken:?}");
    }
}
