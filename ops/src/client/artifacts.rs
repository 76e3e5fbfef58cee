//! Copying a result's files into the home, where they outlast the workspace.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use board::{Artifact, Board, Code, Error, Result, RunId, limits, text};
use logs::{MaskedStream, Secrets};

use crate::brokered::{confined_caller, open_file};

/// Copies that are removed again unless the board takes the result that names them.
#[derive(Default)]
pub struct Copies {
    pub artifacts: Vec<Artifact>,
    made: Vec<PathBuf>,
}

impl Copies {
    /// Copies `paths` below `folder`, durably, with secrets masked. Each copy's folder is named for
    /// its content, so a repeated `submit` finds its own copies, and a different one cannot touch them.
    pub fn make(folder: &Path, paths: &[PathBuf], within: Option<&Path>, secrets: &Secrets) -> Result<Self> {
        limits::ARTIFACTS.check(paths.len())?;
        let mut copies = Self::default();
        for path in paths {
            let mut content = Vec::new();
            MaskedStream::default().push(
                secrets,
                &read(path, within).map_err(|error| error.within(path.display()))?,
                true,
                |safe| content.extend(safe),
            );
            let name = secrets.mask(&path.file_name().unwrap_or_default().to_string_lossy());
            let copy = folder.join(Artifact::mark_of(&text::digest(&content))).join(&name);
            if !copy.exists() {
                copies.made.push(copy.clone());
                home::store_artifact(&copy, &content)
                    .map_err(|error| Error::io(format_args!("keep a copy of {}", path.display()), error))?;
            }
            copies.artifacts.push(Artifact {
                name,
                path: copy.to_string_lossy().into_owned(),
                size: content.len() as u64,
            });
        }
        Ok(copies)
    }

    /// Puts the copies on the board too, if that is shared.
    pub fn upload(&self, board: &mut Board, run: RunId) -> Result<()> {
        let shared = board.here().is_some();
        for Artifact { path, .. } in self.artifacts.iter().filter(|_| shared) {
            board.upload(
                run,
                &fs::read(path).map_err(|error| Error::io(format_args!("read {path}"), error))?,
            )?;
        }
        Ok(())
    }

    /// The board has these, so their copies stay.
    pub fn keep(mut self, stored: &[Artifact]) {
        self.made.retain(|copy| !stored.iter().any(|artifact| Path::new(&artifact.path) == copy));
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        for copy in &self.made {
            let _ = fs::remove_file(copy);
            // These go only if they are empty.
            copy.ancestors().skip(1).take(2).for_each(|folder| drop(fs::remove_dir(folder)));
        }
    }
}

fn read(path: &Path, within: Option<&Path>) -> Result<Vec<u8>> {
    if confined_caller().is_some() {
        // The caller opens it, in its sandbox.
        let path = within.map_or(path.to_owned(), |folder| folder.join(path));
        return read_whole(open_file(&path).map_err(unreadable)?);
    }
    let within = within.map(Path::canonicalize).transpose().map_err(unreadable)?;
    let path = &within.as_ref().map_or(path.to_owned(), |folder| folder.join(path));
    let confine = |path: &Path| match &within {
        Some(folder) if !path.canonicalize().map_err(unreadable)?.starts_with(folder) => Code::NotAllowed
            .fail(format!(
                "an artifact must be inside the workspace, {}; copy it there first",
                folder.display()
            )),
        Some(_) | None => Ok(()),
    };
    confine(path)?;
    require_plain(&path.metadata().map_err(unreadable)?)?;
    let file = File::open(path).map_err(unreadable)?;
    // A link may have been changed since the first look, so what was opened is checked too.
    confine(&sys::path_of_open(&file))?;
    read_whole(file)
}

fn unreadable(error: std::io::Error) -> Error {
    Code::InvalidInput.error(format!("cannot read this artifact: {error}"))
}

fn require_plain(found: &fs::Metadata) -> Result<()> {
    if !found.is_file() {
        return Code::InvalidInput.fail("an artifact must be a plain file; pack a folder with tar first");
    }
    limits::ARTIFACT.check(found.len().try_into().unwrap_or(usize::MAX))
}

fn read_whole(file: File) -> Result<Vec<u8>> {
    require_plain(&file.metadata().map_err(unreadable)?)?;
    let mut content = Vec::new();
    file.take(limits::ARTIFACT.most as u64 + 1).read_to_end(&mut content).map_err(unreadable)?;
    limits::ARTIFACT.check(content.len()).map(|()| content)
}
