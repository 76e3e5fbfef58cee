//! `drover wait`

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use board::{Code, Result, Span, TaskId, TaskState, Tx, text};
use dispatcher::why::Pulse;
use indicatif::{ProgressBar, ProgressStyle};

use crate::follow::{Events, Pace};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Wait {
    /// The tasks [default: all that are unfinished now]
    ids: Vec<TaskId>,
    /// Give up after this long, with exit code 6
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
}

/// The awaited tasks, kept current from the events, so that a look costs what changed.
struct Awaited {
    states: BTreeMap<TaskId, TaskState>,
    /// Those that may yet move by themselves.
    moving: BTreeSet<TaskId>,
    /// The tasks that wait behind one that needs a person.
    stuck: BTreeMap<TaskId, (TaskId, TaskState)>,
}

impl Awaited {
    fn read(tx: &Tx<'_>, ids: &[TaskId]) -> Result<Self> {
        let mut awaited = Self { states: BTreeMap::new(), moving: BTreeSet::new(), stuck: BTreeMap::new() };
        for &id in ids {
            awaited.set(id, tx.task(id)?.state);
        }
        for &state in TaskState::ALL.iter().filter(|state| ids.is_empty() && !state.is_final()) {
            tx.ids_in(state)?.into_iter().for_each(|id| awaited.set(id, state));
        }
        Ok(awaited)
    }

    fn set(&mut self, id: TaskId, state: TaskState) {
        self.states.insert(id, state);
        if state.is_final() || state.needs_a_person() {
            self.moving.remove(&id)
        } else {
            self.moving.insert(id)
        };
    }

    fn in_state(&self, wanted: TaskState) -> Vec<TaskId> {
        self.states.iter().filter(|(_, state)| **state == wanted).map(|(&id, _)| id).collect()
    }

    /// What went wrong, if anything did.
    fn trouble(&self) -> Vec<String> {
        let behind = |id: &TaskId| {
            self.stuck.get(id).filter(|(_, state)| *state == TaskState::Blocked).map(|(root, _)| *root)
        };
        let stuck: Vec<TaskId> = self.moving.iter().copied().filter(|id| behind(id).is_some()).collect();
        let root = stuck
            .first()
            .and_then(behind)
            .map(|root| format!("waiting behind blocked task {root}"))
            .unwrap_or_default();
        [
            (self.in_state(TaskState::Blocked), "blocked"),
            (self.in_state(TaskState::Cancelled), "cancelled"),
            (stuck, root.as_str()),
        ]
        .iter()
        .filter(|(ids, _)| !ids.is_empty())
        .map(|(ids, how)| {
            format!("task {} {} {how}", text::list(ids, 10), if ids.len() == 1 { "is" } else { "are" })
        })
        .collect()
    }
}

impl Wait {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let own_run = session.own_run()?;
        let (mut awaited, after) = session.read(|tx| {
            let awaited = Awaited::read(tx, &self.ids)?;
            if let Some(run) = own_run.as_ref().filter(|run| run.is_open()) {
                dispatcher::refuse_deadlock(tx, run, &awaited.moving.iter().copied().collect::<Vec<_>>())?;
            }
            Ok((awaited, tx.last_seq()?))
        })?;
        let down =
            !awaited.moving.is_empty() && daemon::presence::look(&session.home()?)?.pulse == Pulse::Down;
        let moving: Vec<TaskId> = awaited.moving.iter().copied().collect();
        let down = down && session.read(|tx| dispatcher::wants_a_daemon(tx, &moving))?;
        if down {
            session.note_no_daemon();
        }
        let in_time = self.watch(session, &mut awaited, Events { after, task: None })?;

        if session.out.json {
            let tasks = session.read(|tx| {
                awaited.states.keys().map(|&id| tx.task_line(tx.task(id)?)).collect::<Result<Vec<_>>>()
            })?;
            session.out.value(&tasks)?;
        } else {
            let counts = TaskState::ALL
                .iter()
                .map(|&state| (awaited.in_state(state).len(), state))
                .filter(|(count, _)| *count > 0);
            let counts: Vec<String> = counts.map(|(count, state)| format!("{count} {state}")).collect();
            session.out.line(if counts.is_empty() {
                "nothing to wait for".into()
            } else {
                counts.join(", ")
            })?;
        }
        let trouble = awaited.trouble();
        if !in_time {
            let left: Vec<TaskId> = awaited.moving.iter().copied().collect();
            let hint =
                if down { "no daemon was running" } else { "`drover why ID` says what each waits for" };
            Code::Timeout.fail(format!(
                "after {}, still waiting for task {}; {hint}",
                self.timeout.unwrap_or_default(),
                text::list(&left, 10)
            ))
        } else if trouble.is_empty() {
            Ok(())
        } else {
            Code::WorkUnfinished.fail(format!("{}; `drover why ID` says more", trouble.join("; ")))
        }
    }

    /// Returns whether everything came to rest before the timeout.
    fn watch(&self, session: &mut Session, awaited: &mut Awaited, mut events: Events) -> Result<bool> {
        let bar = if session.out.json {
            ProgressBar::hidden()
        } else {
            ProgressBar::new(awaited.states.len() as u64)
        };
        ProgressStyle::with_template("{bar:30} {pos}/{len} after {elapsed}")
            .into_iter()
            .for_each(|style| bar.set_style(style));
        let mut pace = Pace::new(self.timeout);
        // Finding what is stuck walks the graph, so it gets a tenth of the time at most.
        let (mut changed, mut next_walk) = (true, Instant::now());
        let in_time = loop {
            if changed && Instant::now() >= next_walk && !awaited.moving.is_empty() {
                let began = Instant::now();
                awaited.stuck = session.read(dispatcher::stuck)?;
                (changed, next_walk) = (false, began + began.elapsed() * 10);
            }
            bar.set_position((awaited.states.len() - awaited.moving.len()) as u64);
            if awaited.moving.iter().all(|id| !changed && awaited.stuck.contains_key(id)) {
                break true;
            }
            if !pace.rest() {
                break false;
            }
            session.collect_exits()?;
            events.read(session, |_, event| {
                // Its last events went with it, so it would be waited for in vain.
                if let board::What::Forgotten { tasks } = &event.what
                    && let Some(id) = tasks.iter().find(|id| awaited.moving.contains(id))
                {
                    return Code::NoSuchTask
                        .fail(format!("task {id} has finished, and `gc` has since forgotten it"));
                }
                if let (Some(id), Some(state)) = (event.task, event.what.task_state()) {
                    changed = true;
                    if awaited.states.contains_key(&id) {
                        awaited.set(id, state);
                    }
                }
                Ok(())
            })?;
        };
        bar.finish_and_clear();
        Ok(in_time)
    }
}
