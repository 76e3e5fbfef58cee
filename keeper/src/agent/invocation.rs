//! An agent's arguments, variables and files. They are filled in last, since a worktree's git folder has
//! no name until it is made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use board::limits::SETTINGS_FILE;
use board::{Spend, Status};
use dispatcher::Start;
use profiles::Profile;
use profiles::agent::{Agent, Prices};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sys::Durability;
use workspaces::machine_fault;

use crate::KeepersFolder;

/// One launch of an agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Invocation {
    pub agent: Agent,
    pub prices: Prices,
    args: Vec<String>,
    memory: PathBuf,
    /// For the placeholders that do not depend on the workspace.
    values: BTreeMap<String, String>,
    /// If it resumes a conversation, what that has spent.
    pub resumed: Option<Spend>,
}

/// What an agent's driver reads from its stdin.
#[derive(Serialize, Deserialize)]
pub struct DriverJob {
    pub invocation: Invocation,
    pub program: PathBuf,
    pub argv: Vec<String>,
    pub brief: String,
}

impl DriverJob {
    /// The first argument that makes this program a driver.
    pub const ARGUMENT: &str = "drive-agent";
}

/// What an agent's program is given besides its command.
#[derive(Default)]
pub struct Extras {
    pub arguments: Vec<String>,
    pub env: Vec<(String, String)>,
}

impl Invocation {
    /// `None` unless `profile` is an agent's. `drover` is the path of this program.
    pub fn new(profile: &Profile, start: &Start, home: &Path, memory: &Path, drover: &Path) -> Option<Self> {
        let (agent, run) = (profile.agent.clone()?, &start.run);
        let resumes = start.resumption.is_some() && agent.takes("conversation");
        let conversation = run.usage.conversation.clone().filter(|_| resumes);
        let resumed = conversation.as_ref().map(|_| run.usage.spent_before + run.usage.agent_spent);
        let values = [
            ("model", run.usage.model.clone().or_else(|| profile.policy.models.first().cloned())),
            ("conversation", conversation),
            ("drover", as_text(drover)),
            ("home", as_text(home)),
            ("token_file", as_text(&KeepersFolder::in_home(home).token_file(run.launch()))),
            ("memory", as_text(memory)),
            ("confined", run.limits.sandbox.then(String::new)),
            ("unconfined", (!run.limits.sandbox).then(String::new)),
        ];
        let values = values.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        Some(Self {
            agent,
            prices: profile.prices.clone(),
            args: profile.args.clone(),
            memory: memory.into(),
            values,
            resumed,
        })
    }

    /// That of a placeholder which does not depend on the workspace.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// What its stdin holds for this `brief`.
    pub fn input(&self, brief: String) -> String {
        let wrapped = self.agent.input.as_ref().and_then(|input| input.fill(|_| Some(brief.clone())));
        wrapped.map_or(brief, |line| line + "\n")
    }

    /// Writes its files, and returns the rest, for an agent that is about to start in `dir`.
    pub fn ready(&self, dir: &Path) -> Result<Extras, Status> {
        let git = git_folders(dir);
        let value = |name: &str| match name {
            "workspace" => as_text(dir),
            "git_dir" => as_text(&git.as_ref()?.0),
            "git_common_dir" => as_text(&git.as_ref()?.1),
            _ => self.values.get(name).cloned(),
        };
        for (name, content) in &self.agent.files {
            let (path, Some(content)) = (self.memory.join(name), content.fill(value)) else { continue };
            write(&path, content)
                .map_err(|error| machine_fault(&format!("write {}", path.display()), error))?;
        }
        let env =
            self.agent.env.iter().filter_map(|(name, template)| Some((name.clone(), template.fill(value)?)));
        Ok(Extras { arguments: self.agent.arguments(&self.args, value), env: env.collect() })
    }
}

fn as_text(path: &Path) -> Option<String> {
    path.to_str().map(str::to_owned)
}

/// The git folder of the checkout whose top is `dir`, and the one that all its worktrees share.
///
/// These become writable in an agent's own sandbox, and an earlier launch may have written `.git` or `commondir`. So a
/// folder elsewhere counts only if it names this checkout in return, and the shared one is known by its place.
fn git_folders(dir: &Path) -> Option<(PathBuf, PathBuf)> {
    let read = |file: PathBuf| file.is_file().then(|| profiles::file::read(&file, SETTINGS_FILE).ok())?;
    let checked = |folder: &Path| folder.canonicalize().ok().filter(|folder| folder.join("HEAD").is_file());
    let top = dir.canonicalize().ok()?;
    let entry = top.join(".git");
    if entry.symlink_metadata().ok()?.is_dir() {
        return checked(&entry).map(|own| (own.clone(), own));
    }
    let own = checked(&top.join(read(entry)?.strip_prefix("gitdir: ")?.trim_end_matches('\n')))?;
    let is_top = |path: &Path| own.join(path).canonicalize().is_ok_and(|named| named == top);
    let shared = match read(own.join("gitdir")) {
        Some(back) => {
            let worktrees = own.parent().filter(|folder| folder.ends_with("worktrees"))?;
            Path::new(back.trim_end_matches('\n')).parent().filter(|named| is_top(named))?;
            checked(worktrees.parent()?)?
        }
        // A submodule's folder names its checkout in its settings.
        None => {
            let settings = read(own.join("config"))?;
            let mut named = settings.lines().filter_map(|line| line.trim().strip_prefix("worktree = "));
            named.any(|path| is_top(Path::new(path))).then(|| own.clone())?
        }
    };
    Some((own, shared))
}

/// A JSON object is merged into the one that is there, where the agent may have noted a login. The file is
/// replaced whole, since another run may be reading it.
fn write(path: &Path, mut content: String) -> io::Result<()> {
    let there = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read?,
    };
    if let Ok(ours @ Value::Object(_)) = serde_json::from_str(&content)
        && !there.trim().is_empty()
    {
        let theirs: Value = serde_json::from_str(&there).map_err(|error| {
            io::Error::other(format!("what it holds is not plain JSON ({error}); mend or delete it"))
        })?;
        content = format!("{:#}\n", merged(theirs, ours));
    }
    if content == there {
        return Ok(());
    }
    let draft = path.with_added_extension(std::process::id().to_string());
    sys::replace_private(path, &draft, content.as_bytes(), Durability::Crash)
}

fn merged(theirs: Value, ours: Value) -> Value {
    match (theirs, ours) {
        (Value::Object(mut theirs), Value::Object(ours)) => {
            for (key, value) in ours {
                let slot = theirs.entry(key).or_insert(Value::Null);
                *slot = merged(slot.take(), value);
            }
            Value::Object(theirs)
        }
        (_, ours) => ours,
    }
}
