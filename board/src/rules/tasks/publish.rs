//! Publishing tasks.

use std::collections::{BTreeSet, HashSet};

use super::graph::{Rows, in_row};
use super::{bases, links, plans, spec, turns};
use crate::rules::actors::Actor;
use crate::rules::idempotency::{self, fingerprint_of};
use crate::rules::{agents, services};
use crate::schedule::Plan;
use crate::text::{self, excerpt};
use crate::{
    After, Answer, Base, Block, BlockCause, Code, Draft, EventData, Mutation, Name, Origin, Remedy, Result,
    Run, Slot, Spec, Task, TaskId, TaskState, Tx, WriteTx, advice, limits,
};

/// One publication in progress.
struct Batch<'a> {
    rows: Rows<'a>,
    /// Each row's task. One whose key was used before has an id below `first_new`.
    ids: Vec<TaskId>,
    first_new: TaskId,
    origin: Option<&'a Origin>,
    generation: u32,
    scheduled: Option<(&'a Slot, &'a Plan)>,
}

pub fn publish(tx: &WriteTx, actor: &mut Actor, drafts: &[Draft], origin: Option<&Origin>) -> Result<Answer> {
    publish_for(tx, actor, drafts, origin, None)
}

/// As `publish`, and perhaps for a schedule's slot.
pub fn publish_for(
    tx: &WriteTx,
    actor: &mut Actor,
    drafts: &[Draft],
    origin: Option<&Origin>,
    scheduled: Option<(&Slot, &Plan)>,
) -> Result<Answer> {
    limits::TASKS_AT_ONCE.check(drafts.len())?;
    let rows = Rows::check(drafts)?;
    let first_new = tx.next_task_id()?;
    let ids = assign_ids(tx, &actor.name(), drafts, first_new)?;
    let new = ids.iter().filter(|&&id| id >= first_new).count();
    let generation = match actor {
        Actor::Operator | Actor::Agent(_) => 0,
        Actor::Run(run) => count_published(tx, run, new)?,
    };
    let batch = Batch { rows, ids, first_new, origin, generation, scheduled };
    for (draft, &id) in drafts.iter().zip(&batch.ids).filter(|(_, id)| **id >= first_new) {
        create(tx, actor, &batch, id, draft).map_err(|error| in_row(draft, error))?;
    }
    if let Actor::Run(run) = actor {
        plans::extend(tx, run, batch.ids.iter().copied().filter(|&id| id >= first_new))?;
    }
    // Only now does every row that a base may name exist.
    for (draft, &id) in
        drafts.iter().zip(&batch.ids).filter(|(draft, id)| **id >= first_new && draft.base.is_some())
    {
        if let Some(Base::Task(After::Task(author))) = tx.task(id)?.spec.base {
            bases::check_base_task(tx, author).map_err(|error| in_row(draft, error))?;
        }
    }
    Ok(Answer::Tasks(batch.ids))
}

/// Gives each row its id: the one that its key got before, or the next.
fn assign_ids(tx: &WriteTx, by: &Name, drafts: &[Draft], mut next: TaskId) -> Result<Vec<TaskId>> {
    const KEYS_AT_ONCE: usize = 4096;
    let mut keys = HashSet::new();
    let mut number = |draft: &Draft| {
        if let Some(key) = &draft.key {
            if !keys.insert(key.clone()) {
                return Code::InvalidInput
                    .fail(format!("the key {} is given to an earlier row too", text::quote(key)));
            }
            let fingerprint = fingerprint_of(&(draft, draft.own.filter(|&own| own).map(|_| by)))?;
            if let Some(Answer::Task(id)) = idempotency::stored_answer(tx, key, &fingerprint)? {
                return Ok(id);
            }
            idempotency::store_answer(tx, key, fingerprint, &Answer::Task(next))?;
        }
        next.0 += 1;
        Ok(TaskId(next.0 - 1))
    };
    let mut ids = Vec::with_capacity(drafts.len());
    for rows in drafts.chunks(KEYS_AT_ONCE) {
        idempotency::read_ahead(tx, rows.iter().filter_map(|draft| draft.key.as_ref()))?;
        for draft in rows {
            ids.push(number(draft).map_err(|error| in_row(draft, error))?);
        }
    }
    Ok(ids)
}

/// Whether `run` is the operator's own command, and so has the operator's freedom to publish.
fn is_the_operators(run: &Run) -> bool {
    run.limits.shell && !run.limits.sandbox
}

/// Counts `tasks` against what a run may publish, and returns their generation.
fn count_published(tx: &WriteTx, run: &mut Run, tasks: usize) -> Result<u32> {
    let generation = tx.task(run.task)?.spec.generation;
    if is_the_operators(run) || tasks == 0 {
        return Ok(generation);
    }
    run.published += tasks;
    limits::TASKS_PER_RUN.check(run.published)?;
    limits::GENERATIONS.check(generation as usize + 1)?;
    tx.store.put_run(run)?;
    Ok(generation + 1)
}

fn create(tx: &WriteTx, actor: &Actor, batch: &Batch<'_>, id: TaskId, draft: &Draft) -> Result<()> {
    // A schedule's start times were checked when it was added, and only grow older.
    spec::check_start(tx, draft.at.filter(|_| batch.scheduled.is_none()))?;
    let (mut task, mut body) = match draft.like {
        Some(model) => {
            let (spec, body) = match batch.scheduled.and_then(|(_, plan)| plan.models.get(&model.0)) {
                Some(copy) => copy.clone(),
                None => (tx.task(model)?.spec, tx.body(model)?),
            };
            (Task::new(id, Spec { not_before: None, opened: false, opened_in: None, ..spec }), body)
        }
        None => (Task::new(id, Spec::default()), String::new()),
    };
    spec::apply_draft(tx, &mut task, &mut body, draft, batch.origin)?;
    task.spec.note_host(batch.scheduled.map_or(tx.here, |(_, plan)| plan.host));
    if let Actor::Run(run) = actor {
        restrict_to_run(tx, run, &mut task)?;
        task.awaits_plan = plans::planner_of(run);
    }
    let by = actor.name();
    if draft.own == Some(true) {
        match actor {
            Actor::Operator => {}
            Actor::Run(run) if !run.pulled => {
                return actor.refuse("the operator or an enrolled agent", "own a task");
            }
            Actor::Agent(_) | Actor::Run(_) => drop(agents::require_active(tx, &by, "own a task")?),
        }
        task.owner = Some(by.clone());
    }
    task.spec.generation = batch.generation;
    task.spec.plain_exit_codes |= batch.scheduled.is_some_and(|(_, plan)| plan.is_from_a_crontab());
    task.spec.slot = batch.scheduled.map(|(slot, _)| slot.clone());
    services::check(&task)?;
    let mut after = draft.after.clone().unwrap_or_default();
    after.extend(task.spec.base.as_ref().and_then(Base::after).cloned());
    task.unmet = link_prerequisites(tx, batch, id, &after)?;
    if let Some(Base::Task(After::Row(name))) = &task.spec.base {
        task.spec.base = Some(Base::Task(After::Task(batch.ids[batch.rows.index(name)?])));
    }
    if draft.hold == Some(true) {
        task.block = Some(Block::new(BlockCause::Operator, "published on hold".into()));
    }
    store_new_task(tx, &by, &mut task, &body)
}

/// Publishes the task of an `open`, which its caller claims in the same transaction.
pub fn publish_opened(
    tx: &WriteTx,
    agent: &Name,
    draft: &Draft,
    repository: Option<&String>,
) -> Result<Task> {
    let (mut task, mut body) = (Task::new(tx.next_task_id()?, Spec::default()), String::new());
    let Draft { title, body: text, labels, files, .. } = draft.clone();
    spec::apply_draft(
        tx,
        &mut task,
        &mut body,
        &Draft { title, body: text, labels, files, ..Draft::default() },
        None,
    )?;
    (task.spec.opened, task.spec.opened_in) = (true, repository.cloned());
    task.owner = Some(agent.clone());
    store_new_task(tx, agent, &mut task, &body).map(|()| task)
}

fn store_new_task(tx: &WriteTx, by: &Name, task: &mut Task, body: &str) -> Result<()> {
    task.spec.idempotency_key = format!("{:032x}", tx.environment.random());
    task.spec.publisher = Some(by.clone());
    task.spec.created_at = tx.now;
    task.state = task.due_state();
    task.update_wait_start(tx.now);
    tx.store.put_spec(task, body)?;
    tx.store.put_task(task)?;
    turns::track_scheduled(tx, task)?;
    services::track(tx, task)?;
    let by = if task.spec.slot.is_some() { &Name::drover() } else { by };
    tx.emit_task(by, task, EventData::Created { title: excerpt(&task.spec.title), state: task.state })
}

/// Returns how many of them are not done.
fn link_prerequisites(tx: &WriteTx, batch: &Batch<'_>, task: TaskId, after: &[After]) -> Result<u32> {
    limits::PREREQUISITES.check(after.len())?;
    let mut linked = BTreeSet::new();
    let mut unmet = 0;
    for after in after {
        let id = match after {
            After::Row(name) => batch.ids[batch.rows.index(name)?],
            // An id that this publication is only now giving out would slip past the check for cycles.
            After::Task(id) if *id >= batch.first_new => {
                return Code::NoSuchTask.fail(advice!(
                    "there is no task {id} to come after; see `{}`",
                    Remedy::ListTasks { state: None }
                ));
            }
            After::Task(id) => *id,
        };
        if !linked.insert(id) {
            continue;
        }
        let (state, restart) = match after {
            After::Row(name) if id >= batch.first_new => {
                (TaskState::Waiting, batch.rows.draft(name)?.restart)
            }
            After::Row(_) | After::Task(_) => tx.task(id).map(|task| (task.state, task.spec.restart))?,
        };
        links::require_an_end(id, state, restart)?;
        unmet += u32::from(state != TaskState::Done && !Mutation::IgnorePrerequisites.is_on());
        tx.store.link(task, id)?;
    }
    Ok(unmet)
}

/// Keeps a task that a run publishes within that run's rights.
fn restrict_to_run(tx: &Tx, run: &Run, task: &mut Task) -> Result<()> {
    let spec = &mut task.spec;
    if !is_the_operators(run)
        && (spec.command.is_some() || spec.verify.is_some() || spec.dir.is_some() || !spec.env.is_empty())
    {
        return Code::NotAllowed.fail(format!(
            "a run of `{}` cannot give a task a command, a `verify`, a folder or variables; only the operator or a `shell` run with no sandbox can",
            run.actor
        ));
    }
    let publisher = if run.limits.sandbox { tx.fleet.confining_profile(run) } else { &run.actor };
    let itself = (!run.pulled).then(|| vec![publisher.clone()]);
    let policy = tx.fleet.policies.get(publisher);
    let Some(allowed) = policy.map_or(&itself, |policy| &policy.may_publish_to) else { return Ok(()) };
    if spec.profile.is_none() && spec.needs.is_empty() && spec.runs == 1 {
        spec.profile = Some(publisher.clone());
    }
    let route = task.route();
    let takers = match &route.profile {
        Some(profile) => vec![profile],
        None => tx.fleet.takers(&route).unwrap_or_default(),
    };
    if !takers.is_empty() && takers.iter().all(|taker| allowed.contains(taker)) {
        // Whatever names no profile could also be claimed by an agent, which nothing confines.
        if run.limits.sandbox {
            task.spec.profile = Some(takers[0].clone());
            return spec::check_route(tx, task);
        }
        return Ok(());
    }
    Code::NotAllowed.fail(advice!(
        "a run of `{}` may give tasks only to [{}]: name one with {}, or the operator can extend \
         may_publish_to in profiles/{}.toml",
        run.actor,
        text::list(allowed, 20),
        Remedy::Give { option: "profile" },
        publisher
    ))
}
