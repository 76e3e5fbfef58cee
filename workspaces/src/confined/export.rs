//! Taking a confined run's work out of its private git folder, once its processes are gone.
//!
//! No git ever runs in that folder. Its objects are fetched, and so checked, as a stranger's would be. Its index is read as a list.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::Read;

use sha2::{Digest, Sha256};

use super::disarm::{read_small, remove_links, walk};
use super::import::{PrivateGit, is_an_id, references, remove};
use crate::git::{Git, stale_locks};

/// Where the run's commits are kept if somebody has moved its branch meanwhile.
const OVERTAKEN: &str = "refs/worktree/drover-confined";
/// Where its other branches and its latest stash are kept, and how many.
const SIDE_WORK: &str = "refs/worktree/drover-side";
const MOST_SIDE_WORK: usize = 50;
/// With these, a folder of objects could lend those of another repository, or lie about their parents.
const UNTRUSTED: [&str; 2] = ["objects/info", "objects/pack/multi-pack-index"];
const GITLINK: &[u8] = b"160000";

/// Each path of an index, with its entries as `git ls-files --stage` gives them.
type Index = BTreeMap<Vec<u8>, Vec<Vec<u8>>>;

impl PrivateGit {
    /// Gives the real checkout the run's commits, its place and what it has staged. It may be repeated.
    pub fn export(&self) -> Result<(), String> {
        let git = Git::at(&self.top);
        remove_links(&self.folder)?;
        UNTRUSTED
            .iter()
            .try_for_each(|name| remove(&self.folder.join(name)))
            .map_err(|error| error.to_string())?;
        let head = self.read_reference("HEAD").ok_or("its HEAD names no commit")?;
        let tip = self.branch.as_ref().and_then(|(name, _)| self.read_reference(name));
        let merging = read_small(&self.own_file("MERGE_HEAD")).unwrap_or_default();
        let merging: Vec<&str> = merging.lines().filter(|id| is_an_id(id)).collect();
        let changes = self.staged_changes()?;

        let entries = changes.values().flatten().filter(|entry| !entry.starts_with(GITLINK));
        let blobs =
            entries.filter_map(|entry| str::from_utf8(entry.split(|&byte| byte == b' ').nth(1)?).ok());
        let wanted: BTreeSet<&str> = [head.as_str()]
            .into_iter()
            .chain(tip.as_deref())
            .chain(merging.iter().copied())
            .chain(blobs)
            .collect();
        self.fetch(wanted.into_iter().filter(|id| **id != self.head).collect())?;
        self.take_large_files().map_err(|error| format!("cannot copy its files for Git LFS: {error}"))?;

        if let Some((name, _)) = &self.branch {
            stale_locks::clear(&self.shared, &self.top, name.trim_start_matches("refs/heads/"));
        }
        let (real_head, on) = git.head()?;
        let real_tip = self.branch.as_ref().map(|(name, _)| git.commit(name)).transpose()?.flatten();
        let was = self.branch.as_ref().and_then(|(_, was)| was.as_ref());
        let is_ours =
            |real: Option<&String>| [Some(&self.head), Some(&head), was, tip.as_ref()].contains(&real);
        if !is_ours(Some(&real_head)) || !is_ours(real_tip.as_ref()) {
            git.run(&["update-ref", "--create-reflog", OVERTAKEN, &head])?;
            return Err(format!(
                "somebody has committed in its worktree meanwhile, so they are at {OVERTAKEN} there"
            ));
        }
        let update = |arguments: &[&str]| {
            git.run(&[&["update-ref", "-m", "drover: from the sandbox"], arguments].concat()).map(drop)
        };
        if let Some(((name, _), tip)) =
            self.branch.as_ref().zip(tip.as_ref()).filter(|(_, tip)| real_tip.as_ref() != Some(tip))
        {
            update(&[name, tip, real_tip.as_deref().unwrap_or_default()])?;
        }
        let says = read_small(&self.own_file("HEAD")).unwrap_or_default();
        match self.branch.as_ref().filter(|(name, _)| says.strip_prefix("ref: ") == Some(name)) {
            Some((name, _)) if on.is_some_and(|on| *name == format!("refs/heads/{on}")) => {}
            Some((name, _)) => _ = git.run(&["symbolic-ref", "HEAD", name])?,
            None if self.branch.is_none() && real_head == head => {}
            None => update(&["--no-deref", "HEAD", &head])?,
        }
        self.stage(&changes)?;
        let merge_head = self.shared.join(&self.own).join("MERGE_HEAD");
        match merging[..] {
            [] if merge_head.exists() => git.run(&["merge", "--quit"]).map(drop),
            [] => Ok(()),
            _ => fs::write(merge_head, merging.join("\n") + "\n").map_err(|error| error.to_string()),
        }
    }

    /// After `export`: keeps, in the worktree's own refs, the commits that only another of the run's branches has. Returns what to say of them.
    pub fn keep_side_work(&self) -> Result<Vec<String>, String> {
        let Some((own, _)) = &self.branch else { return Ok(Vec::new()) };
        // Those that it was given are packed, so a file is one that it has made or moved.
        let mut names = Vec::new();
        walk(&self.folder.join("refs"), true, |_, entries| {
            let files = entries.iter().filter(|(_, kind)| kind.is_file());
            names
                .extend(files.filter_map(|(path, _)| {
                    Some(path.strip_prefix(&self.folder).ok()?.to_str()?.to_owned())
                }));
            true
        });
        names.retain(|name| name != own && (name.starts_with("refs/heads/") || name == "refs/stash"));
        if names.is_empty() && !self.shared.join(&self.own).join(SIDE_WORK).exists() {
            return Ok(Vec::new());
        }
        let git = Git::at(&self.top);
        let listed = git.run(&["for-each-ref", "--format=%(objectname) %(refname)", SIDE_WORK])?;
        let (mut stale, mut said) = (references(&listed), Vec::new());
        for (name, id) in
            names.iter().take(MOST_SIDE_WORK).filter_map(|name| Some((name, self.read_reference(name)?)))
        {
            let kept = name.replacen("refs", SIDE_WORK, 1);
            self.fetch(vec![&id])?;
            let is_only_there =
                !git.run(&["rev-list", "-1", &id, "--not", "HEAD", "--branches", "--remotes"])?.is_empty();
            if is_only_there && stale.remove(&kept).as_ref() != Some(&id) {
                git.run(&["update-ref", &kept, &id])?;
                said.push(format!("its {name} has commits that are not part of its result; they are at {kept} in its worktree"));
            }
        }
        stale.keys().try_for_each(|name| git.run(&["update-ref", "-d", name]).map(drop))?;
        Ok(said)
    }

    /// A path may have a colon, which would part it in a list of folders of objects.
    fn objects(&self) -> String {
        format!(
            "\"{}\"",
            self.folder.join("objects").to_string_lossy().replace('\\', r"\\").replace('"', "\\\"")
        )
    }

    /// The paths that the run's index has otherwise than the real one, with their entries. One that it lacks has none.
    fn staged_changes(&self) -> Result<Index, String> {
        let list = |variables: &[(&str, &OsStr)]| {
            let listed = Git::at(&self.top)
                .unguarded()
                .with_variables(variables)
                .bytes(&["ls-files", "--stage", "-z"], &[])?;
            let mut index = Index::new();
            for entry in listed.split(|&byte| byte == 0) {
                let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
                index.entry(entry[tab + 1..].into()).or_default().push(entry[..tab].into());
            }
            Ok::<_, String>(index)
        };
        let (private, real) = (self.own_file("index"), self.shared.join(&self.own).join("index"));
        if !private.is_file() || fs::read(&private).ok() == fs::read(real).ok() {
            return Ok(Index::new());
        }
        let (mut theirs, ours) = (list(&[("GIT_INDEX_FILE", private.as_os_str())])?, list(&[])?);
        ours.keys().for_each(|path| _ = theirs.entry(path.clone()).or_default());
        theirs.retain(|path, entries| ours.get(path) != Some(entries));
        Ok(theirs)
    }

    /// Git refuses here any path that leads out of the checkout, or into a `.git`.
    fn stage(&self, changes: &Index) -> Result<(), String> {
        let absent = format!("0 {}", "0".repeat(self.head.len())).into_bytes();
        let removals = changes.keys().map(|path| (&absent, path));
        let additions =
            changes.iter().flat_map(|(path, entries)| entries.iter().map(move |entry| (entry, path)));
        let input: Vec<u8> = removals
            .chain(additions)
            .flat_map(|(entry, path)| [entry, &b"\t"[..], path, b"\0"].concat())
            .collect();
        if input.is_empty() {
            Ok(())
        } else {
            Git::at(&self.top).bytes(&["update-index", "-z", "--index-info"], &input).map(drop)
        }
    }

    /// The repository fetches from itself, with the private objects lent to the side that sends.
    fn fetch(&self, wanted: Vec<&str>) -> Result<(), String> {
        if wanted.is_empty() {
            return Ok(());
        }
        let settings = [
            "protocol.version=2",
            "protocol.file.allow=always",
            "fetch.fsckObjects=true",
            "core.fsync=committed",
        ];
        let mut fetch: Vec<&str> = settings.iter().flat_map(|setting| ["-c", setting]).collect();
        fetch.extend([
            "fetch",
            "--quiet",
            "--stdin",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-gc",
        ]);
        fetch.extend([
            r#"--upload-pack=GIT_ALTERNATE_OBJECT_DIRECTORIES="$DROVER_OBJECTS" git upload-pack"#,
            ".",
        ]);
        let objects = self.objects();
        let variables = [("DROVER_OBJECTS", OsStr::new(&objects))];
        Git::at(&self.top)
            .with_variables(&variables)
            .bytes(&fetch, (wanted.join("\n") + "\n").as_bytes())
            .map(drop)
    }

    /// Git LFS names each file by its digest, so one that has another is left.
    fn take_large_files(&self) -> std::io::Result<()> {
        let mut files = Vec::new();
        walk(&self.folder.join("lfs/objects"), true, |_, entries| {
            files.extend(entries.iter().filter(|(_, kind)| kind.is_file()).map(|(path, _)| path.clone()));
            true
        });
        for file in files {
            let name = file.file_name().and_then(OsStr::to_str).filter(|name| is_an_id(name));
            let Some((name, real)) = name.map(|name| {
                (name, self.shared.join("lfs/objects").join(&name[..2]).join(&name[2..4]).join(name))
            }) else {
                continue;
            };
            if !real.exists() && digest_of(&file)? == name {
                let draft = real.with_extension("draft");
                real.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::copy(&file, &draft).and_then(|_| fs::rename(&draft, &real))?;
            }
        }
        Ok(())
    }
}

fn digest_of(file: &std::path::Path) -> std::io::Result<String> {
    let (mut file, mut digest, mut chunk) = (fs::File::open(file)?, Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = file.read(&mut chunk)? {
        digest.update(&chunk[..length]);
    }
    Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
