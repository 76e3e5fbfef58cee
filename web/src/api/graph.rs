//! The tasks around one task, nearest first.

use std::collections::{BTreeSet, VecDeque};

use axum::response::Response;
use board::{Result, TaskId};
use serde_json::json;

use crate::call::Call;

/// Follows prerequisites up and dependents down, but never down again from a prerequisite:
/// its other dependents have no bearing on this task.
pub fn around(call: &mut Call<'_>) -> Result<Response> {
    let (centre, most): (TaskId, _) = (call.id()?, call.parameters.count("limit", 60, 500)?);
    call.opened.read(|tx| {
        let (mut found, mut truncated) = (BTreeSet::from([centre]), false);
        let mut frontier = VecDeque::from([(centre, true), (centre, false)]);
        while let Some((task, upwards)) = frontier.pop_front() {
            let linked = if upwards { tx.prerequisites(task)? } else { tx.dependents(task)? };
            // So that a wide fan-in leaves room for what comes after the task.
            let share = if task == centre && upwards && !tx.dependents(task)?.is_empty() {
                most.div_ceil(2)
            } else {
                most
            };
            for (next, _) in linked {
                if found.contains(&next) {
                    continue;
                }
                if found.len() >= share {
                    truncated = true;
                    break;
                }
                found.insert(next);
                frontier.push_back((next, upwards));
            }
        }
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        for &id in &found {
            let task = tx.task(id)?;
            nodes.push(json!({ "id": id, "title": task.spec.title, "state": task.state }));
            let drawn = tx.prerequisites(id)?.into_iter().filter(|(before, _)| found.contains(before));
            edges.extend(drawn.map(|(before, _)| [before, id]));
        }
        crate::reply::json(&json!({ "nodes": nodes, "edges": edges, "truncated": truncated }))
    })
}
