//! What keeps drover's own git, outside any sandbox, from running the code of a confined run.
//!
//! A hook, a filter or a merge driver is the user's, but it starts in the worktree. There `./script` is the run's, and so is
//! whatever `python -m` finds first. So hooks are off, and filters start in the user's own checkout.

use std::fs;
use std::path::Path;

use super::link::linked_git_folder;

/// These two files are in the worktree's own git folder, where no run can write. The first holds the repository's path.
const MARK: &str = "drover-confined";
pub const CHECKOUT_HOOK_OWED: &str = "drover-post-checkout";
/// The settings that name such a program.
pub const PROGRAMS: &str = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$";

/// Says of the worktree whose git folder is `own` that it has the files of a confined run, or will have.
pub fn mark(own: &Path, repository: &Path) -> Result<(), String> {
    let (file, content) = (own.join(MARK), repository.as_os_str().as_encoded_bytes());
    if fs::read(&file).is_ok_and(|there| there == content) {
        return Ok(());
    }
    sys::replace_private(&file, &file.with_extension("draft"), content, sys::Durability::PowerLoss)
        .map_err(|error| format!("cannot write {}: {error}", file.display()))
}

/// For a worktree that an unconfined run takes over.
pub fn unmark(top: &Path) {
    linked_git_folder(top).into_iter().for_each(|own| _ = fs::remove_file(own.join(MARK)));
}

/// The user's own checkout, if `top` is in a worktree that is marked.
pub fn repository_behind(top: &Path) -> Option<String> {
    // The outermost `.git` is the one that no run can have made.
    let outermost_first = top.ancestors().collect::<Vec<_>>().into_iter().rev();
    let mut linked =
        outermost_first.filter(|folder| folder.join(".git").is_file()).filter_map(linked_git_folder);
    linked.find_map(|own| fs::read_to_string(own.join(MARK)).ok())
}

/// The variables that guard a git, given what `git config -z` lists of the `PROGRAMS`.
pub fn variables(repository: &str, programs: &str) -> Vec<(String, String)> {
    let guarded = |(key, command): (&str, &str)| match key.ends_with(".driver") {
        true => (key.to_owned(), "git merge-file --marker-size=%L %A %O %B".to_owned()),
        false => (
            key.to_owned(),
            format!(
                r#"GIT_DIR=$(git rev-parse --absolute-git-dir) && export GIT_DIR && cd "$DROVER_REPOSITORY" || exit; {command}"#
            ),
        ),
    };
    let named = programs
        .split('\0')
        .filter_map(|setting| setting.split_once('\n'))
        .filter(|(_, command)| !command.is_empty());
    let settings: Vec<_> =
        named.map(guarded).chain([("core.hooksPath".into(), "/dev/null".into())]).collect();
    let mut variables = vec![
        ("DROVER_REPOSITORY".into(), repository.into()),
        ("GIT_CONFIG_COUNT".into(), settings.len().to_string()),
    ];
    for (nth, (key, value)) in settings.into_iter().enumerate() {
        variables
            .extend([(format!("GIT_CONFIG_KEY_{nth}"), key), (format!("GIT_CONFIG_VALUE_{nth}"), value)]);
    }
    variables
}
