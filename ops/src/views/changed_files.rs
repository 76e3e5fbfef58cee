//! A task's changes, file by file.

use board::Result;
use serde::Serialize;

use super::changes::Changes;

const MOST_FILES: usize = 3000;
/// The most patch that one file has, and that all have together.
const FILE_BYTES: usize = 2 << 20;
const ALL_BYTES: usize = 16 << 20;

#[derive(Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct ChangedFiles {
    pub files: Vec<ChangedFile>,
    /// How many more there are.
    pub files_left_out: usize,
}

#[derive(Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    /// The path that it had, if it was renamed.
    pub renamed_from: Option<String>,
    /// Git's modes before and after, such as `100644`. One is null if the file was added or deleted.
    pub old_mode: Option<String>,
    pub new_mode: Option<String>,
    pub binary: bool,
    /// Lines.
    pub added: u64,
    pub removed: u64,
    /// Its hunks. It is null if they are too large.
    pub patch: Option<String>,
}

impl ChangedFiles {
    pub fn of(changes: &Changes, secrets: &[String]) -> Result<Self> {
        // The repository's settings must not change which files there are, or how their patches begin.
        let common = ["--find-renames", "--no-color", "--submodule=short"];
        let [listed, patches] =
            changes.print([&[&common[..], &["--raw", "--numstat", "-z"]].concat(), &common], secrets)?;
        Ok(Self::parse(&String::from_utf8_lossy(&listed), &String::from_utf8_lossy(&patches)))
    }

    /// `listed` has the raw entry of each file, and then the counts of each. `patches` follows the same order.
    fn parse(listed: &str, patches: &str) -> Self {
        let mut fields = listed.split('\0').peekable();
        let mut files = Vec::new();
        while let Some(entry) = fields.next_if(|field| field.starts_with(':')) {
            let words: Vec<&str> = entry[1..].split(' ').collect();
            let mode =
                |nth: usize| words.get(nth).filter(|mode| **mode != "000000").map(|mode| (*mode).to_owned());
            let mut path = || fields.next().unwrap_or_default().to_owned();
            let renamed_from = words.last().is_some_and(|status| status.starts_with('R')).then(&mut path);
            let (old_mode, new_mode) = (mode(0), mode(1));
            files.push(ChangedFile {
                path: path(),
                renamed_from,
                old_mode,
                new_mode,
                binary: false,
                added: 0,
                removed: 0,
                patch: None,
            });
        }
        let files_left_out = files.len().saturating_sub(MOST_FILES);
        files.truncate(MOST_FILES);
        let (mut patches, mut room) = (patches.split("\ndiff --git "), ALL_BYTES);
        for file in &mut files {
            let mut counts = fields.next().unwrap_or_default().split('\t').map(|count| count.parse().ok());
            let (added, removed) = (counts.next().flatten(), counts.next().flatten());
            (file.binary, file.added, file.removed) =
                (added.is_none(), added.unwrap_or(0), removed.unwrap_or(0));
            file.renamed_from.iter().for_each(|_| _ = fields.nth(1));
            let own = patches.by_ref().take(if file.changes_type() { 2 } else { 1 });
            let hunks: Vec<&str> = own
                .filter_map(|patch| Some(patch[patch.find("\n@@ ")? + 1..].trim_end_matches('\n')))
                .collect();
            let size: usize = hunks.iter().map(|hunks| hunks.len()).sum();
            if size <= FILE_BYTES.min(room) {
                (file.patch, room) = (Some(hunks.join("\n")), room - size);
            }
        }
        Self { files, files_left_out }
    }
}

impl ChangedFile {
    /// As from a file to a link. Git shows that as one file deleted and another added.
    fn changes_type(&self) -> bool {
        self.old_mode
            .as_ref()
            .zip(self.new_mode.as_ref())
            .is_some_and(|(old, new)| old.get(..2) != new.get(..2))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_file_gets_its_own_patch_whatever_its_name(files in prop::collection::vec(("[^\0]{1,9}", any::<bool>(), "(diff --git |@@ |.){0,5}"), 0..6)) {
            let (mut raw, mut counts, mut patches) = (String::new(), String::new(), String::new());
            for (nth, (path, renamed, line)) in files.iter().enumerate() {
                let (status, from) = if *renamed { ("R90", "\0old\0") } else { ("M", "") };
                raw += &format!(":100644 100644 a b {status}\0{}{path}\0", from.trim_start_matches('\0'));
                counts += &format!("{nth}\t0\t{from}{path}\0");
                patches += &format!("diff --git a/x b/x\nindex a..b\n@@ -0,0 +1 @@\n+{line}\n");
            }
            let parsed = ChangedFiles::parse(&(raw + &counts), &patches).files;
            prop_assert_eq!(parsed.len(), files.len());
            for (nth, (file, (path, renamed, line))) in parsed.into_iter().zip(files).enumerate() {
                let patch = Some(format!("@@ -0,0 +1 @@\n+{line}"));
                prop_assert_eq!((file.path, file.renamed_from.is_some(), file.added, file.patch), (path, renamed, nth as u64, patch));
            }
        }
    }
}
