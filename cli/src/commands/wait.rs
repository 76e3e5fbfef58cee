//! `drover wait`

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use ops::board::rules::{selection, services};
use ops::board::{
    Code, Ids, Remedy, Restart, Result, Selection, Span, TaskId, TaskState, Tx, advice, text, view,
};
use ops::client::Poller;
use ops::dispatcher::why::DaemonHealth;
use ops::dispatcher::{self, Need, StoppedTask, Stuck};
use ops::profiles::ConfigStamp;

use crate::input::selection::Filters;
use crate::session::Session;
use crate::session::events::Events;

/// A daemon has noticed within this time that a held profile was mended.
const NOTICED_WITHIN: Duration = Duration::from_secs(2);
const REASONS_NAMED: usize = 6;

#[derive(clap::Args)]
pub struct Wait {
    /// The tasks: ids, or ranges such as 10-20 [default: all that are unfinished now]
    #[arg(value_name = "ID", value_delimiter = ',')]
    ids: Vec<Ids>,
    #[command(flatten)]
    filters: Filters,
    /// Give up after this long, with exit code 6
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
}

/// The awaited tasks, kept current from the events, so that a look costs what changed.
struct Awaited {
    states: BTreeMap<TaskId, TaskState>,
    /// Those that may yet move by themselves.
    moving: BTreeSet<TaskId>,
    /// Those of them that turned out to need a person, once all do.
    stuck: BTreeMap<TaskId, Stuck>,
}

impl Awaited {
    /// A service is left out, unless it may end and is named by its own id.
    fn read(tx: &Tx<'_>, chosen: &Selection) -> Result<Self> {
        let mut awaited = Self { states: BTreeMap::new(), moving: BTreeSet::new(), stuck: BTreeMap::new() };
        for id in if chosen.is_empty() { Vec::new() } else { selection::select(tx, chosen)? } {
            let task = tx.task(id)?;
            let may_end = |restart| restart == Restart::OnFailure && chosen.ids.contains(&Ids::One(id));
            if task.state.is_final() || task.spec.restart.is_none_or(may_end) {
                awaited.set(id, task.state, task.needs_a_person());
            }
        }
        let services = if chosen.is_empty() { services::all(tx)? } else { Vec::new() };
        for &state in TaskState::ALL.iter().filter(|state| chosen.is_empty() && !state.is_final()) {
            for id in tx.ids_in(state)?.into_iter().filter(|id| services.binary_search(id).is_err()) {
                awaited.set(
                    id,
                    state,
                    state == TaskState::Blocked
                        || (state == TaskState::Review && tx.task(id)?.needs_a_person()),
                );
            }
        }
        Ok(awaited)
    }

    fn set(&mut self, id: TaskId, state: TaskState, needs_a_person: bool) {
        self.states.insert(id, state);
        if state.is_final() || needs_a_person {
            self.moving.remove(&id)
        } else {
            self.moving.insert(id)
        };
    }

    fn moving_ids(&self) -> Vec<TaskId> {
        self.moving.iter().copied().collect()
    }

    fn in_state(&self, wanted: TaskState) -> Vec<TaskId> {
        self.states.iter().filter(|(_, state)| **state == wanted).map(|(&id, _)| id).collect()
    }

    /// Takes in what the moving tasks have come to.
    fn settle(&mut self, tasks: Vec<StoppedTask>) {
        for StoppedTask { id, state, stuck } in tasks {
            let is_for_a_person =
                |stuck: &Stuck| stuck.root == id && matches!(stuck.need, Need::Decision | Need::Review);
            self.set(id, state, stuck.as_ref().is_some_and(is_for_a_person));
            self.stuck.extend(stuck.filter(|_| self.moving.contains(&id)).map(|stuck| (id, stuck)));
        }
    }

    /// How many are in each state. No number comes first, where it would read as an id.
    fn summary(&self) -> String {
        let counts = TaskState::ALL.iter().map(|&state| (state, self.in_state(state).len()));
        let counts: Vec<String> = counts
            .filter(|(_, count)| *count > 0)
            .map(|(state, count)| format!("{state}: {}", text::count(count, "task")))
            .collect();
        if counts.is_empty() { "nothing to wait for".into() } else { counts.join(", ") }
    }

    /// The tasks that have no result, by their reason.
    fn trouble(&self) -> Vec<String> {
        let mut stuck: BTreeMap<String, Vec<TaskId>> = BTreeMap::new();
        for (&id, Stuck { root, need }) in &self.stuck {
            let how = match need {
                Need::Decision => format!("waiting behind blocked task {root}"),
                Need::Review => format!("waiting behind task {root}, which is in review"),
                Need::Landing(why) if *root == id => format!("unable to land: {why}"),
                Need::Landing(why) => format!("waiting behind task {root}, which is unable to land: {why}"),
                Need::PullRequest(why) if *root == id => format!("not merged yet: {why}"),
                Need::PullRequest(why) => {
                    format!("waiting behind task {root}, which is not merged yet: {why}")
                }
                Need::Answer if *root == id => "waiting for an answer".into(),
                Need::Answer => format!("waiting behind task {root}, which needs an answer"),
                Need::Taker(why) | Need::Repair(why) if *root == id => format!("unable to start: {why}"),
                Need::Taker(why) | Need::Repair(why) => {
                    format!("waiting behind task {root}, which is unable to start: {why}")
                }
            };
            stuck.entry(how).or_default().push(id);
        }
        let ended =
            [TaskState::Blocked, TaskState::Cancelled].map(|state| (state.to_string(), self.in_state(state)));
        let mut reasons: Vec<String> = (ended.into_iter().chain(stuck))
            .filter(|(_, ids)| !ids.is_empty())
            .map(|(how, ids)| {
                let (tasks, are) = if ids.len() == 1 { ("task", "is") } else { ("tasks", "are") };
                format!("{tasks} {} {are} {how}", text::list(&ids, 10))
            })
            .collect();
        if reasons.len() > REASONS_NAMED {
            let rest = format!("and {}", text::count(reasons.len() - REASONS_NAMED, "more reason"));
            reasons.splice(REASONS_NAMED.., [rest]);
        }
        reasons
    }
}

impl Wait {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let stamp = ConfigStamp::take(&session.home_path()?);
        let (own_run, chosen) = (session.own_run()?, self.filters.select(self.ids));
        let (mut awaited, after) = session.read(|tx| {
            let awaited = Awaited::read(tx, &chosen)?;
            if let Some(run) = own_run.as_ref().filter(|run| run.is_open()) {
                dispatcher::refuse_deadlock(tx, run, &awaited.moving_ids())?;
            }
            Ok((awaited, tx.last_seq()?))
        })?;
        let down = !awaited.moving.is_empty()
            && ops::home::find_daemon(&session.home()?)?.health == DaemonHealth::Down
            && session.read(|tx| dispatcher::wants_a_daemon(tx, &awaited.moving_ids()))?;
        if down {
            session.note_no_daemon()?;
        }
        let in_time = Self::watch(self.timeout, session, &mut awaited, Events { after, task: None }, stamp)?;

        if session.out.json {
            let tasks = session.read(|tx| {
                awaited.states.keys().map(|&id| view::task_line(tx, tx.task(id)?)).collect::<Result<Vec<_>>>()
            })?;
            session.out.value(&tasks)?;
        } else {
            session.out.line(awaited.summary())?;
        }
        let trouble = awaited.trouble();
        if !in_time {
            let (timeout, left) = (self.timeout.unwrap_or_default(), text::list(&awaited.moving_ids(), 10));
            let hint = if down {
                "no daemon was running".into()
            } else {
                advice!("`{}` says what each waits for", Remedy::Why { task: None })
            };
            Code::Timeout.fail(advice!("after {timeout}, still waiting for task {left}; {}", hint))
        } else if trouble.is_empty() {
            Ok(())
        } else {
            Code::WorkUnfinished.fail(advice!(
                "{}; `{}` says more",
                trouble.join("; "),
                Remedy::Why { task: None }
            ))
        }
    }

    /// Returns whether everything came to rest before the timeout.
    fn watch(
        timeout: Option<Span>,
        session: &mut Session,
        awaited: &mut Awaited,
        mut events: Events,
        mut stamp: ConfigStamp,
    ) -> Result<bool> {
        let bar = session.out.progress("{bar:30} {pos}/{len} after {elapsed}");
        bar.set_length(awaited.states.len() as u64);
        let mut poller = Poller::new(timeout);
        // Finding what is stuck walks the graph, so it gets a tenth of the time at most.
        let (mut changed, mut next_walk, mut held_since) = (true, Instant::now(), None);
        let home = session.home()?;
        let in_time = loop {
            bar.set_position((awaited.states.len() - awaited.moving.len()) as u64);
            if awaited.moving.is_empty() {
                break true;
            }
            // Who may take a task follows from the profiles, which an earlier task may have written.
            let latest = ConfigStamp::take(home.path());
            if stamp != latest {
                session.client()?.close();
                (stamp, changed) = (latest, true);
            }
            if (changed || held_since.is_some()) && Instant::now() >= next_walk {
                let began = Instant::now();
                let found = session.read(|tx| dispatcher::all_stuck(tx, awaited.moving.iter().copied()))?;
                (changed, next_walk) = (false, began + began.elapsed() * 10);
                let mut needs = found.iter().flatten().flat_map(|task| &task.stuck).map(|stuck| &stuck.need);
                held_since = needs
                    .any(|need| matches!(need, Need::Repair(_) | Need::Landing(_) | Need::PullRequest(_)))
                    .then(|| held_since.unwrap_or(began));
                if let Some(tasks) =
                    found.filter(|_| held_since.is_none_or(|at| at.elapsed() >= NOTICED_WITHIN))
                {
                    awaited.settle(tasks);
                    break true;
                }
            }
            if !poller.wait() {
                break false;
            }
            session.client()?.collect_exits()?;
            events.read(session, |_, event| {
                // Its last events went with it, so it would be waited for in vain.
                if let ops::board::EventData::Forgotten { tasks } = &event.data
                    && let Some(id) = tasks.iter().find(|id| awaited.moving.contains(id))
                {
                    return Code::NoSuchTask
                        .fail(format!("task {id} has finished, and `gc` has since forgotten it"));
                }
                changed = true;
                if let (Some(id), Some(state)) = (event.task, event.data.task_state())
                    && awaited.states.contains_key(&id)
                {
                    awaited.set(id, state, event.data.calls_for_a_person());
                }
                Ok(())
            })?;
        };
        bar.finish_and_clear();
        Ok(in_time)
    }
}
