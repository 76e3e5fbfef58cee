//! Who is asking: the operator, an agent or a run.

use std::path::Path;

use ops::board::{Caller, Code, Name, Result};
use ops::home::Home;

/// What the command line says of it. The rest comes from the environment.
pub(super) struct Identity<'a> {
    pub token: Option<&'a str>,
    pub agent: Option<&'a Name>,
    pub own_home: bool,
}

impl Identity<'_> {
    /// Who is asking. Inside a run, that is never the operator.
    pub fn caller(&self, home: &Home) -> Result<Caller> {
        if let Some(token) = self.token {
            return Ok(Caller::Run(token.to_owned().into()));
        }
        let auth_file = variable("DROVER_AUTH_FILE");
        if self.is_own(home) {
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

    pub fn has_token(&self, home: &Home) -> bool {
        let inherited = || variable("DROVER_TOKEN").or_else(|| variable("DROVER_AUTH_FILE")).is_some();
        self.token.is_some() || (inherited() && !self.is_own(home))
    }

    fn outside_a_run(&self) -> Result<Caller> {
        let inherited = variable("DROVER_AS")
            .filter(|_| !self.own_home)
            .map(|name| name.parse::<Name>().map_err(|error| error.within("DROVER_AS")));
        let name = self.agent.cloned().map(Ok).or(inherited).transpose()?;
        Ok(name.filter(|name| *name != Name::operator()).map_or(Caller::Operator, Caller::Agent))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
