//! What owners do: close, adopt, and settle review notes.

use super::Actor;
use crate::comment::Resolution;
use crate::task::Verdict;
use crate::text::excerpt;
use crate::{
    Answer, Code, Comment, CommentId, Name, Result, Run, Task, TaskId, TaskState, Tx, What, limits, text,
};

impl Tx<'_> {
    /// An ownerless task belongs to its earliest live claimant. If that run ends with no result, it passes on.
    pub(super) fn pass_ownership(&self, ended: &Run, task: &mut Task) -> Result<()> {
        if task.claimant != Some(ended.id) || ended.has_result() {
            return Ok(());
        }
        let others = task
            .open
            .iter()
            .filter(|&&run| run != ended.id)
            .map(|&run| self.run(run))
            .collect::<Result<Vec<_>>>()?;
        let heir = others.into_iter().find(|run| run.state.is_live());
        task.claimant = heir.as_ref().map(|run| run.id);
        match heir {
            Some(heir) if task.owner.is_none() => self.tell(
                &Name::drover(),
                task,
                What::OwnerChanged { from: ended.actor.clone(), to: heir.actor },
            ),
            Some(_) | None => Ok(()),
        }
    }

    pub(super) fn close(&self, actor: &Actor, id: TaskId) -> Result<Answer> {
        let (by, task) = (actor.name(), self.task(id)?);
        self.refuse_retired(actor)?;
        if matches!(actor, Actor::Run(_)) || !task.may_close(&by) {
            return actor.refuse(&self.closer(&task)?, &format!("close task {id}"));
        }
        let mut task = self.unfinished(task, "closed")?;
        self.refuse_live_run(&task, "its result is not in yet")?;
        if task.state != TaskState::Review {
            return Code::WrongState.fail(format!(
                "task {id} is {} with {} of {}, and only one in review can be closed; `drover complete {id} SUMMARY` finishes it by hand",
                task.state,
                task.results.len(),
                text::count(task.spec.runs, "result")
            ));
        }
        self.refuse_open_notes(&task)?;
        task.verdict = Some(Verdict::Closed { by: by.clone() });
        self.decided(&by, task)
    }

    /// Who may close `task`, in words.
    pub fn closer(&self, task: &Task) -> Result<String> {
        Ok(match (&task.owner, task.current_owner()) {
            (Some(owner), _) if *owner == Name::operator() => "its owner, the operator,".into(),
            (Some(owner), _) if self.is_away(owner)? => format!(
                "its owner, `{owner}` (who is away, so it can be adopted: `drover adopt {}`),",
                task.id
            ),
            (Some(owner), _) => format!("its owner, `{owner}`,"),
            (None, Some(claimant)) if !self.fleet.knows(claimant) => {
                format!("its claimant, `{claimant}`, or the operator")
            }
            (None, Some(_) | None) => "the operator".into(),
        })
    }

    pub(super) fn refuse_open_notes(&self, task: &Task) -> Result<()> {
        if task.open_notes == 0 {
            return Ok(());
        }
        let notes: Vec<CommentId> =
            self.comments(task.id)?.into_iter().filter(Comment::is_open).map(|note| note.id).collect();
        Code::NoteOpen.fail(format!(
            "every review note needs a disposition first, and comment {} of task {} has none; its owner or the operator gives one with `drover resolve COMMENT TEXT`",
            text::list(&notes, 10),
            task.id
        ))
    }

    pub(super) fn adopt(&self, actor: &Actor, id: TaskId) -> Result<Answer> {
        let by = match actor {
            Actor::Operator => Name::operator(),
            Actor::Agent(name) => self.in_good_standing(name, "adopt a task")?.name,
            Actor::Run(_) => return actor.refuse("the operator or an enrolled agent", "adopt a task"),
        };
        let mut task = self.unfinished(self.task(id)?, "adopted")?;
        let Some(from) = task.owner.clone() else {
            return Code::WrongState.fail(format!(
                "task {id} has no declared owner to take over from; the operator decides for it"
            ));
        };
        if from == by {
            return Ok(Answer::Task(id));
        }
        if !self.is_away(&from)? {
            let remedy = if from == Name::operator() {
                String::new()
            } else {
                format!("; the operator can retire it with `drover agent retire {from}`")
            };
            return Code::OwnerPresent.fail(format!("task {id} can be adopted only when its owner is retired or stale, and `{from}` is neither{remedy}"));
        }
        self.refuse_live_run(
            &task,
            &format!("let it end, or have the operator stop it with `drover reclaim {id}`"),
        )?;
        task.owner = Some(by.clone());
        self.tell(&by, &task, What::OwnerChanged { from, to: by.clone() })?;
        self.decided(&by, task)
    }

    /// The task's owner, the operator or the note's author may say what was done about a note.
    pub(super) fn resolve(&self, actor: &Actor, id: CommentId, text: &str) -> Result<Answer> {
        let comment = self.comment_by_id(id)?;
        let (by, mut task) = (actor.name(), self.task(comment.task)?);
        self.refuse_retired(actor)?;
        if !matches!(actor, Actor::Agent(name) if task.may_close(name) || comment.author == *name) {
            actor.steward(&task, "resolve another's note on")?;
        }
        let text = self.required(limits::COMMENT, "disposition", text)?;
        match &comment.resolution {
            Some(earlier) if earlier.text == text => return Ok(Answer::Comment(id)),
            Some(earlier) => {
                return Code::WrongState
                    .fail(format!("comment {id} was resolved by `{}` at {}", earlier.by, earlier.at));
            }
            None if !comment.review => {
                return Code::WrongState
                    .fail(format!("comment {id} is not a review note, so it needs no disposition"));
            }
            None => {}
        }
        self.tell(&by, &task, What::NoteResolved { comment: id, text: excerpt(&text) })?;
        self.put(&Comment {
            resolution: Some(Resolution { by: by.clone(), text, at: self.now }),
            ..comment
        })?;
        task.open_notes = task.open_notes.saturating_sub(1);
        self.settle(&by, &mut task)?;
        Ok(Answer::Comment(id))
    }
}
