//! How Hermes's runs ended, in our words.

use board::{Reason, Run, RunState};

use super::rows::Row;

/// Gives `run` the end that `row` had. Returns the outcome, if it is not one that is known.
pub(crate) fn finish_like<'r>(run: &mut Run, row: &'r Row) -> Option<&'r str> {
    let outcome = row.text("outcome").or(row.text("status")).unwrap_or("running");
    let metadata = row.json("metadata").unwrap_or_default();
    let code = metadata["exit_code"].as_i64().and_then(|code| i32::try_from(code).ok());
    let signalled = metadata["exit_kind"] == "signaled";
    let ended = |reason: Reason| (reason.state(), Some(reason));
    let end = match outcome {
        "completed" | "done" => Some((RunState::Submitted, None)),
        "blocked" | "scheduled" => Some((RunState::Blocked, None)),
        "crashed" | "failed" | "protocol_violation" if metadata["protocol_violation"] == true => {
            Some(ended(Reason::NoResult))
        }
        "crashed" | "failed" if signalled => Some(ended(Reason::Signal)),
        "crashed" | "failed" if code.is_some() => Some(ended(Reason::Exit)),
        "gave_up" if metadata["trigger_outcome"] == "spawn_failed" => Some(ended(Reason::Spawn)),
        "gave_up" if metadata["trigger_outcome"] == "timed_out" => Some(ended(Reason::Timeout)),
        "crashed" | "failed" | "gave_up" | "running" => Some(ended(Reason::Lost)),
        "spawn_failed" => Some(ended(Reason::Spawn)),
        "timed_out" => Some(ended(Reason::Timeout)),
        "stale" => Some(ended(Reason::Lease)),
        "rate_limited" => Some(ended(Reason::RateLimited)),
        "released" => Some(ended(Reason::Worker)),
        "reclaimed" => Some(ended(Reason::Reclaim)),
        _ => None,
    };
    (run.state, run.reason) = end.unwrap_or(ended(Reason::Lost));
    if run.state != RunState::Submitted {
        (run.exit.exit_code, run.exit.signal) = if signalled { (None, code) } else { (code, None) };
        let said: Vec<&str> = ["error", "summary"].iter().filter_map(|column| row.text(column)).collect();
        run.detail = Some(match outcome {
            "running" => {
                "it was running under Hermes when it was imported, so how it ended is unknown".into()
            }
            _ if said.is_empty() => format!("Hermes recorded `{outcome}`"),
            _ => said.join("\n"),
        });
    }
    end.is_none().then_some(outcome)
}
