//! The least that a queue with durable writes could take on this machine, beside drover and task-spooler.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{Command, Stdio};

use drover_tests::Sandbox;

use crate::figures::{interleave, row, seconds, table};
use crate::peers::{Peer, Queue};
use crate::race::add_to_start;

/// About what a commit of drover's writes.
static COMMIT: [u8; 24 << 10] = [1; _];
const JOBS: usize = 500;

fn run(command: &mut Command) {
    command.env_clear().stderr(Stdio::null()).status().expect("it starts");
}

/// Each subject is one of the two queues, or `None` for the floor.
pub fn floors() {
    let sandbox = Sandbox::new();
    let log = File::create(sandbox.root.join("log")).expect("a file");
    let commit = || log.write_all_at(&COMMIT, 0).and_then(|()| log.sync_data()).expect("there is room");
    let (queues, job) = ([Peer::Drover, Peer::TaskSpooler].map(|peer| Queue::start(peer, 1)), || {
        run(&mut Command::new("/bin/true"))
    });
    let subjects = [Some(&queues[0]), Some(&queues[1]), None];
    table(&["Median, in ms", "drover", "task-spooler", "the floor", "the floor ÷ task-spooler"]);
    let print = |name: &str, medians: Vec<f64>| {
        let ratio = medians[2] / medians[1];
        row(
            name,
            medians.iter().map(|median| median * 1e3).chain([ratio]).map(|figure| format!("{figure:.2}")),
        );
    };
    let bare_job = || seconds(|| (0..JOBS).map(|_| commit()).for_each(|()| job())) / JOBS as f64;
    let each_job = |queue: &Option<&Queue>| {
        queue.map_or_else(bare_job, |queue| 1.0 / Queue::start(queue.peer, 1).drain(JOBS))
    };
    print("a job, one at once", interleave(5, &subjects, each_job));

    // Started as a keeper with no socket, drover leaves before it has parsed anything.
    let bare_add = || {
        seconds(|| (run(Command::new(&sandbox.binary).arg("keeper").stdin(Stdio::null())), commit(), job()))
    };
    queues.iter().for_each(|queue| _ = queue.drain(300));
    print(
        "`add` to the job's start",
        interleave(51, &subjects, |queue| queue.map_or_else(bare_add, add_to_start)),
    );
}
