//! What a checkout holds that its last commit does not, as git's status tells it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Git;

/// One path that differs, below the top of its own repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
    /// Git's letters for how the index differs from the commit, and the file from the index. `.` is no difference.
    pub staged: u8,
    pub unstaged: u8,
    /// The id that the last commit has for it, if it has one.
    pub committed: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Tracked,
    Untracked,
    /// An untracked folder with a `.git` of its own.
    Repository,
    Conflicted,
    /// It has `moved` to another commit, or is `dirty` with files that it has not committed.
    Submodule {
        moved: bool,
        dirty: bool,
    },
}

impl Entry {
    pub fn is_staged(&self) -> bool {
        self.staged != b'.'
    }

    pub fn is_deleted(&self) -> bool {
        self.unstaged == b'D' || (self.staged, self.unstaged) == (b'D', b'.')
    }

    /// Reads a line of `git status --porcelain=v2 --no-renames`. Headers are not entries.
    fn parse(line: &[u8]) -> Option<Self> {
        let before_path = match line.first()? {
            b'1' => 8,
            b'u' => 10,
            b'?' => 1,
            _ => return None,
        };
        let fields: Vec<&[u8]> = line.splitn(before_path + 1, |&byte| byte == b' ').collect();
        let name = *fields.get(before_path)?;
        let path = Path::new(OsStr::from_bytes(name)).components().collect();
        if line[0] == b'?' {
            let kind = if name.ends_with(b"/") { Kind::Repository } else { Kind::Untracked };
            return Some(Self { path, kind, staged: b'.', unstaged: b'?', committed: None });
        }
        let (&[staged, unstaged], &[sort, moved, edited, untracked]) = (fields[1], fields[2]) else {
            return None;
        };
        let kind = match (line[0], sort) {
            (b'u', _) => Kind::Conflicted,
            (_, b'S') if unstaged != b'D' && unstaged != b'T' => {
                Kind::Submodule { moved: moved == b'C', dirty: [edited, untracked] != *b".." }
            }
            _ => Kind::Tracked,
        };
        let is_committed = kind != Kind::Conflicted && fields[6].iter().any(|&digit| digit != b'0');
        let committed = is_committed.then(|| String::from_utf8_lossy(fields[6]).into());
        Some(Self { path, kind, staged, unstaged, committed })
    }
}

/// What differs in one repository.
pub struct Status {
    /// Its top, below that of the worktree: empty, or a submodule's folder.
    pub within: PathBuf,
    pub entries: Vec<Entry>,
}

/// What differs in one checkout, without looking into its submodules.
pub fn entries(git: Git<'_>) -> Result<Vec<Entry>, String> {
    let ask = [
        "status",
        "--porcelain=v2",
        "-z",
        "--no-renames",
        "--untracked-files=all",
        "--ignore-submodules=none",
    ];
    Ok(git.bytes(&ask, &[])?.split(|&byte| byte == 0).filter_map(Entry::parse).collect())
}

/// The status of each submodule that has files to commit, innermost first, and last that of the checkout at `top`.
pub fn statuses(top: &Path) -> Result<Vec<Status>, String> {
    let (mut found, mut due) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(within) = due.pop() {
        let entries = entries(Git::at(&top.join(&within)))?;
        let dirty = entries.iter().filter(|entry| matches!(entry.kind, Kind::Submodule { dirty: true, .. }));
        due.extend(dirty.map(|entry| within.join(&entry.path)));
        found.push(Status { within, entries });
    }
    found.reverse();
    Ok(found)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(500))]

        #[test]
        fn entry_keeps_its_name_whatever_is_in_it(name in prop::string::bytes_regex(r"(?s-u)[a ?\n\xff#]{1,8}").unwrap()) {
            let id = "1f".repeat(20);
            for (start, kind, committed) in [
                ("? ".to_owned(), Kind::Untracked, None),
                (format!("1 .M N... 100644 100644 100644 {id} {id} "), Kind::Tracked, Some(id.clone())),
                (format!("1 A. N... 000000 100644 100644 {} {id} ", "0".repeat(40)), Kind::Tracked, None),
                (format!("1 .M S..U 160000 160000 160000 {id} {id} "), Kind::Submodule { moved: false, dirty: true }, Some(id.clone())),
                (format!("u UU N... 100644 100644 100644 100644 {id} {id} {id} "), Kind::Conflicted, None),
            ] {
                let entry = Entry::parse(&[start.as_bytes(), &name].concat()).unwrap();
                prop_assert_eq!((entry.path.as_os_str().as_bytes(), entry.kind, entry.committed), (&name[..], kind, committed));
            }
        }

        #[test]
        fn line_that_is_no_entry_is_passed_over(line in r"(# stash 1|[1u]( [.MN]{0,4}){0,7})") {
            prop_assert_eq!(Entry::parse(line.as_bytes()), None);
        }
    }
}
