//! One decision about many tasks.

use std::collections::BTreeSet;

use board::rules::selection;
use board::view::{self, TaskView};
use board::{
    Action, Answer, Code, Decision, Ids, Name, PassedOver, Request, Result, Selection, TaskId, Tx, limits,
};

use crate::api::declaring::*;
use crate::client::{branches, drafts};

/// Decide the same about all the tasks that it fits, or about none
pub struct Decide {
    pub selection: Selection,
    pub decision: Decision,
    pub dry_run: bool,
    /// Whether to read the tasks back, which takes as long as the write.
    pub with_views: bool,
}

#[derive(Serialize)]
pub struct Decided {
    #[serde(skip)]
    pub ids: Vec<TaskId>,
    /// As they now are, or would be.
    pub tasks: Vec<TaskView>,
    pub passed_over: Vec<PassedOver>,
    pub dry_run: bool,
}

impl Operation for Decide {
    type Output = Decided;
    const DECLARED: Declaration = Declaration::new("decide", Anyone, Dispatches);

    fn perform(self, client: &mut Client) -> Result<Decided> {
        let Self { selection, mut decision, dry_run, with_views } = self;
        prepare(client, &selection, &mut decision)?;
        let outcome = |tx: &Tx<'_>, answer: &Answer| {
            let ids = answer.tasks().to_vec();
            let tasks = ids.iter().filter(|_| with_views).map(|&id| view::task_line(tx, tx.task(id)?));
            let passed_over = if let Answer::Decided { passed_over, .. } = answer {
                passed_over.clone()
            } else {
                Vec::new()
            };
            Ok(Decided { tasks: tasks.collect::<Result<_>>()?, ids, passed_over, dry_run })
        };
        let request = Request::Decide { selection, decision };
        if dry_run {
            return client.dry_run(&request, |tx, answer, _| outcome(tx, answer));
        }
        let answer = Self::write(client, &request)?;
        client.read(|tx| outcome(tx, &answer))
    }
}

operations! {
    /// Decide the same about all the tasks that it fits, or about none
    DecideMany {
        /// One of retry, unblock, block, cancel, close, archive, reassign.
        action: String,
        /// The tasks. Those whose state it does not fit, or that have changed, are passed over.
        tasks: Vec<TaskId>,
        /// Only those of them that are in any of these states.
        #[serde(default)]
        state: Vec<String>,
        /// The reason for a block, or the note of an unblock or a close.
        text: Option<String>,
        /// To reassign to.
        profile: Option<Name>,
        /// To cancel: stop their workers.
        #[serde(default)]
        force: bool,
        /// To cancel: the tasks that come after them too.
        #[serde(default)]
        cascade: bool,
        /// Only say what would be done.
        #[serde(default)]
        dry_run: bool,
    } -> DecidedIds,
    Declaration::new("decideTasks", OperatorAndAgents, Dispatches).post("/decisions") => decide_many;
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Decided")]
pub struct DecidedIds {
    pub tasks: Vec<TaskId>,
    pub passed_over: Vec<PassedOver>,
}

fn decide_many(input: DecideMany, client: &mut Client) -> Result<DecidedIds> {
    let DecideMany { action, tasks, state, text, profile, force, cascade, dry_run } = input;
    limits::HTTP_TASKS.check(tasks.len())?;
    let needs = |field| Code::InvalidInput.error(format!("to {action}, give `{field}`"));
    let decision = match action.as_str() {
        _ if tasks.is_empty() => return Err(needs("tasks")),
        "retry" => Decision::Retry,
        "unblock" => Decision::Unblock { note: text },
        "block" => Decision::Block { reason: text.ok_or_else(|| needs("text"))? },
        "cancel" => Decision::Cancel { force, cascade },
        "close" => Decision::Close { note: text },
        "archive" => Decision::Archive,
        "reassign" => Decision::Reassign { profile: profile.ok_or_else(|| needs("profile"))? },
        other => {
            let hint = board::text::suggest(
                other,
                ["retry", "unblock", "block", "cancel", "close", "archive", "reassign"],
            );
            return Code::InvalidInput
                .fail(format!("there is no action {}; {hint}", board::text::quote(other)));
        }
    };
    // A task in a range can be passed over, which one that is named cannot.
    let ids = tasks.into_iter().map(|id| Ids::Range(id, id)).collect();
    let states = state.iter().map(|state| state.parse()).collect::<Result<_>>()?;
    let selection =
        Selection { ids, states, seen: std::mem::take(&mut client.safeguards.seen), ..Selection::default() };
    let Decided { ids, passed_over, .. } =
        Decide { selection, decision, dry_run, with_views: false }.perform(client)?;
    Ok(DecidedIds { tasks: ids, passed_over })
}

/// The selected tasks that the caller could take `action` on now, and the others.
pub fn fitting(
    client: &mut Client,
    selection: &Selection,
    action: Action,
) -> Result<(Vec<TaskId>, Vec<PassedOver>)> {
    let caller = client.caller()?;
    client.collect_exits()?;
    client.read(|tx| selection::sort_out(tx, selection, |task| view::check_action(tx, &caller, action, task)))
}

/// Makes the checks that need git, as they are made for one task.
fn prepare(client: &mut Client, selection: &Selection, decision: &mut Decision) -> Result<()> {
    // The repeat of a write that was made finds its tasks changed, and it is for the board to answer or refuse it.
    let tasks =
        |client: &mut Client, action| fitting(client, selection, action).map_or(Vec::new(), |(ids, _)| ids);
    if let Decision::Close { .. } = decision {
        tasks(client, Action::Close)
            .into_iter()
            .try_for_each(|id| branches::refuse_later_commits(client, id))?;
    } else if let Decision::Edit { changes, origin, .. } = decision {
        let moved = if changes.base.is_some() || changes.dir.is_some() {
            tasks(client, Action::Edit)
        } else {
            Vec::new()
        };
        let mut checked = BTreeSet::new();
        for id in moved {
            let spec = client.read(|tx| tx.task(id))?.spec;
            if checked.insert((spec.profile, spec.needs, spec.dir, spec.base.map(|base| base.to_string()))) {
                drafts::prepare(client, &mut [changes.as_ref().clone()], Some(id))?;
            }
        }
        *origin = drafts::prepare(client, std::slice::from_mut(changes.as_mut()), None)?;
    }
    Ok(())
}
