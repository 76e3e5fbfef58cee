//! Hermes's links as prerequisites.

use std::collections::{BTreeMap, BTreeSet};

use super::{Kanban, Unmapped};

/// The parents of each task. A link that names no task, or that closes a cycle, is reported instead.
pub(crate) fn parents<'k>(
    kanban: &'k Kanban,
    unmapped: &mut Vec<Unmapped>,
) -> BTreeMap<&'k str, BTreeSet<&'k str>> {
    let mut report = |child: &str, parent: &str, why: &str| {
        let message = format!("its link to the parent {parent} is left out, since {why}");
        unmapped.push(Unmapped {
            hermes_id: Some(child.into()),
            task: None,
            field: "task_links".into(),
            message,
        });
    };
    let mut given: BTreeMap<&str, Vec<&str>> =
        kanban.tasks.iter().map(|task| (task.id(), Vec::new())).collect();
    for link in &kanban.links {
        let [child, parent] = ["child_id", "parent_id"].map(|end| link.text(end).unwrap_or_default());
        let known = given.contains_key(parent);
        match given.get_mut(child).filter(|_| known) {
            Some(parents) => parents.push(parent),
            None => report(child, parent, "one of the two is not on the board"),
        }
    }
    // A walk towards the ancestors, with its own stack: a chain may be as long as the board.
    let mut kept: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for start in kanban.tasks.iter().map(super::rows::Row::id) {
        let (mut path, mut on_path) = (vec![start], BTreeSet::from([start]));
        while let Some(&child) = path.last() {
            match given.get_mut(child).and_then(Vec::pop) {
                Some(parent) if on_path.contains(parent) => report(child, parent, "it closes a cycle"),
                Some(parent) => {
                    kept.entry(child).or_default().insert(parent);
                    on_path.insert(parent);
                    path.push(parent);
                }
                None => {
                    on_path.remove(child);
                    path.pop();
                }
            }
        }
    }
    kept
}
