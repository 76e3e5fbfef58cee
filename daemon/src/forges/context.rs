//! What each step of a watcher has at hand: the board, the forge and the log.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use board::{Board, Class, PullRequest, Tx, WriteTx};
use forge::{Access, Forge, User, posts};
use home::{DaemonCommand, Home};
use logs::Secrets;
use profiles::{ForgeSettings, Profile};
use workspaces::landing::PullBranch;

use crate::landing_log::LandingLog;

/// Why a step got no further.
pub enum Halt {
    /// One task or issue cannot go on, for this reason. The others can.
    Item(String),
    Forge(forge::Error),
    Board,
    Leaving,
}

impl From<forge::Error> for Halt {
    fn from(error: forge::Error) -> Self {
        match error {
            forge::Error::Refused { .. } => Self::Item(format!("the forge says: {error}")),
            forge::Error::Denied(_) | forge::Error::Unreachable(_) | forge::Error::RateLimited(_) => {
                Self::Forge(error)
            }
        }
    }
}

impl From<board::Error> for Halt {
    fn from(error: board::Error) -> Self {
        if error.code.class() == Class::Failed { Self::Board } else { Self::Item(error.message) }
    }
}

/// Git's errors are sentences.
impl From<String> for Halt {
    fn from(why: String) -> Self {
        Self::Item(why)
    }
}

pub type Step<T = ()> = Result<T, Halt>;

/// For a request without which nothing else can be done.
pub fn essential<T>(answer: forge::Result<T>) -> Step<T> {
    answer.map_err(|error| Halt::Forge(error.for_the_repository()))
}

/// It lasts for one pass over the tasks, and so does what it has learnt of people and branches.
pub struct Context<'a> {
    pub home: &'a Home,
    pub board: &'a RefCell<Board>,
    pub forge: &'a dyn Forge,
    pub profile: &'a Profile,
    pub settings: &'a ForgeSettings,
    /// The forge's name for the repository, and this host's clone of it with its name for the remote.
    pub repository: &'a str,
    pub dir: &'a Path,
    pub remote: &'a str,
    pub log: &'a LandingLog,
    pub sought: Option<&'a Secrets>,
    pub leaving: &'a AtomicBool,
    pub access: RefCell<BTreeMap<String, Access>>,
    pub tips: RefCell<BTreeMap<String, Result<Option<String>, String>>>,
}

impl Context<'_> {
    pub fn read<T>(&self, look: impl FnMut(&Tx) -> board::Result<T>) -> Step<T> {
        Ok(self.board.borrow_mut().read(look)?)
    }

    pub fn write<T>(&self, change: impl FnMut(&WriteTx) -> board::Result<T>) -> Step<T> {
        let written = self.board.borrow_mut().write_retrying(change)?;
        let _ = DaemonCommand::Poke.send(self.home);
        Ok(written)
    }

    pub fn go_on(&self) -> Step {
        if self.leaving.load(Ordering::SeqCst) { Err(Halt::Leaving) } else { Ok(()) }
    }

    pub fn mask(&self, text: &str) -> String {
        self.log.secrets.mask(text)
    }

    pub fn access_of(&self, user: &User) -> Step<Access> {
        let known = self.access.borrow().get(&user.login).copied();
        let is_listed = self.settings.writers.iter().any(|writer| writer.eq_ignore_ascii_case(&user.login));
        let access = match known.map_or_else(|| self.forge.access_of(&user.login), Ok)? {
            Access::Unknown if is_listed => Access::Write,
            access => access,
        };
        self.access.borrow_mut().insert(user.login.clone(), access);
        Ok(access)
    }

    pub fn branch<'b>(&'b self, pull: &'b PullRequest) -> PullBranch<'b> {
        PullBranch { repository: self.dir, remote: self.remote, pull }
    }

    /// The tip of the target of `pull`, unless that branch is gone.
    pub fn find_target_of(&self, pull: &PullRequest) -> Result<Option<String>, String> {
        let fetch = || self.branch(pull).tip_of(&pull.target.branch);
        self.tips.borrow_mut().entry(pull.target.branch.clone()).or_insert_with(fetch).clone()
    }

    pub fn target_of(&self, pull: &PullRequest) -> Result<String, String> {
        self.find_target_of(pull)?.ok_or_else(|| format!("the branch {} is gone", pull.target))
    }

    /// Posts `text` on an issue or a pull request, unless an earlier attempt has. Returns the comment's id.
    pub fn post_once(&self, number: u64, secret: &str, what: &str, text: &str) -> Step<u64> {
        let marker = posts::marker(secret, what);
        match self.forge.comments(number)?.iter().find(|comment| comment.body.starts_with(&marker)) {
            Some(posted) => Ok(posted.id),
            None => Ok(self.forge.comment(number, &format!("{marker}\n{text}"))?),
        }
    }
}
