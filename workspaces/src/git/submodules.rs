//! Checking out a worktree's submodules, which `git worktree add` leaves empty.
//!
//! Each is cloned from a copy that the repository has already, where there is one. That needs neither the network nor a
//! login, and finds the commits that were never pushed.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::{Git, guards, worktree_lock};

/// One entry of `.gitmodules`.
struct Submodule {
    name: String,
    path: String,
}

/// Checks out the empty submodules of the worktree at `top`, and theirs. `shared` is the repository's git folder.
pub fn check_out(top: &Path, shared: &Path) -> Result<(), String> {
    if !top.join(".gitmodules").is_file() {
        return Ok(());
    }
    // A task may start from another's commit, whose submodules only that one's worktree has.
    let worktrees = sys::paths_in(&shared.join("worktrees"));
    let users = guards::repository_behind(top).map(PathBuf::from);
    check_out_from(
        Git::at(top),
        &[shared.to_owned()].into_iter().chain(worktrees).collect::<Vec<_>>(),
        users.as_deref(),
    )
}

/// `copies` are git folders of the same repository as `git`. If a confined run may have written `.gitmodules`, `users` is
/// the same place in the user's own checkout.
fn check_out_from(git: Git<'_>, copies: &[PathBuf], users: Option<&Path>) -> Result<(), String> {
    for Submodule { name, path } in listed(git)? {
        let folder = git.top.join(&path);
        let copies: Vec<PathBuf> =
            copies.iter().map(|copy| copy.join("modules").join(&name)).filter(|copy| copy.is_dir()).collect();
        let is_off = || git.ask(&["config", "--type=bool", &format!("submodule.{name}.active")]);
        // `.gitmodules` may list a submodule that has been removed.
        let Some(commit) = git.ask(&["rev-parse", "--verify", "--quiet", &format!(":0:{path}")])? else {
            continue;
        };
        if is_off()?.as_deref() == Some("false") {
            continue;
        }
        let has_commit = |copy: &&PathBuf| Git::at(copy).commit(&commit).is_ok_and(|found| found.is_some());
        match copies.iter().find(has_commit) {
            Some(copy) => clone_from(git, &name, &path, copy),
            // Its URL would be fetched with the user's login, and could be that of any repository.
            None if users.is_some_and(|users| url_in(users, &name) != url_in(git.top, &name)) => continue,
            None => clone_from_its_url(git, &path),
        }
        .map_err(|why| format!("cannot check out the submodule {path}: {why}"))?;
        // One with `update = none` stays empty.
        if folder.join(".git").exists() {
            check_out_from(Git::at(&folder), &copies, users.map(|users| users.join(&path)).as_deref())?;
        }
    }
    Ok(())
}

/// The URL that the last commit of the checkout at `top` gives the submodule `name`.
fn url_in(top: &Path, name: &str) -> Option<String> {
    Git::at(top).ask(&["config", "--blob", "HEAD:.gitmodules", &format!("submodule.{name}.url")]).ok()?
}

fn clone_from(git: Git<'_>, name: &str, path: &str, copy: &Path) -> Result<(), String> {
    let (url, active) =
        (format!("submodule.{name}.url={}", copy.display()), format!("submodule.{name}.active=true"));
    // Git distrusts local paths because a `.gitmodules` could name any. This one is of our choosing.
    let settings = ["-c", "protocol.file.allow=always", "-c", &url, "-c", &active, "--literal-pathspecs"];
    let update = ["submodule", "--quiet", "update", "--no-recommend-shallow", "--", path];
    git.run(&[&settings[..], &update].concat())?;
    let folder = git.top.join(path);
    let origin = Git::at(copy).ask(&["config", "remote.origin.url"])?;
    let Some(origin) = origin.filter(|_| folder.join(".git").exists()) else { return Ok(()) };
    // From here on it is as if it had been cloned from its own remote.
    let (git, branches) = (Git::at(&folder), "+refs/remotes/origin/*:refs/remotes/origin/*");
    let fetch =
        ["-c", "protocol.file.allow=always", "fetch", "--quiet", "--prune", "--no-recurse-submodules"];
    git.run(&[&fetch[..], &["--", &copy.to_string_lossy(), branches]].concat())?;
    git.run(&["config", "--", "remote.origin.url", &origin]).map(drop)
}

fn clone_from_its_url(git: Git<'_>, path: &str) -> Result<(), String> {
    let run =
        |step: &str| git.run(&["--literal-pathspecs", "submodule", "--quiet", step, "--", path]).map(drop);
    // This writes to settings that all the worktrees share.
    let lock = worktree_lock(&git.open()?)?;
    lock.lock().map_err(|error| format!("cannot lock the repository: {error}"))?;
    run("init")?;
    drop(lock);
    run("update")
}

/// Joins the submodules of the checkout at `top` to their git folders again, after the repository has moved.
pub fn reconnect(top: &Path) -> Result<(), String> {
    let git = Git::at(top);
    for Submodule { name, path } in listed(git)? {
        let (folder, own) = (top.join(path), git.own_folder()?.join("modules").join(name));
        if !folder.join(".git").is_file() || !own.is_dir() {
            continue;
        }
        let settings = own.join("config");
        git.run(&[Path::new("config"), "--file".as_ref(), &settings, "core.worktree".as_ref(), &folder])?;
        fs::write(folder.join(".git"), [b"gitdir: ", own.as_os_str().as_encoded_bytes(), b"\n"].concat())
            .map_err(|error| format!("cannot write to {}: {error}", folder.display()))?;
        reconnect(&folder)?;
    }
    Ok(())
}

/// Whether `.gitmodules` has `path`.
pub fn is_listed(git: Git<'_>, path: &Path) -> Result<bool, String> {
    Ok(listed(git)?.iter().any(|submodule| Path::new(&submodule.path) == path))
}

fn listed(git: Git<'_>) -> Result<Vec<Submodule>, String> {
    if !git.top.join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let paths =
        git.ask(&["config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"])?;
    let stays_inside =
        |path: &str| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    let read = |setting: &str| {
        let (key, path) = setting.split_once('\n')?;
        let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
        (!path.is_empty() && stays_inside(name) && stays_inside(path))
            .then(|| Submodule { name: name.into(), path: path.into() })
    };
    Ok(paths.unwrap_or_default().split('\0').filter_map(read).collect())
}
