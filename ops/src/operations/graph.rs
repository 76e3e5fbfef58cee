//! The tasks around one task, nearest first.

use std::collections::{BTreeSet, VecDeque};

use board::{Result, TaskId, TaskState};

use crate::api::declaring::*;

operations! {
    /// The nearest tasks before and after a task
    Graph {
        task: TaskId,
        /// How many tasks: 60, and at most 500
        #[schemars(range(min = 1, max = 500))]
        limit: Option<usize>,
    } -> TaskGraph,
    Declaration::read("graph").get("/tasks/{id}/graph") => graph;
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Graph")]
pub struct TaskGraph {
    pub nodes: Vec<Node>,
    /// Each is a prerequisite, and then its dependent.
    pub edges: Vec<[TaskId; 2]>,
    pub truncated: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Node {
    pub id: TaskId,
    pub title: String,
    pub state: TaskState,
}

fn graph(input: Graph, client: &mut Client) -> Result<TaskGraph> {
    let (centre, most) = (input.task, input.limit.unwrap_or(60));
    // It never goes down again from a prerequisite, whose other dependents have no bearing on this task.
    client.read(|tx| {
        let (mut found, mut truncated) = (BTreeSet::from([centre]), false);
        let mut frontier = VecDeque::from([(centre, true), (centre, false)]);
        while let Some((task, upwards)) = frontier.pop_front() {
            let mut linked = if upwards { tx.prerequisites(task)? } else { tx.dependents(task)? };
            linked.sort_by_key(|(_, state)| state.as_an_obstacle());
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
            nodes.push(Node { id, title: task.spec.title, state: task.state });
            let drawn = tx.prerequisites(id)?.into_iter().filter(|(before, _)| found.contains(before));
            edges.extend(drawn.map(|(before, _)| [before, id]));
        }
        Ok(TaskGraph { nodes, edges, truncated })
    })
}
