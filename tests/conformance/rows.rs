//! Rows to store, made without the rules.

use board::store::Stored;
use board::{Event, EventData, HostId, Name, Run, RunLimits, Spec, Task, Time};
use serde_json::{from_value, json};

/// Ready, with a title.
pub fn task(id: u64) -> Task {
    let progress = json!({"id": id, "state": "ready", "unmet": 0, "open_notes": 0, "tries": 0, "failures": 0, "releases": 0});
    let mut task: Task = from_value(progress).unwrap();
    task.spec = Spec { title: format!("job {id}"), runs: 1, ..Spec::default() };
    task
}

/// Working, with a seat on `host`.
pub fn run(id: u64, task: u64, host: Option<HostId>) -> Run {
    from_value(json!({
        "id": id, "task": task, "actor": "shell", "token": format!("{id}.0"), "attempt": 1, "state": "working",
        "stopwatch": board::Stopwatch::default(), "host": "here", "host_id": host, "started_at": Time(0),
        "lease_expires_at": Time(1000), "limits": RunLimits::default(), "seat": "taken", "launches": 1, "published": 0,
    }))
    .unwrap()
}

pub fn event(task: Option<u64>, note: &str) -> Event {
    let (task, what) = (task.map(board::TaskId), EventData::Heartbeat { note: Some(note.into()) });
    Event { seq: 0, at: Time(1), actor: Name::drover(), task, run: None, worker: None, data: what }
}

pub fn record(doc: impl ToString) -> Stored {
    Stored { group: None, due_at: None, doc: doc.to_string() }
}

/// Text that no database can compress into an index entry.
pub fn noise(length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..length).map(|_| rng.alphanumeric()).collect()
}
