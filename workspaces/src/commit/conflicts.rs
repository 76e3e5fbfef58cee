//! The conflicts that drover left for a worker to resolve, and whether it has.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::git::Git;
use crate::git::command::names;
use crate::manifest::Conflict;
use crate::{WorktreeInfo, changes};

/// How `files` stand, just after a merge of the commit `label` has left them in conflict.
pub fn record(top: &Path, files: &[PathBuf], label: &str) -> BTreeMap<String, Conflict> {
    let is_a_lookalike = |after: &[u8]| !after.starts_with(b"HEAD") && !after.starts_with(label.as_bytes());
    let conflict = |file: PathBuf| Conflict {
        digest: changes::digest(&file),
        lookalikes: count_markers(&file, is_a_lookalike),
    };
    files.iter().map(|path| (path.to_string_lossy().into_owned(), conflict(top.join(path)))).collect()
}

/// Counts the lines that open or close a conflict, and whose labels are `wanted`.
fn count_markers(file: &Path, wanted: impl Fn(&[u8]) -> bool) -> usize {
    let Some(Ok(file)) = file.is_file().then(|| File::open(file)) else { return 0 };
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
    lines.filter(|line| label_of(line).is_some_and(&wanted)).count()
}

fn label_of(line: &[u8]) -> Option<&[u8]> {
    let sign = line.first().filter(|sign| b"<>".contains(sign))?;
    let length = line.iter().take_while(|byte| *byte == sign).count();
    line[length..].strip_prefix(b" ").filter(|_| length >= 7)
}

/// Refuses a worktree that still has markers. A file that the worker has rid of them is resolved, with or without `git add`.
pub fn require_resolved(top: &Path, info: &WorktreeInfo) -> Result<(), String> {
    if info.conflicts.is_empty() {
        return Ok(());
    }
    let git = Git::at(top);
    let has_markers = |(path, conflict): &(&String, &Conflict)| {
        count_markers(&top.join(path), |_| true) > conflict.lookalikes
    };
    let mut marked: Vec<PathBuf> =
        info.conflicts.iter().filter(has_markers).map(|(path, _)| path.into()).collect();
    // The file may have been renamed.
    let search = [
        "grep",
        "--untracked",
        "--files-with-matches",
        "-z",
        "--fixed-strings",
        "-e",
        &format!(">>>>>>> {}", info.conflict_label),
    ];
    marked.extend(git.ask(&search)?.unwrap_or_default().split_terminator('\0').map(PathBuf::from));
    marked.sort();
    marked.dedup();
    if !marked.is_empty() {
        return Err(markers_left_in(&marked));
    }
    let mut resolved = git.paths(&["diff", "--name-only", "--diff-filter=U", "-z"])?;
    resolved.retain(|path| {
        info.conflicts
            .get(&*path.to_string_lossy())
            .is_some_and(|was| was.digest != changes::digest(&top.join(path)))
    });
    git.run_on(&["update-index", "--add", "--remove", "-z", "--stdin"], resolved.iter())
}

/// Refuses a `commit` that has markers in a file which has none in the revisions that it may have come `from`.
pub fn require_no_new_markers(repository: &Path, commit: &str, from: &[&str]) -> Result<(), String> {
    let marked = |revision: &str| -> Result<BTreeSet<PathBuf>, String> {
        let search =
            ["grep", "--files-with-matches", "-I", "-z", "-E", "-e", "^(<{7,}|>{7,}) ", revision, "--"];
        let listed = Git::isolated(repository).ask(&search)?.unwrap_or_default();
        Ok(listed.split_terminator('\0').filter_map(|found| Some(found.split_once(':')?.1.into())).collect())
    };
    let mut new = marked(commit)?;
    for revision in from {
        if !new.is_empty() {
            new = &new - &marked(revision)?;
        }
    }
    if new.is_empty() { Ok(()) } else { Err(markers_left_in(&Vec::from_iter(new))) }
}

fn markers_left_in(files: &[PathBuf]) -> String {
    format!("conflict markers are left in {}; resolve each conflict, and remove its markers", names(files))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::label_of;

    proptest! {
        #[test]
        fn marker_is_seven_or_more_of_one_sign_and_a_space(sign in "[<>=]", length in 0..12_usize, gap in " ?", label in "[a-z][ -~]{0,9}") {
            let line = format!("{}{gap}{label}", sign.repeat(length));
            let is_a_marker = sign != "=" && length >= 7 && gap == " ";
            prop_assert_eq!(label_of(line.as_bytes()), is_a_marker.then_some(label.as_bytes()));
        }
    }
}
