//! Running git in one checkout. An error is a sentence that quotes all that git said.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;

use board::text;

use super::guards;

/// These would send git to another repository than the one in its folder, or change what a path means.
const REDIRECTIONS: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// These say where git's settings, programs and signing keys are, and how it reaches a remote.
const SETTINGS: [&str; 19] = [
    "GIT_SSH",
    "GIT_SSH_COMMAND",
    "GIT_ASKPASS",
    "GIT_SSL_CAINFO",
    "SSL_CERT_FILE",
    "DBUS_SESSION_BUS_ADDRESS",
    "HTTPS_PROXY",
    "https_proxy",
    "http_proxy",
    "ALL_PROXY",
    "NO_PROXY",
    "no_proxy",
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_EXEC_PATH",
    "GNUPGHOME",
    "SSH_AUTH_SOCK",
];

/// Settings that would change what is parsed here, leave a process behind, or let a loss of power damage the repository.
const PINNED: [&str; 10] = [
    "core.fsync=all",
    "core.ignoreStat=false",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "color.ui=false",
    "diff.autoRefreshIndex=true",
    "grep.patternType=basic",
    "log.showSignature=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
];

/// The variable in which git hands settings down. `GIT_CONFIG_KEY_0` would not do: some agents drop every variable
/// with `KEY` in its name, and git then refuses to run.
pub const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";
/// Git's automatic packing would otherwise detach, and be stopped with the worker that set it off.
pub const PACK_IN_THE_FOREGROUND: &str = "'gc.autoDetach=false' 'maintenance.autoDetach=false'";
/// By default git syncs no new object, and it never writes again one that a loss of power has left empty.
pub const SYNC_EVERYTHING: &str = "'core.fsync=all'";

/// How long git may take where no keeper is timing it.
pub const MOST_MINUTES: u64 = 2;
/// The same for a merge queue, which fetches, pushes and checks files out.
pub const QUEUE_MINUTES: u64 = 10;
/// How much of git's words a sentence quotes.
const QUOTED_BYTES: usize = 4000;

/// What this process does its git for: a run, or a merge queue.
struct Run {
    /// A merge queue has the daemon's whole environment, which git's hooks must not get, and no keeper to time it.
    is_a_queue: bool,
    env: BTreeMap<String, String>,
    mask: Box<dyn Fn(&str) -> String + Send + Sync>,
}

static RUN: OnceLock<Run> = OnceLock::new();

/// Says that this process is part of a run, whose keeper times and stops it. Git then has no time limit of its
/// own, and gets `env` over this process's environment. Its complaints go through `mask`.
pub fn join_run(env: &BTreeMap<String, String>, mask: impl Fn(&str) -> String + Send + Sync + 'static) {
    RUN.get_or_init(|| Run { is_a_queue: false, env: env.clone(), mask: Box::new(mask) });
}

/// As `join_run`, for the process of a merge queue. Git gets `env` over a clean environment.
pub fn join_queue(env: BTreeMap<String, String>, mask: impl Fn(&str) -> String + Send + Sync + 'static) {
    RUN.get_or_init(|| Run { is_a_queue: true, env, mask: Box::new(mask) });
}

/// The variables of this process that say where the user's git settings are.
pub fn user_settings() -> impl Iterator<Item = (String, String)> {
    SETTINGS.into_iter().filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)))
}

#[derive(Clone, Copy)]
pub struct Git<'a> {
    pub top: &'a Path,
    isolated: bool,
    /// It runs no hook and no filter, or it is to see the settings as they are.
    unguarded: bool,
    /// What it says is to be read here, so it must not be translated.
    untranslated: bool,
    last_argument: Option<&'a OsStr>,
    variables: &'a [(&'a str, &'a OsStr)],
}

impl<'a> Git<'a> {
    pub fn at(top: &'a Path) -> Self {
        Self {
            top,
            isolated: false,
            unguarded: false,
            untranslated: false,
            last_argument: None,
            variables: &[],
        }
    }

    /// With no more of this process's environment than a worker gets, and git's own settings. Git runs
    /// the filters and hooks that it finds, and a worker may have put them there.
    pub fn isolated(top: &'a Path) -> Self {
        Self { isolated: true, ..Self::at(top) }
    }

    pub fn unguarded(self) -> Self {
        Self { unguarded: true, ..self }
    }

    /// With a last argument that need not be text.
    pub fn with_path(self, path: &'a (impl AsRef<OsStr> + ?Sized)) -> Self {
        Self { last_argument: Some(path.as_ref()), ..self }
    }

    pub fn with_variables(self, variables: &'a [(&'a str, &'a OsStr)]) -> Self {
        Self { variables, ..self }
    }

    /// Runs git with `input` on its stdin. It is an error only if git did not get to its end.
    pub fn output<S: AsRef<OsStr>>(self, arguments: &[S], input: &[u8]) -> Result<Output, String> {
        let top =
            self.top.canonicalize().map_err(|error| format!("cannot use {}: {error}", self.top.display()))?;
        let mut git = Command::new("git");
        let is_a_queue = RUN.get().map(|run| run.is_a_queue);
        if self.isolated || is_a_queue == Some(true) {
            git.env_clear().envs(sys::clean_environment()).envs(user_settings());
        }
        git.envs(RUN.get().into_iter().flat_map(|run| &run.env))
            .envs(self.untranslated.then_some(("LC_ALL", "C")));
        REDIRECTIONS.iter().for_each(|name| _ = git.env_remove(name));
        git.envs(self.variables.iter().copied());
        if let Some(repository) = (!self.unguarded).then(|| guards::repository_behind(&top)).flatten() {
            let programs = Self { last_argument: None, ..self.unguarded() }.ask(&[
                "config",
                "-z",
                "--get-regexp",
                guards::PROGRAMS,
            ])?;
            git.envs(guards::variables(&repository, &programs.unwrap_or_default()));
        }
        // A damaged checkout must not be taken for a folder of some repository around it.
        git.env("GIT_CEILING_DIRECTORIES", top.parent().unwrap_or(&top)).env("GIT_TERMINAL_PROMPT", "0");
        git.arg("-C").arg(&top).arg("--no-optional-locks");
        git.args(PINNED.iter().flat_map(|setting| ["-c", setting])).args(arguments).args(self.last_argument);
        let stdin =
            if input.is_empty() { Ok(Stdio::null()) } else { sys::file_in_memory(input).map(Stdio::from) };
        stdin
            .and_then(|stdin| {
                sys::capture(
                    git.stdin(stdin),
                    is_a_queue.map_or(Some(MOST_MINUTES), |it| it.then_some(QUEUE_MINUTES)),
                )
            })
            .map_err(|error| format!("cannot run `git`: {error}"))
    }

    /// What git prints, given `input`. File names need not be text.
    pub fn bytes<S: AsRef<OsStr>>(self, arguments: &[S], input: &[u8]) -> Result<Vec<u8>, String> {
        let output = self.output(arguments, input)?;
        if output.status.success() { Ok(output.stdout) } else { Err(error_text(&output)) }
    }

    /// What git prints, without the last newline.
    pub fn run<S: AsRef<OsStr>>(self, arguments: &[S]) -> Result<String, String> {
        self.bytes(arguments, &[]).map(|printed| as_text(&printed))
    }

    /// The paths that git prints with `-z`.
    pub fn paths(self, arguments: &[&str]) -> Result<Vec<PathBuf>, String> {
        self.bytes(arguments, &[]).map(|listed| paths_in(&listed).map(Path::to_owned).collect())
    }

    /// Runs a command that reads `paths` from its stdin, each ended by a NUL, unless there are none.
    pub fn run_on<'p>(
        self,
        arguments: &[&str],
        paths: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<(), String> {
        let input: Vec<u8> = paths.flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        if input.is_empty() { Ok(()) } else { self.bytes(arguments, &input).map(drop) }
    }

    /// As `run`, for a command that says "no" by exiting with 1. It may warn about the user's settings as it does.
    pub fn ask<S: AsRef<OsStr>>(self, arguments: &[S]) -> Result<Option<String>, String> {
        let output = Self { untranslated: true, ..self }.output(arguments, &[])?;
        let is_trouble = |line: &str| {
            ["error:", "fatal:", "warning: ignoring"].iter().any(|start| line.starts_with(start))
        };
        match output.status.code() {
            Some(0) => Ok(Some(as_text(&output.stdout))),
            Some(1) if !as_text(&output.stderr).lines().any(is_trouble) => Ok(None),
            Some(_) | None => Err(error_text(&output)),
        }
    }

    /// The folder that all the repository's worktrees share.
    pub fn open(self) -> Result<PathBuf, String> {
        self.folder("--git-common-dir")
    }

    /// The folder in which git keeps what is this checkout's alone.
    pub fn own_folder(self) -> Result<PathBuf, String> {
        self.folder("--git-dir")
    }

    fn folder(self, option: &str) -> Result<PathBuf, String> {
        let named = self.unguarded().run(&["rev-parse", option]);
        let found =
            named.and_then(|named| self.top.join(named).canonicalize().map_err(|error| error.to_string()));
        found.map_err(|why| format!("{} cannot be used as a git repository: {why}", self.top.display()))
    }

    /// Whether git keeps a file of this name for this checkout.
    pub fn has_own_file(self, name: &str) -> Result<bool, String> {
        Ok(self.top.join(self.run(&["rev-parse", "--git-path", name])?).exists())
    }

    /// The commit that `revision` names, if it names one.
    pub fn commit(self, revision: &str) -> Result<Option<String>, String> {
        self.ask(&["rev-parse", "--verify", "--quiet", &format!("{revision}^{{commit}}")])
    }

    /// Whether `descendant` is `ancestor`, or comes from it.
    pub fn is_ancestor(self, ancestor: &str, descendant: &str) -> Result<bool, String> {
        Ok(self.ask(&["merge-base", "--is-ancestor", ancestor, descendant])?.is_some())
    }

    /// The settings that let git commit on a machine where it has no identity.
    pub fn identity(self) -> &'static [&'static str] {
        let known =
            ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"].iter().all(|who| self.run(&["var", who]).is_ok());
        if known { &[] } else { &["-c", "user.name=drover", "-c", "user.email=drover@localhost"] }
    }

    pub fn require_commit(self, base: &str) -> Result<String, String> {
        let top = self.top.display();
        let missing = format!("the base {} names no commit in {top}", text::quote(base));
        self.commit(base).map_err(|why| format!("{missing}: {why}"))?.ok_or_else(|| {
            if base == "HEAD" {
                return format!("{top} has no commit to start from; make one, or name a `base`");
            }
            let names =
                self.run(&["for-each-ref", "--count=1000", "--format=%(refname:short)"]).unwrap_or_default();
            format!("{missing}; {}", text::suggest(base, names.lines()))
        })
    }

    /// The commit that is checked out, and its branch if it is on one.
    pub fn head(self) -> Result<(String, Option<String>), String> {
        let said = self.run(&["rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"])?;
        let mut lines = said.lines();
        let commit = lines.next().unwrap_or_default().to_owned();
        Ok((commit, lines.next().and_then(|name| name.strip_prefix("refs/heads/")).map(str::to_owned)))
    }
}

pub fn paths_in(listed: &[u8]) -> impl Iterator<Item = &Path> {
    listed
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty())
        .map(|name| OsStr::from_bytes(name).as_ref())
}

fn as_text(printed: &[u8]) -> String {
    String::from_utf8_lossy(printed).trim_end_matches('\n').to_owned()
}

/// All that a git which failed said, as one line. The cause is as often at its start as at its end.
pub fn error_text(output: &Output) -> String {
    let said = String::from_utf8_lossy(&output.stderr);
    // Before it is reshaped, after which a secret of several lines would not be found.
    let said = RUN.get().map_or_else(|| said.to_string(), |run| (run.mask)(&said));
    let lines: Vec<&str> = said.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let said = text::line(&lines.join("\n"), usize::MAX);
    if said.is_empty() {
        return format!("git ended with {}", output.status);
    }
    if said.len() <= QUOTED_BYTES {
        return said;
    }
    let end = &said[said.ceil_char_boundary(said.len() - QUOTED_BYTES / 2)..];
    format!("{} {end}", text::clip(&said, QUOTED_BYTES / 2))
}

/// The lock under which a repository's worktrees are made and removed, since git fails if two do so at
/// once. It is on the `shared` folder itself, so it holds across homes and leaves no file behind.
pub fn worktree_lock(shared: &Path) -> Result<File, String> {
    File::open(shared).map_err(|error| format!("cannot lock {}: {error}", shared.display()))
}

/// The names of `paths`, for a sentence.
pub fn names(paths: &[PathBuf]) -> String {
    let names: Vec<String> = paths.iter().map(|path| text::line(&path.to_string_lossy(), 200)).collect();
    text::list(&names, 20)
}
