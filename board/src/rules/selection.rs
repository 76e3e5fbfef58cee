//! Finding the tasks that a selection means, and those of them that an action fits.

use std::collections::{BTreeMap, BTreeSet};

use crate::store::{TaskFilter, TaskQuery};
use crate::{
    Class, Code, Ids, PassedOver, Remedy, Result, Selection, StateFilter, Task, TaskId, TaskState, Tx, advice,
};

const PAGE: usize = 1000;

/// Visits the tasks that pass `filter` and are in any of `states`, newest first, while `visit` says to go on.
pub fn visit_newest(
    tx: &Tx,
    filter: &TaskFilter,
    states: &[StateFilter],
    mut visit: impl FnMut(Task) -> Result<bool>,
) -> Result<()> {
    let stored =
        |wanted: &StateFilter| if let StateFilter::Is(state) = wanted { *state } else { TaskState::Blocked };
    let stored: BTreeSet<TaskState> = states.iter().map(stored).collect();
    let mut filter = TaskFilter { states: stored.into_iter().collect(), ..filter.clone() };
    loop {
        let page = tx.tasks(&TaskQuery::Newest(&filter))?;
        let is_last = page.len() < filter.limit;
        (filter.before, filter.limit) = (page.last().map(|task| task.id), filter.limit.max(PAGE));
        for task in page {
            let fits =
                states.is_empty() || states.contains(&StateFilter::Is(task.state)) || task.has_failed();
            let is_found = || {
                filter
                    .search
                    .as_ref()
                    .map_or(Ok(true), |search| tx.body(task.id).map(|body| search.finds(&task, &body)))
            };
            if fits && is_found()? && !visit(task)? {
                return Ok(());
            }
        }
        if is_last {
            return Ok(());
        }
    }
}

/// The tasks that `selection` means, lowest first. To find none is an error, unless it is only for their states.
pub fn select(tx: &Tx, selection: &Selection) -> Result<Vec<TaskId>> {
    if selection.is_empty() {
        return Code::Usage.fail(advice!(
            "which tasks? Give ids, ranges such as 10-20, or a filter such as {}",
            Remedy::Give { option: "label" }
        ));
    }
    if selection.labels.iter().any(|label| label.trim().is_empty()) {
        return Code::Usage.fail("a label to look for is empty");
    }
    let found = matching(tx, selection)?;
    let in_any_state = Selection { states: Vec::new(), ..selection.clone() };
    if found.is_empty() && !in_any_state.is_empty() && matching(tx, &in_any_state)?.is_empty() {
        return Code::NoSuchTask
            .fail(advice!("no task matches; see `{}`", Remedy::ListTasks { state: None }));
    }
    Ok(found)
}

fn matching(tx: &Tx, selection: &Selection) -> Result<Vec<TaskId>> {
    let named = named_tasks(tx, &selection.ids)?;
    if !selection.has_filters() {
        return Ok(named.into_iter().collect());
    }
    let Selection { ids, states, profile, labels, schedule, .. } = selection.clone();
    let before = named.last().map(|last| TaskId(last.0 + 1));
    let with_archived = !ids.is_empty();
    let filter =
        TaskFilter { profile, labels, schedule, with_archived, before, limit: PAGE, ..TaskFilter::default() };
    let mut found = Vec::new();
    visit_newest(tx, &filter, &states, |task| {
        found.extend((ids.is_empty() || named.contains(&task.id)).then_some(task.id));
        Ok(ids.is_empty() || named.first().is_some_and(|first| *first < task.id))
    })?;
    found.reverse();
    Ok(found)
}

/// A range may have gaps, but an id must be a task's.
fn named_tasks(tx: &Tx, ids: &[Ids]) -> Result<BTreeSet<TaskId>> {
    let (mut found, mut ranges) = (BTreeSet::new(), Vec::new());
    for ids in ids {
        match *ids {
            Ids::One(id) => _ = found.insert(tx.task(id)?.id),
            Ids::Range(first, last) => ranges.push((first, last)),
        }
    }
    ranges.sort();
    let mut after = TaskId(0);
    for (first, last) in ranges {
        after = after.max(TaskId(first.0 - 1));
        while after < last {
            let limit = (last.0 - after.0).min(PAGE as u64) as usize;
            let page = tx.tasks(&TaskQuery::Page { after, limit })?;
            found.extend(page.iter().map(|task| task.id).filter(|id| *id <= last));
            after = page.last().map_or(last, |task| task.id.min(last));
        }
    }
    Ok(found)
}

/// Parts the selected tasks into those that pass `check` and those that it refuses for their state. A task that was
/// named by its own id is never passed over: its refusal is that of the whole.
pub fn sort_out(
    tx: &Tx,
    selection: &Selection,
    check: impl Fn(&Task) -> Result<()>,
) -> Result<(Vec<TaskId>, Vec<PassedOver>)> {
    let named = selection.ids.iter().filter_map(|ids| if let Ids::One(id) = ids { Some(*id) } else { None });
    let named: BTreeSet<TaskId> = named.collect();
    let (mut fitting, mut passed) = (Vec::new(), BTreeMap::new());
    for id in select(tx, selection)? {
        let task = tx.task(id)?;
        match check(&task) {
            Ok(()) => fitting.push(id),
            Err(error)
                if named.contains(&id)
                    || error.code.class() != Class::Refused
                    || error.code == Code::NotAllowed =>
            {
                return Err(error);
            }
            Err(error) => {
                let first = PassedOver { state: task.state, tasks: Vec::new(), reason: error.message };
                passed.entry(task.state).or_insert(first).tasks.push(id);
            }
        }
    }
    Ok((fitting, passed.into_values().collect()))
}
