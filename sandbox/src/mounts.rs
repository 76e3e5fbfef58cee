//! A sandbox's file system, as a list of mounts that becomes bubblewrap's arguments, or Seatbelt's rules. What is not listed is not there.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone)]
pub enum Mount {
    /// A file or a folder of the machine, by its canonical path.
    Read(PathBuf),
    Write(PathBuf),
    /// A folder of drover's that only confined processes write to.
    Private(PathBuf),
    /// An empty folder in memory.
    Empty,
    Link(PathBuf),
    /// A file with this content, over whatever is there.
    Cover(Vec<u8>),
    /// The same, as an ordinary file of the private folder around it, so that it can be replaced.
    Copy(Vec<u8>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Write,
}

/// By their places inside. A folder sorts before what is in it, which is the order to mount them in.
#[derive(Default)]
pub struct Mounts {
    all: BTreeMap<PathBuf, Mount>,
    sealed: Vec<PathBuf>,
}

impl Mounts {
    pub fn put(&mut self, at: impl Into<PathBuf>, mount: Mount) {
        self.all.insert(at.into(), mount);
    }

    pub fn remove(&mut self, at: &Path) {
        self.all.remove(at);
    }

    /// Makes the mount at `place` read-only, once all that is in it has been put there.
    pub fn seal(&mut self, place: &Path) {
        self.sealed.push(place.into());
    }

    /// The innermost mount that `path` is, or is in.
    fn around(&self, path: &Path) -> Option<(&PathBuf, &Mount)> {
        path.ancestors().find_map(|place| self.all.get_key_value(place))
    }

    pub fn is_writable_by_a_run(&self, real: &Path) -> bool {
        self.all.values().any(|mount| matches!(mount, Mount::Write(source) | Mount::Private(source) if real.starts_with(source)))
    }

    /// Lets `path` be read where it is, unless it can be already or does not exist.
    pub fn show(&mut self, path: &Path) {
        let _ = self.add(path, false, false);
    }

    /// As `show`, for a path that a profile names. It must exist, and is read-only even within a folder that is not.
    pub fn grant(&mut self, path: &Path, writable: bool) -> io::Result<()> {
        self.add(path, writable, true)
    }

    fn add(&mut self, path: &Path, writable: bool, exactly: bool) -> io::Result<()> {
        let source = path.canonicalize()?;
        let passes_a_runs_link = |step: &Path| {
            step.is_symlink()
                && step
                    .parent()
                    .and_then(|folder| folder.canonicalize().ok())
                    .is_some_and(|folder| self.is_writable_by_a_run(&folder))
        };
        if path.ancestors().any(passes_a_runs_link) {
            return Err(io::Error::other("it goes through a symbolic link that a confined run could change"));
        }
        // The links of a folder that is there lead to the same places as outside.
        let has_its_links =
            matches!(self.around(path), Some((_, Mount::Read(_) | Mount::Write(_) | Mount::Link(_))));
        let at = if has_its_links || path.components().any(|part| part.as_os_str() == "..") {
            source.clone()
        } else {
            path.to_owned()
        };
        let is_there = match self.around(&at) {
            Some((_, Mount::Read(_))) => !writable,
            Some((_, Mount::Write(_))) => writable || !exactly,
            Some((
                _,
                Mount::Private(_) | Mount::Empty | Mount::Link(_) | Mount::Cover(_) | Mount::Copy(_),
            ))
            | None => false,
        };
        if !is_there {
            self.put(at, if writable { Mount::Write(source) } else { Mount::Read(source) });
        }
        Ok(())
    }

    /// Covers `real` wherever a mount of the machine's own shows it, unless something has been put there on purpose.
    pub fn hide(&mut self, real: &Path) {
        let place = |(at, mount): (&PathBuf, &Mount)| match mount {
            Mount::Read(source) | Mount::Write(source) if real != source => {
                Some((at.clone(), at.join(real.strip_prefix(source).ok()?)))
            }
            _ => None,
        };
        for (within, at) in self.all.iter().filter_map(place).collect::<Vec<_>>() {
            if self.around(&at).is_some_and(|(innermost, _)| *innermost == within) && real.exists() {
                self.put(at, if real.is_dir() { Mount::Empty } else { Mount::Cover(Vec::new()) });
            }
        }
    }

    /// A folder that holds a mount can be renamed, and another put in its place. One that is a mount cannot.
    fn pin_folders(&mut self) {
        let mut pins = Vec::new();
        for at in self.all.keys() {
            if let Some((within, Mount::Write(source))) = at.parent().and_then(|parent| self.around(parent)) {
                let between = at.ancestors().skip(1).take_while(|folder| folder != within);
                pins.extend(between.filter_map(|folder| {
                    Some((folder.to_owned(), source.join(folder.strip_prefix(within).ok()?)))
                }));
            }
        }
        self.all.extend(
            pins.into_iter()
                .filter(|(_, source)| source.is_dir())
                .map(|(at, source)| (at, Mount::Write(source))),
        );
    }

    /// Makes what the mounts need on the disk, and returns the arguments. The files of covers go in `covers`.
    pub fn realize(mut self, covers: &Path) -> io::Result<Vec<OsString>> {
        self.pin_folders();
        let (mut arguments, mut has_an_empty_file) = (Vec::<OsString>::new(), false);
        for (nth, (at, mount)) in self.all.iter().enumerate() {
            let is_a_folder = match mount {
                Mount::Read(source) | Mount::Write(source) => source.is_dir(),
                Mount::Private(_) | Mount::Empty => true,
                Mount::Link(_) | Mount::Cover(_) | Mount::Copy(_) => false,
            };
            let in_private = self.clear_the_way(at, is_a_folder)?;
            let (option, source) = match (mount, in_private) {
                (Mount::Copy(content), Some(file)) => {
                    sys::write_private(&file, content)?;
                    continue;
                }
                (Mount::Cover(content), _) if content.is_empty() => {
                    let file = covers.join("empty");
                    if !std::mem::replace(&mut has_an_empty_file, true) {
                        sys::write_private(&file, content)?;
                    }
                    ("--ro-bind", Some(file))
                }
                (Mount::Cover(content) | Mount::Copy(content), _) => {
                    let file = covers.join(nth.to_string());
                    sys::write_private(&file, content)?;
                    ("--bind", Some(file))
                }
                (Mount::Private(folder), _) => {
                    make_usable(folder)?;
                    ("--bind", Some(folder.clone()))
                }
                (Mount::Read(source), _) => ("--ro-bind", Some(source.clone())),
                (Mount::Write(source), _) => ("--bind", Some(source.clone())),
                (Mount::Link(target), _) => ("--symlink", Some(target.clone())),
                (Mount::Empty, _) => ("--tmpfs", None),
            };
            arguments.extend(
                [option.into()].into_iter().chain(source.map(PathBuf::into_os_string)).chain([at.into()]),
            );
        }
        arguments.extend(self.sealed.into_iter().flat_map(|place| ["--remount-ro".into(), place.into()]));
        Ok(arguments)
    }

    /// The same with no mounts. What a private folder is to hold is linked into it, and all else stays where it is. Returns what
    /// may be done below each real path.
    pub fn realize_in_place(mut self, covers: &Path) -> io::Result<BTreeMap<PathBuf, Access>> {
        self.pin_folders();
        let (mut hidden, mut granted) = (BTreeMap::new(), BTreeMap::new());
        for (nth, (at, mount)) in self.all.iter().enumerate() {
            let in_private = self.clear_the_way(at, false)?;
            let (source, access) = match (mount, &in_private) {
                (Mount::Read(source), _) => (Some(source.clone()), Access::Read),
                (Mount::Write(source), _) => (Some(source.clone()), Access::Write),
                (Mount::Private(folder), _) => {
                    make_usable(folder)?;
                    (
                        Some(folder.clone()),
                        if self.sealed.contains(at) { Access::Read } else { Access::Write },
                    )
                }
                (Mount::Copy(content), Some(file)) => {
                    sys::write_private(file, content)?;
                    (None, Access::None)
                }
                (Mount::Cover(content), Some(_)) => {
                    let file = covers.join(nth.to_string());
                    sys::write_private(&file, content)?;
                    (Some(file), Access::Write)
                }
                (Mount::Link(_), _) => continue,
                (Mount::Empty | Mount::Cover(_) | Mount::Copy(_), _) => (None, Access::None),
            };
            if !matches!(mount, Mount::Read(_) | Mount::Write(_)) {
                hidden.extend(at.canonicalize().map(|real| (real, Access::None)));
            }
            let Some(source) = source.map(|source| source.canonicalize()).transpose()? else { continue };
            if let Some(link) = in_private {
                let _ = fs::remove_file(&link);
                sys::create_parent(&link).and_then(|()| std::os::unix::fs::symlink(&source, &link))?;
            }
            granted
                .entry(source)
                .and_modify(|earlier: &mut Access| *earlier = access.min(*earlier))
                .or_insert(access);
        }
        hidden.append(&mut granted);
        Ok(hidden)
    }

    /// The private folder that stands for `path`, if one does.
    pub fn private_for(&self, path: &Path) -> Option<&PathBuf> {
        if let Mount::Private(folder) = self.all.get(path)? { Some(folder) } else { None }
    }

    /// Bubblewrap would follow a link that a run has left on the way to a mount. In a private folder that is removed, and the
    /// real place of `at` is returned. Anywhere else it is an error.
    fn clear_the_way(&self, at: &Path, is_a_folder: bool) -> io::Result<Option<PathBuf>> {
        let (within, source, is_private) = match at.parent().and_then(|parent| self.around(parent)) {
            Some((within, Mount::Private(source))) => (within, source, true),
            Some((within, Mount::Write(source))) => (within, source, false),
            Some(_) | None => return Ok(None),
        };
        let end = source.join(at.strip_prefix(within).unwrap_or(at));
        let steps: Vec<&Path> = end.ancestors().take_while(|step| step != source).collect();
        for step in steps.into_iter().rev() {
            let Ok(found) = step.symlink_metadata() else { break };
            match (step != end || is_a_folder, is_private) {
                (_, false) if found.is_symlink() => {
                    return Err(io::Error::other(format!("{} is a symbolic link", step.display())));
                }
                (_, false) => {}
                (true, true) if found.is_dir() => make_usable(step)?,
                (false, true) if found.is_file() => {}
                (_, true) if found.is_dir() => crate::SandboxFolders::remove(step),
                (_, true) => fs::remove_file(step)?,
            }
        }
        Ok(is_private.then_some(end))
    }
}

/// Makes a private folder, or gives it back the mode that a run has taken from it.
fn make_usable(folder: &Path) -> io::Result<()> {
    match folder.metadata().map(|found| found.permissions().mode() & 0o700) {
        Ok(0o700) => Ok(()),
        Ok(_) => fs::set_permissions(folder, fs::Permissions::from_mode(0o700)),
        Err(_) => sys::create_private_dir(folder),
    }
}
