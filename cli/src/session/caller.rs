//! Who is asking: the operator, an agent or a run.

use std::path::Path;

use board::{Caller, Code, Name, Result, Run, TaskId};
use ops::home::Home;

use super::Session;

impl Session {
    pub fn act_as(&mut self, caller: &Caller) {
        (self.globals.agent, self.globals.token) = match caller {
            Caller::Operator => (None, None),
            Caller::Agent(name) => (Some(name.clone()), None),
            Caller::Run(token) => (None, Some(token.reveal().to_owned())),
        };
    }

    /// Who is asking. Inside a run, that is never the operator.
    pub fn caller(&mut self) -> Result<Caller> {
        if let Some(token) = self.globals.token.clone() {
            return Ok(Caller::Run(token.into()));
        }
        let home = self.home()?;
        let auth_file = variable("DROVER_AUTH_FILE");
        if self.is_own(&home) {
            return self.outside_a_run();
        }
        match variable("DROVER_TOKEN").or_else(|| std::fs::read_to_string(auth_file.as_ref()?).ok()) {
            Some(token) => Ok(Caller::Run(token.into())),
            None if auth_file.is_some() || variable("DROVER_RUN").is_some() => Code::NoIdentity.fail(
                "this is inside a run, but its token is missing; pass on DROVER_TOKEN, or give --token",
            ),
            None => self.outside_a_run(),
        }
    }

    /// A worker may drive a home of its own, in which it is not a run.
    fn is_own(&self, home: &Home) -> bool {
        self.own_home
            || variable("DROVER_AUTH_FILE").is_some_and(|file| {
                ops::keeper::KeepersFolder::home_of_token_file(Path::new(&file))
                    .is_some_and(|theirs| theirs != home.path())
            })
    }

    pub(super) fn has_token(&self, home: &Home) -> bool {
        let inherited = || variable("DROVER_TOKEN").or_else(|| variable("DROVER_AUTH_FILE")).is_some();
        self.globals.token.is_some() || (inherited() && !self.is_own(home))
    }

    fn outside_a_run(&self) -> Result<Caller> {
        let inherited = variable("DROVER_AS")
            .filter(|_| !self.own_home)
            .map(|name| name.parse::<Name>().map_err(|error| error.within("DROVER_AS")));
        let name = self.globals.agent.clone().map(Ok).or(inherited).transpose()?;
        Ok(name.filter(|name| *name != Name::operator()).map_or(Caller::Operator, Caller::Agent))
    }

    /// The caller's run, if it is one.
    pub fn own_run(&mut self) -> Result<Option<Run>> {
        match self.caller()? {
            Caller::Operator => Ok(None),
            caller => match self.read(|tx| tx.run_of(&caller)) {
                Err(error) if matches!(error.code, Code::NoIdentity | Code::AmbiguousRun) => Ok(None),
                run => run.map(Some),
            },
        }
    }

    /// The task that was named, or else the caller's own.
    pub fn task_or_own(&mut self, named: Option<TaskId>) -> Result<TaskId> {
        match named {
            Some(task) => Ok(task),
            None => self
                .own_run()?
                .map(|run| run.task)
                .ok_or_else(|| Code::Usage.error("which task? Give its id; `drover list` shows them")),
        }
    }

    /// Refuses a worker something that is not a write to the board.
    pub fn require_operator(&mut self, verb: &str) -> Result<()> {
        match self.caller()? {
            Caller::Operator => Ok(()),
            Caller::Agent(name) => {
                Code::NotAllowed.fail(format!("only the operator may {verb}, and this is agent `{name}`"))
            }
            Caller::Run(_) => {
                Code::NotAllowed.fail(format!("only the operator may {verb}, and this is a run"))
            }
        }
    }

    /// Whether a confirmation would be unwelcome: a worker's stdout becomes its summary.
    pub fn worker_is_quiet(&mut self) -> Result<bool> {
        Ok(!self.out.json && !self.out.terminal && matches!(self.caller()?, Caller::Run(_)))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
