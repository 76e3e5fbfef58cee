//! Who is asking: the operator, an agent or a run.

use std::path::Path;

use ops::board::{Caller, Code, Name, Result};
use ops::home::Home;
use ops::keeper::KeepersFolder;

// What the command line says of it. The rest comes from the environment. A doc comment here would replace the help.
#[derive(clap::Args)]
pub(super) struct Identity {
    /// Act as this agent [default: $DROVER_AS, or the operator]
    #[arg(long = "as", global = true, value_name = "NAME")]
    agent: Option<Name>,
    /// Act as the run with this token [default: $DROVER_TOKEN]
    #[arg(long, global = true)]
    token: Option<String>,
    #[arg(skip)]
    own_home: bool,
}

impl Identity {
    /// Of a command that made the home itself, and so is its operator.
    pub fn maker() -> Self {
        Self { agent: None, token: None, own_home: true }
    }

    /// That of this process's own run. Another's token is refused.
    pub fn of_the_run(self) -> Result<Self> {
        match variable("DROVER_TOKEN") {
            Some(own) if self.token.is_none_or(|given| given.trim() == own) => {
                Ok(Self { agent: None, token: Some(own), own_home: false })
            }
            Some(_) | None => Code::NotAllowed.fail("a confined run acts as itself, and with no other token"),
        }
    }

    /// Who is asking. Inside a run, that is never the operator.
    pub fn caller(&self, home: &Home) -> Result<Caller> {
        if let Some(token) = &self.token {
            return Ok(Caller::Run(token.clone().into()));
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
        let auth_file = variable("DROVER_AUTH_FILE");
        let of_the_run =
            auth_file.as_ref().and_then(|file| KeepersFolder::home_of_token_file(Path::new(file)));
        self.own_home || of_the_run.is_some_and(|theirs| theirs != home.path())
    }

    pub fn has_token(&self, home: &Home) -> bool {
        let inherited = || variable("DROVER_TOKEN").or_else(|| variable("DROVER_AUTH_FILE")).is_some();
        self.token.is_some() || (inherited() && !self.is_own(home))
    }

    fn outside_a_run(&self) -> Result<Caller> {
        let inherited = variable("DROVER_AS")
            .filter(|_| !self.own_home)
            .map(|name| name.parse::<Name>().map_err(|error| error.within("DROVER_AS")));
        let name = self.agent.clone().map(Ok).or(inherited).transpose()?;
        Ok(name.filter(|name| *name != Name::operator()).map_or(Caller::Operator, Caller::Agent))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
