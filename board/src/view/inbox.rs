//! The inbox: everything that waits for one actor, each item with what settles it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::rules::forges::standing;
use crate::rules::landing::queues;
use crate::rules::tasks::next_step::{expired_question, next_step};
use crate::rules::{agents, messages};
use crate::store::{EventQuery, RecordQuery, RunQuery};
use crate::{
    Advice, Name, PullRequest, Question, QuestionState, Remedy, Result, Task, TaskId, TaskState, Time, Tx,
    WaitsOn, advice, text,
};

/// The most tasks of one state that an inbox lists.
const MOST: usize = 1000;
/// How many of the latest events say which tasks are news, when not all can be listed.
const RECENT_EVENTS: usize = 5000;

/// One thing to act on.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[schemars(rename = "InboxItem")]
pub struct Item {
    pub kind: ItemKind,
    /// The id of the question, the task or the message. For `LeftOut`, how many are.
    pub id: u64,
    pub task: Option<TaskId>,
    pub from: Option<Name>,
    pub text: String,
    /// When a question was asked, or a message sent.
    pub at: Option<Time>,
    /// The remedies, as a command line.
    pub command: String,
    pub remedies: Vec<Remedy>,
}

/// The kinds of item, in the order in which an inbox lists them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[derive(strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ItemKind {
    Question,
    Proposal,
    Review,
    Blocked,
    /// A merge queue that cannot go on. Its id is that of its oldest task.
    Landing,
    /// It waits for a person on its forge, or cannot go on.
    PullRequest,
    Message,
    MessageExpired,
    /// Stands for the older items of one kind, when there are too many to list.
    LeftOut,
}

impl Item {
    fn new(kind: ItemKind, id: u64, text: String, Advice { text: command, remedies }: Advice) -> Self {
        Self { kind, id, task: None, from: None, text, at: None, command, remedies }
    }

    fn left_out(count: usize, noun: &str, advice: Advice) -> Option<Self> {
        let text = format!("only the newest {MOST} are listed, without {}", text::count(count, noun));
        (count > 0).then(|| Self::new(ItemKind::LeftOut, count as u64, text, advice))
    }
}

/// What waits for `reader`. The operator also gets every blocked task, and what waits for an owner who is away.
pub fn items(tx: &Tx, reader: &Name) -> Result<Vec<Item>> {
    let operator = *reader == Name::operator();
    let mut items = Vec::new();
    let away = |task: &Task| {
        Ok::<_, crate::Error>(
            operator && task.owner.as_ref().map_or(Ok(false), |owner| agents::is_away(tx, owner))?,
        )
    };
    for id in tx.runs(&RunQuery::Open)?.iter().filter_map(|run| run.question) {
        let question = tx.question(id)?;
        let task = tx.task(question.task)?;
        if question.state != QuestionState::Open {
            continue;
        }
        if task.answerer() == *reader {
            items.extend(question_items(&question, reader));
        } else if away(&task)? {
            let text = format!("{} (the owner, {}, is away)", question.text, task.answerer());
            let take_over = Remedy::AdoptAndAnswer { question: question.id.0 }.into();
            items.push(question_item(&question, text, take_over));
        }
    }
    for (state, noun) in [(TaskState::Review, "older review"), (TaskState::Blocked, "older blocked task")] {
        let mut waiting = 0;
        for id in newest_first(tx, state)? {
            // These are all the operator's, so they can be counted unread.
            if waiting >= MOST && operator && state == TaskState::Blocked {
                waiting += 1;
                continue;
            }
            let task = tx.task(id)?;
            let mine = match state {
                TaskState::Review if !task.needs_a_person() => continue,
                TaskState::Review => task.may_approve(reader),
                _ => operator || task.owner.as_ref() == Some(reader),
            };
            if !mine && !away(&task)? {
                continue;
            }
            waiting += 1;
            if waiting > MOST {
                continue;
            }
            if mine {
                items.extend(task_items(tx, &task, reader)?);
            } else {
                let text = format!("{}: its owner, {}, is away", task.spec.title, task.answerer());
                let adopt = Remedy::Adopt { task: id.0 }.into();
                items.push(Item { task: Some(id), ..Item::new(ItemKind::Review, id.0, text, adopt) });
            }
        }
        let all = Remedy::ListTasks { state: Some(state.to_string()) }.by(reader);
        items.extend(Item::left_out(waiting.saturating_sub(MOST), noun, all));
    }
    for queue in queues::all(tx)?.iter().filter(|_| operator) {
        let (Some(stall), Some(first)) =
            (&queue.stall, queues::tasks_in(tx, &queue.key)?.first().map(|queued| queued.task))
        else {
            continue;
        };
        let text = format!("nothing can land on {}: {}", queue.target, text::clip(&stall.detail, 2000));
        items.push(Item {
            task: Some(first),
            ..Item::new(ItemKind::Landing, first.0, text, Remedy::Why { task: Some(first.0) }.into())
        });
    }
    if operator {
        items.extend(pull_requests(tx)?);
    }
    let (unread, older) = messages::unread_of(tx, reader)?;
    let again = advice!("{}   # once the newer ones are acknowledged", Remedy::ReadInbox.by(reader));
    items.extend(Item::left_out(older, "older message", again));
    for (message, expired) in unread {
        let (kind, text) = match expired {
            true => (
                ItemKind::MessageExpired,
                format!("{} never read: {}", text::list(&message.to, 1), message.text),
            ),
            false => (ItemKind::Message, message.text),
        };
        let ack = Remedy::Ack { message: message.id.0 }.by(reader);
        items.push(Item {
            from: Some(message.from),
            at: Some(message.sent_at),
            ..Item::new(kind, message.id.0, text, ack)
        });
    }
    items.sort_by_key(|item| (item.kind, item.id));
    Ok(items)
}

/// A task that was published long ago may have failed tonight, so the latest events count before ids do.
fn newest_first(tx: &Tx, state: TaskState) -> Result<Vec<TaskId>> {
    let mut ids = tx.ids_in(state)?;
    if ids.len() > MOST {
        let after = tx.last_seq()?.saturating_sub(RECENT_EVENTS as u64);
        let events = tx.events(&EventQuery { after, task: None, limit: RECENT_EVENTS })?;
        let latest: BTreeMap<TaskId, u64> =
            events.iter().filter_map(|event| Some((event.task?, event.seq))).collect();
        ids.sort_by_cached_key(|id| Reverse((latest.get(id).copied(), *id)));
    }
    Ok(ids)
}

fn task_items(tx: &Tx, task: &Task, reader: &Name) -> Result<Vec<Item>> {
    let (kind, detail) = match (task.blocked_reason(), task.results.last()) {
        (Some(reason), _) => (ItemKind::Blocked, reason.to_owned()),
        (None, Some(&run)) => {
            (ItemKind::Review, tx.run(run)?.result.summary.unwrap_or_else(|| "no summary".into()))
        }
        (None, None) => return Ok(Vec::new()),
    };
    let round = if task.review.rejections > 0 && kind == ItemKind::Review {
        format!(" (round {})", task.review.rejections + 1)
    } else {
        String::new()
    };
    let plan = if task.plan.is_empty() {
        String::new()
    } else {
        format!(", with a plan of {}", text::count(task.plan.len(), "task"))
    };
    let text = format!("{}{round}{plan}: {}", task.spec.title, text::clip(&detail, 2000));
    let item = Item::new(kind, task.id.0, text, next_step(tx, task)?.by(reader));
    let mut items = vec![Item { task: Some(task.id), from: task.worker.clone(), ..item }];
    if let Some(question) = expired_question(tx, task)?.filter(|_| task.answerer() == *reader) {
        items.extend(question_items(&question, reader).filter(|item| item.kind == ItemKind::Proposal));
    }
    Ok(items)
}

fn question_items(question: &Question, reader: &Name) -> impl Iterator<Item = Item> + use<> {
    let (id, text) = (question.id.0, question.text.clone());
    let asked = question_item(question, text, Remedy::Answer { question: id }.by(reader));
    let proposal = question.proposal.clone().map(|text| Item {
        kind: ItemKind::Proposal,
        from: Some(Name::operator()),
        ..question_item(question, text, Remedy::AcceptProposal { question: id }.by(reader))
    });
    [asked].into_iter().chain(proposal)
}

fn question_item(question: &Question, text: String, advice: Advice) -> Item {
    let item = Item::new(ItemKind::Question, question.id.0, text, advice);
    Item {
        task: Some(question.task),
        from: Some(question.asker.clone()),
        at: Some(question.asked_at),
        ..item
    }
}

/// Those that wait for a person, or for a forge that cannot be used.
fn pull_requests(tx: &Tx) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for pull in tx.records::<PullRequest>(RecordQuery::All)? {
        let Some(task) = tx.find_task(pull.task)?.filter(Task::is_with_its_forge) else { continue };
        let trouble =
            standing::of(tx, &pull.profile)?.trouble.map(|why| format!("its forge cannot be used: {why}"));
        let wait = pull
            .wait
            .filter(|wait| wait.on != WaitsOn::Forge)
            .map(|wait| wait.sentence(task.pull_request.as_ref()));
        let Some(why) = trouble.or(wait) else { continue };
        let text = format!("{} ({})", text::clip(&why, 2000), text::line(&task.spec.title, 200));
        let next = Remedy::Why { task: Some(task.id.0) }.into();
        items.push(Item { task: Some(task.id), ..Item::new(ItemKind::PullRequest, task.id.0, text, next) });
    }
    let older = items.drain(..items.len().saturating_sub(MOST)).count();
    let all = Remedy::ListTasks { state: Some(TaskState::Landing.to_string()) }.into();
    items.extend(Item::left_out(older, "older pull request", all));
    Ok(items)
}
