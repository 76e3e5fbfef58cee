//! drover beside its peers, on the same jobs in the same run.

use drover_tests::Sandbox;

use crate::figures::{interleave, row, seconds, table};
use crate::peers::{Marker, Peer, Queue};

const PEERS: [Peer; 3] = [Peer::Drover, Peer::TaskSpooler, Peer::Pueue];
const JOBS: usize = 1000;
/// task-spooler holds a connection for each queued job, and has room for a little under 1,000.
const SPOOLED_JOBS: usize = 980;

pub fn throughput() {
    table(&[
        "`/bin/true` jobs a second",
        "drover",
        "task-spooler",
        "pueue",
        "`xargs -P`",
        "drover ÷ task-spooler",
        "drover ÷ `xargs`",
    ]);
    for slots in [8, 1] {
        let subjects: Vec<Option<Peer>> = PEERS.into_iter().map(Some).chain([None]).collect();
        let rates = interleave(7, &subjects, |subject| match *subject {
            Some(peer @ Peer::Drover) => Queue::start(peer, slots).drain(JOBS),
            Some(peer @ Peer::TaskSpooler) => Queue::start(peer, slots).drain(SPOOLED_JOBS),
            // It would take minutes over as many as the others.
            Some(peer @ Peer::Pueue) => Queue::start(peer, slots).drain(slots * 4),
            None => xargs(slots),
        });
        let ratios = [rates[1], rates[3]].map(|other| format!("{:.2}", rates[0] / other));
        row(&format!("{slots} at once"), rates.iter().map(|rate| format!("{rate:.0}")).chain(ratios));
    }
}

fn xargs(slots: usize) -> f64 {
    let sandbox = Sandbox::new();
    sandbox.write("jobs", "job\n".repeat(JOBS));
    let mut xargs = sandbox.program("xargs");
    xargs.args(["-a", "jobs", "-n1", &format!("-P{slots}"), "/bin/true"]);
    JOBS as f64 / seconds(|| assert!(xargs.status().expect("xargs runs").success()))
}

pub fn latency() {
    table(&["Median, in ms", "drover", "task-spooler", "pueue", "drover ÷ task-spooler"]);
    let queues = PEERS.map(|peer| Queue::start(peer, 2));
    // A queue in use, and not a new one: until drover's write-ahead log has reached its size, each sync also grows it.
    queues.iter().for_each(|queue| _ = queue.drain(if queue.peer == Peer::Pueue { 4 } else { 300 }));
    for (name, measure) in [
        ("`add` to the job's start", add_to_start as fn(&Queue) -> f64),
        ("an exit to its dependent's start", exit_to_start),
    ] {
        let medians = interleave(31, &queues, measure);
        row(
            name,
            medians
                .iter()
                .map(|median| format!("{:.1}", median * 1e3))
                .chain([format!("{:.2}", medians[0] / medians[1])]),
        );
    }
}

pub fn add_to_start(queue: &Queue) -> f64 {
    let (job, mut id) = (Marker::new(&queue.sandbox), String::new());
    let (seconds, _) = job.started_after(|| id = queue.add(None, &job.command()));
    queue.wait(&id);
    seconds
}

fn exit_to_start(queue: &Queue) -> f64 {
    let (first, second, mut id) = (Marker::new(&queue.sandbox), Marker::new(&queue.sandbox), String::new());
    let (_, running) = first.started_after(|| id = queue.add(None, &first.command()));
    let dependent = queue.add(Some(&id), &second.command());
    let (seconds, _) = second.started_after(|| drop(running));
    queue.wait(&dependent);
    seconds
}
