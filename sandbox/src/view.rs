//! Choosing what one confined command sees of the machine's files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::ScopedJoinHandle;

use board::{Fault, Status};
use workspaces::confined::{Exposure, GitMount};
use workspaces::unstartable;

use crate::job::Job;
use crate::mounts::{Mount, Mounts};
use crate::plan::Plan;
use crate::toolchains;

/// None of these holds a socket, or anybody's own files.
const SYSTEM: [&str; 26] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/nix/store",
    "/snap",
    "/home/linuxbrew/.linuxbrew",
    "/run/current-system",
    "/sys/devices/system",
    "/var/cache/fontconfig",
    // Those of macOS. All of /System would have the user's files too, under Volumes/Data.
    "/System/Library",
    "/System/Cryptexes",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple",
    "/Library/Developer/CommandLineTools",
    "/Library/Frameworks",
    "/Library/Java",
    "/Applications/Xcode.app",
    "/private/etc",
    "/private/var/select",
    "/private/var/db/dyld",
    "/private/var/db/timezone",
];
/// Homebrew keeps the data of your databases below those.
const HOMEBREW_DATA: [&str; 3] = ["/opt/homebrew/var", "/usr/local/var", "/home/linuxbrew/.linuxbrew/var"];
/// Where root may have files that only it can read, and how deep they are looked for.
const ROOTS_SETTINGS: [(&str, usize); 3] = [("/etc", 4), ("/usr/local/etc", 3), ("/opt", 2)];
/// For a user that has none.
const SPARE_HOME: &str = "/home/drover";

/// The user's home folder as `job` is to know it.
pub fn user_home(job: &Job<'_>) -> PathBuf {
    job.env
        .get("HOME")
        .map(PathBuf::from)
        .filter(|home| home.is_absolute() && home.parent().is_some())
        .unwrap_or(SPARE_HOME.into())
}

/// The folders that no sandbox is given whole: the user's home folder, and drover's.
fn hidden(plan: &Plan, job: &Job<'_>) -> Vec<PathBuf> {
    let users = [Some(user_home(job)), plan.outside.get("HOME").map(PathBuf::from)]
        .into_iter()
        .flatten()
        .filter(|home| home.parent().is_some());
    users.filter_map(|home| home.canonicalize().ok()).chain([plan.folders.home.clone()]).collect()
}

/// Refuses a workspace, which is canonical, that would give all that away.
pub fn check_workspace(plan: &Plan, job: &Job<'_>, dir: &Path) -> Result<(), Status> {
    match hidden(plan, job).iter().find(|folder| folder.starts_with(dir)) {
        Some(folder) => Err(unstartable(
            Fault::Task,
            format!(
                "a sandbox cannot have {} as its workspace, since it has to hide {}; give a narrower `dir`, or workspace = \"scratch\"",
                dir.display(),
                folder.display()
            ),
        )),
        None => Ok(()),
    }
}

/// What every sandbox may read.
pub fn system() -> Mounts {
    let mut mounts = Mounts::default();
    for path in SYSTEM.map(Path::new) {
        match path.read_link() {
            Ok(target) => mounts.put(path, Mount::Link(target)),
            Err(_) => mounts.show(path),
        }
    }
    HOMEBREW_DATA.iter().for_each(|folder| mounts.hide(folder.as_ref()));
    mounts
}

/// An error is the profile's.
pub fn mounts(
    plan: &Plan,
    job: &Job<'_>,
    dir: &Path,
    git: Vec<(PathBuf, GitMount)>,
) -> Result<Mounts, String> {
    let (mut mounts, user, hidden) = (system(), user_home(job), hidden(plan, job));
    mounts.put("/tmp", Mount::Private(plan.private.join("tmp")));
    mounts.put(&user, Mount::Private(plan.private.join("home")));
    toolchains::add_caches(&mut mounts, &user, &plan.folders.caches(&plan.profile));
    mounts.put(dir, Mount::Write(dir.into()));
    job.env.get("DROVER_MEMORY").into_iter().for_each(|memory| _ = mounts.grant(memory.as_ref(), true));
    let mut git = git;
    for (key, paths, writable) in [("write", &plan.rules.write, true), ("read", &plan.rules.read, false)] {
        for path in paths {
            let refuse = |why: &dyn std::fmt::Display| {
                format!("`{key}` under [sandbox] has {}, but {why}", path.display())
            };
            let real =
                path.canonicalize().map_err(|error| refuse(&format_args!("that cannot be used: {error}")))?;
            let is_too_wide = |folder: &&PathBuf| {
                folder.starts_with(&real) && (writable || **folder != plan.folders.home || real == **folder)
            };
            if let Some(folder) = hidden.iter().find(is_too_wide) {
                return Err(refuse(&format_args!(
                    "a sandbox has to hide {}; name the folders in it that are needed",
                    folder.display()
                )));
            }
            mounts.grant(path, writable).map_err(|error| refuse(&error))?;
            if real == *path
                && !real.starts_with(dir)
                && real.join(".git").is_dir()
                && !real.join(".git").is_symlink()
            {
                git.splice(0..0, Exposure::hiding_credentials(&real.join(".git")));
            }
        }
    }
    let search = job
        .env
        .get("PATH")
        .map_or("", String::as_str)
        .split(':')
        .filter(|folder| !Path::new(folder).starts_with(plan.folders.home.join("state")));
    toolchains::add_programs(&mut mounts, &user, &search.collect::<Vec<_>>().join(":"), &hidden);
    toolchains::add_program(&mut mounts, job.program);
    plan.lent.iter().for_each(|path| mounts.show(path));
    // Each of these takes milliseconds.
    let roots_files = std::thread::scope(|scope| {
        let search = (sys::user_id() == 0)
            .then(|| std::thread::Builder::new().spawn_scoped(scope, roots_files))
            .transpose();
        toolchains::add_settings(&mut mounts, &user);
        let found = search.map_err(|error| error.to_string())?.map(ScopedJoinHandle::join).transpose();
        found.map_err(|_| "root's own files could not be listed".to_owned())
    })?;
    for agent in &plan.agents {
        agent
            .folders(&job.env)
            .filter_map(|(place, _)| place.canonicalize().ok())
            .for_each(|place| mounts.hide(&place));
    }
    job.agent(plan).into_iter().for_each(|agent| agent.add_folders(&mut mounts, &job.env, &plan.private));
    add_git(&mut mounts, git);
    hidden.iter().chain(roots_files.iter().flatten()).for_each(|path| mounts.hide(path));
    let program = plan
        .drover
        .canonicalize()
        .map_err(|error| format!("{} cannot be used: {error}", plan.drover.display()))?;
    mounts.put(&plan.drover, Mount::Read(program));
    Ok(mounts)
}

/// A private git folder takes the place of the real one whole, even where `read` shows the repository.
fn add_git(mounts: &mut Mounts, git: Vec<(PathBuf, GitMount)>) {
    let private: Vec<PathBuf> = git
        .iter()
        .filter(|(_, mount)| matches!(mount, GitMount::Private(_)))
        .map(|(at, _)| at.clone())
        .collect();
    for (at, mount) in git {
        match mount {
            GitMount::Private(folder) => mounts.put(at, Mount::Private(folder)),
            GitMount::ReadOnly(source) => mounts.put(at, Mount::Read(source)),
            GitMount::Content(_) if private.iter().any(|folder| at.starts_with(folder)) => {}
            GitMount::Content(text) => mounts.put(at, Mount::Cover(text.into())),
        }
    }
}

/// With no capability at all, root still reads what it owns, such as `/etc/shadow` and the machine's keys.
fn roots_files() -> Vec<PathBuf> {
    let (mut private, mut due) =
        (Vec::new(), Vec::from(ROOTS_SETTINGS.map(|(folder, depth)| (PathBuf::from(folder), depth))));
    while let Some((folder, depth)) = due.pop() {
        let entries = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
        for (path, found) in entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))) {
            if found.mode() & 0o004 == 0 {
                private.push(path);
            } else if found.is_dir() && depth > 1 {
                due.push((path, depth - 1));
            }
        }
    }
    private
}
