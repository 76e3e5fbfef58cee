//! The daemon's health, and the processes of runs that nobody keeps.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use board::{Result, Seat, text};
use dispatcher::why::DaemonHealth;
use home::{DaemonStatus, Home};
use keeper::record::{self, Record};
use stores::inspection::Inspection;
use sys::Process;

use super::report::{Finding, FindingCode, Outcome};

pub fn daemon(status: &Result<DaemonStatus>) -> Outcome {
    let status = match status {
        Ok(status) => status,
        Err(error) => return Outcome::Skipped(error.message.clone()),
    };
    let (message, fix) = (status.health.cause())
        .map(|cause| (cause.message, cause.fix.unwrap_or_default()))
        .unwrap_or_default();
    match (&status.health, status.died_after) {
        (DaemonHealth::Healthy, _) => {
            Outcome::Fine(format!("running, pid {}", status.pid.unwrap_or_default()))
        }
        (DaemonHealth::Stopping { pid }, _) => Outcome::Fine(format!("stopping, pid {pid}")),
        (DaemonHealth::Down, None) => FindingCode::DaemonDown.warning(message, fix).into(),
        (DaemonHealth::Down, Some(at)) => {
            let died = format!(
                "the daemon was killed, crashed or went down with the machine; it last ticked at {at}"
            );
            let fix = "read `drover logs --daemon`, then `drover start`, which adopts its workers";
            FindingCode::DaemonDied.failure(status.failure_message().unwrap_or(died), fix).into()
        }
        (DaemonHealth::Stalled { pid, .. }, _) => {
            Finding { pids: vec![*pid], ..FindingCode::DaemonStalled.failure(message, fix) }.into()
        }
    }
}

/// The processes that carry one launch's mark.
#[derive(Default)]
struct Tree {
    run: String,
    task: String,
    processes: Vec<Process>,
}

/// A keeper records a mark before it spawns, and lets go of it only once the tree is gone; so does the board.
/// A process that is alive both before and after they are asked is therefore one that they would have named.
pub fn strays(home: &Home, board: Option<&Inspection>) -> Outcome {
    let mut trees = marked(home);
    for record in home.keepers().records().filter(|path| record::keeper_is_alive(path)) {
        match Record::read(&record) {
            Record { launch: Some(marker), exit: None, .. } => drop(trees.remove(&marker.mark)),
            Record { launch: None, damaged: true, .. } if record::keeper_is_alive(&record) => {
                return Outcome::Skipped(format!(
                    "cannot read {}, a living keeper's record",
                    record.display()
                ));
            }
            Record { .. } => {}
        }
    }
    let seated: Option<BTreeSet<String>> = board.and_then(|board| board.open_runs().ok()).map(|runs| {
        runs.iter().filter(|run| run.seat == Seat::Taken).map(|run| home.keepers().mark(run)).collect()
    });
    let has_daemon = home::find_daemon(home).is_ok_and(|daemon| daemon.pid.is_some());
    let finding = |(mark, Tree { run, task, processes }): (String, Tree)| {
        let pids: Vec<u32> = processes.into_iter().filter(|it| it.is_alive()).map(|it| it.pid).collect();
        let (count, listed) = (text::count(pids.len(), "pid"), text::list(&pids, 20));
        let of = format!("run {} of task {}", text::line(&run, 20), text::line(&task, 20));
        let words = pids.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
        let finding = match seated.as_ref().is_none_or(|seated| seated.contains(&mark)) {
            _ if pids.is_empty() => return None,
            // The daemon is stopping them itself.
            true if has_daemon => return None,
            true => FindingCode::KeeperGone.warning(
                format!("{of} has lost its keeper, and goes on unwatched with {count}: {listed}"),
                "`drover start` stops them, and tries the task again",
            ),
            false => FindingCode::StrayProcess.failure(
                format!("{of} is over and its keeper is gone, but its mark is on {count}: {listed}"),
                format!(
                    "look with `ps -fp '{words}'`, and end what should not be running with `kill {words}`"
                ),
            ),
        };
        Some(Finding { pids, ..finding })
    };
    Outcome::of(trees.into_iter().filter_map(finding).collect(), "no process is astray")
}

/// By mark, as `NAME=value`. The token's file tells the home, since a worker may point `DROVER_HOME` elsewhere.
fn marked(home: &Home) -> BTreeMap<String, Tree> {
    let mut trees = BTreeMap::<String, Tree>::new();
    for process in sys::other_processes() {
        let mut variables = sys::environment_of(process.pid);
        let mut take = |name: &str| variables.remove(name).unwrap_or_default();
        let (mark, token_file) = (take("DROVER_MARK"), take("DROVER_AUTH_FILE"));
        if !mark.is_empty()
            && keeper::KeepersFolder::home_of_token_file(Path::new(&token_file)) == Some(home.path())
        {
            let tree = trees.entry(format!("DROVER_MARK={mark}")).or_default();
            (tree.run, tree.task) = (take("DROVER_RUN"), take("DROVER_TASK"));
            tree.processes.push(process);
        }
    }
    trees
}
