//! The merge queue.

mod batches;
mod by_hand;
mod checkouts;
mod commits;
mod kills;
mod others_commits;
mod remotes;
mod sending_back;

use drover_tests::Sandbox;

use crate::delivery::{CHECK, with_author};

/// A sandbox whose author's results land by squashing, once the operator has approved them.
fn with_queue(more: &str) -> Sandbox {
    with_author(&format!("review = 'operator'\nland = 'squash'\n{CHECK}\n{more}"))
}

/// Waits until `why` gives `code` for `task`, and returns all that it says.
#[track_caller]
fn until_why(sandbox: &Sandbox, task: &str, code: &str) -> String {
    sandbox.find(&format!("task {task} waits for {code}"), || {
        Some(sandbox.ok(&["why", task])).filter(|why| why.contains(&format!("[{code}]")))
    })
}
