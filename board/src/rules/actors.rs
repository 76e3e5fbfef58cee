//! Who is asking, and what each kind of caller is refused.

use crate::store::RunQuery;
use crate::{Advice, Caller, Code, Mutation, Name, Remedy, Result, Run, Task, Token, Tx, advice, text};

/// A caller whose identity has been checked.
pub(crate) enum Actor {
    Operator,
    Agent(Name),
    Run(Box<Run>),
}

impl Actor {
    pub fn name(&self) -> Name {
        match self {
            Self::Operator => Name::operator(),
            Self::Agent(name) => name.clone(),
            Self::Run(run) => run.actor.clone(),
        }
    }

    /// The refusal of something that only `who` may do.
    pub fn refuse<T>(&self, who: impl Into<Advice>, verb: &str) -> Result<T> {
        let this: Advice = match self {
            Self::Operator => "the operator".into(),
            Self::Agent(name) => format!("agent `{name}`").into(),
            Self::Run(run) if run.pulled => {
                advice!("run {} of `{}`, since {}", run.id, run.actor, Remedy::OmitToken)
            }
            Self::Run(run) => advice!(
                "run {} of `{}`; say what is needed with `{}` or `{}`",
                run.id,
                run.actor,
                Remedy::Ask,
                Remedy::Block { task: None }
            ),
        };
        Code::NotAllowed.fail(advice!("only {} may {verb}, and this is {}", who.into(), this))
    }

    /// Refuses anyone but the operator.
    pub fn operator(&self, verb: &str) -> Result<Name> {
        match self {
            Self::Operator => Ok(Name::operator()),
            Self::Agent(_) | Self::Run(_) => self.refuse("the operator", verb),
        }
    }

    /// Refuses anyone but the operator and the declared owner of `task`.
    pub fn require_owner_or_operator(&self, task: &Task, verb: &str) -> Result<Name> {
        let verb = format!("{verb} task {}", task.id);
        match (self, task.owner.as_ref().filter(|owner| **owner != Name::operator())) {
            (Self::Agent(name), Some(owner)) if name == owner => Ok(name.clone()),
            (Self::Agent(_) | Self::Run(_), Some(owner)) => {
                self.refuse(format!("its owner, `{owner}`, or the operator"), &verb)
            }
            (Self::Operator, _) | (_, None) => self.operator(&verb),
        }
    }

    /// Refuses anyone but an agent.
    pub fn agent(&self, verb: &str) -> Result<&Name> {
        match self {
            Self::Agent(name) => Ok(name),
            Self::Operator => {
                Code::NoIdentity.fail(advice!("only an agent may {verb}: {}", Remedy::NameAgent))
            }
            Self::Run(_) => self.refuse("an agent", verb),
        }
    }

    /// Refuses anyone but a run.
    pub fn run(&mut self, command: &str) -> Result<&mut Run> {
        match self {
            Self::Run(run) => Ok(run),
            Self::Operator | Self::Agent(_) => Code::NoIdentity
                .fail(advice!("`{command}` is for a worker, and no run is named: {}", Remedy::NameRun)),
        }
    }
}

pub(super) fn run_by_token(tx: &Tx, token: &Token) -> Result<Run> {
    let run = match token.run() {
        Some(id) => tx.find_run(id)?,
        None => None,
    };
    run.filter(|run| run.token == *token || Mutation::AcceptAnyToken.is_on()).ok_or_else(|| {
        Code::BadToken.error(advice!("this token belongs to no run on this board; {}", Remedy::CheckToken))
    })
}

/// The run that `caller` speaks for, live or not: its token's, or an agent's one live run, or else its last.
pub fn run_of(tx: &Tx, caller: &Caller) -> Result<Run> {
    let name = match caller {
        Caller::Run(token) => return run_by_token(tx, token),
        Caller::Operator => {
            return Code::NoIdentity
                .fail(advice!("this is for a worker, and no run is named: {}", Remedy::NameRun));
        }
        Caller::Agent(name) => name,
    };
    let mut live = tx.runs(&RunQuery::Unseated(name))?;
    live.retain(|run| run.pulled && run.state.is_live());
    if live.len() > 1 {
        let tasks: Vec<_> = live.iter().map(|run| run.task).collect();
        return Code::AmbiguousRun.fail(advice!(
            "`{name}` has live runs on task {}; say which with its {}",
            text::list(&tasks, 10),
            Remedy::Give { option: "token" }
        ));
    }
    match (live.pop(), tx.agent(name)?.and_then(|agent| agent.last_run)) {
        (Some(run), _) => Ok(run),
        (None, Some(last)) => tx.run(last),
        (None, None) => Code::NoIdentity.fail(advice!(
            "`{name}` has no run; `{}` or `{}` starts one",
            Remedy::Claim { task: None },
            Remedy::Open
        )),
    }
}

/// The name that `caller` goes by.
pub fn name_of(tx: &Tx, caller: &Caller) -> Result<Name> {
    match caller {
        Caller::Operator => Ok(Name::operator()),
        Caller::Agent(name) => Ok(name.clone()),
        Caller::Run(token) => Ok(run_by_token(tx, token)?.actor),
    }
}
