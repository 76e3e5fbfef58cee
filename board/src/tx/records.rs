//! Reading each kind of record.

use std::collections::{BTreeMap, BTreeSet};

use crate::store::{RecordQuery, id_key};
use crate::{
    Agent, Code, Comment, CommentId, Effect, EffectState, FleetPause, HostId, Lock, Message, MessageId, Name,
    ProfileState, PullRequest, Question, QuestionId, Remedy, Result, Run, Standing, TaskId, Tx, advice,
};

impl Tx<'_> {
    pub fn agent(&self, name: &Name) -> Result<Option<Agent>> {
        self.record(name.as_str())
    }

    /// Every agent that is or was enrolled, by name.
    pub fn agents(&self) -> Result<Vec<Agent>> {
        Ok(self
            .records::<Agent>(RecordQuery::All)?
            .into_iter()
            .filter(|agent| agent.standing != Standing::Guest)
            .collect())
    }

    pub fn is_enrolled(&self, name: &Name) -> Result<bool> {
        Ok(self.agent(name)?.is_some_and(|agent| agent.standing == Standing::Enrolled))
    }

    pub fn comments(&self, task: TaskId) -> Result<Vec<Comment>> {
        self.records(RecordQuery::Group(&task.to_string()))
    }

    pub fn comment_by_id(&self, id: CommentId) -> Result<Comment> {
        self.record(&id_key(id.0))?.ok_or_else(|| {
            Code::NoSuchComment
                .error(advice!("there is no comment {id}; `{}` lists a task's", Remedy::ShowTask))
        })
    }

    /// A task's effects, by name.
    pub fn effects(&self, task: TaskId) -> Result<Vec<Effect>> {
        self.records(RecordQuery::Group(&task.to_string()))
    }

    pub(crate) fn effects_in_doubt(&self, task: TaskId) -> Result<Vec<Effect>> {
        Ok(self.effects(task)?.into_iter().filter(|effect| effect.state == EffectState::InDoubt).collect())
    }

    /// Every lock on the board, in the order of the files' paths.
    pub fn locks(&self) -> Result<Vec<Lock>> {
        self.records(RecordQuery::All)
    }

    pub fn message(&self, id: MessageId) -> Result<Message> {
        self.record(&id_key(id.0))?.ok_or_else(|| {
            Code::NoSuchMessage
                .error(advice!("there is no message {id}; `{}` lists yours", Remedy::ReadInbox))
        })
    }

    pub fn question(&self, id: QuestionId) -> Result<Question> {
        self.record(&id_key(id.0))?.ok_or_else(|| {
            Code::NoSuchQuestion.error(advice!(
                "there is no question {id}; `{}` lists those that wait for you",
                Remedy::ReadInbox
            ))
        })
    }

    pub fn question_with_run(&self, id: QuestionId) -> Result<(Run, Question)> {
        let question = self.question(id)?;
        Ok((self.run(question.run)?, question))
    }

    /// A task's questions, oldest first.
    pub fn questions(&self, task: TaskId) -> Result<Vec<Question>> {
        self.records(RecordQuery::Group(&task.to_string()))
    }

    pub fn pull_request(&self, task: TaskId) -> Result<Option<PullRequest>> {
        self.record(&id_key(task.0))
    }

    /// The standing of every profile to which something has happened.
    pub fn profile_states(&self) -> Result<BTreeMap<Name, ProfileState>> {
        self.profile_states_on(self.here)
    }

    /// The same, of those in `among` if that is given.
    pub fn profile_states_among(
        &self,
        among: Option<&BTreeSet<Name>>,
    ) -> Result<BTreeMap<Name, ProfileState>> {
        let Some(names) = among else { return self.profile_states() };
        names.iter().map(|name| Ok((name.clone(), self.profile_state(name)?))).collect()
    }

    /// As `profile_states`, with the holds that bind another host.
    pub fn profile_states_on(&self, host: Option<HostId>) -> Result<BTreeMap<Name, ProfileState>> {
        let stored = self.records::<ProfileState>(RecordQuery::All)?.into_iter();
        Ok(stored.map(|state| (state.name.clone(), state.seen_from(host))).collect())
    }

    pub fn profile_state(&self, name: &Name) -> Result<ProfileState> {
        Ok(self
            .record(name.as_str())?
            .unwrap_or_else(|| ProfileState::new(name.clone()))
            .seen_from(self.here))
    }

    pub fn fleet_paused(&self) -> Result<bool> {
        Ok(self.record::<FleetPause>(FleetPause::KEY)?.is_some())
    }
}
