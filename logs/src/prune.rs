//! Keeping the runs' logs within their total size and their age.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// No log counts as less than this, which bounds their number where a small file takes no block of its own.
const SMALLEST: u64 = 4096;

/// The sizes of the runs' logs. The folder is listed once, and after that only live logs are measured.
#[derive(Debug)]
pub struct Pruner {
    folder: PathBuf,
    live: BTreeSet<u64>,
    /// The size of each finished log, by the time of its last write and its run.
    finished: BTreeMap<(SystemTime, u64), u64>,
    finished_size: u64,
}

impl Pruner {
    /// Takes stock of `folder`. The logs of the `live` runs are never removed.
    pub fn open(folder: PathBuf, live: BTreeSet<u64>) -> Self {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let runs = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let finished: Vec<u64> = runs.filter(|run| !live.contains(run)).collect();
        let mut pruner = Self { folder, live, finished: BTreeMap::new(), finished_size: 0 };
        finished.into_iter().for_each(|run| pruner.finish(run));
        pruner
    }

    /// `run` is about to write, perhaps not for the first time.
    pub fn begin(&mut self, run: u64) {
        if let Some((written, _)) = self.measure(run) {
            self.finished_size -= self.finished.remove(&(written, run)).unwrap_or(0);
        }
        self.live.insert(run);
    }

    /// `run` will write no more.
    pub fn finish(&mut self, run: u64) {
        self.live.remove(&run);
        if let Some((written, size)) = self.measure(run) {
            self.finished_size += size;
            self.finished_size -= self.finished.insert((written, run), size).unwrap_or(0);
        }
    }

    /// Removes the log of a run that the board has forgotten.
    pub fn remove(&mut self, run: u64) {
        self.begin(run);
        self.live.remove(&run);
        let _ = fs::remove_dir_all(self.folder.join(run.to_string()));
    }

    pub fn has_live(&self) -> bool {
        !self.live.is_empty()
    }

    /// Removes finished logs, oldest first, until all fit in `total` and none is older than `keep`.
    pub fn prune(&mut self, total: u64, keep: Duration) -> io::Result<()> {
        let live: u64 = self.live.iter().filter_map(|&run| self.measure(run)).map(|(_, size)| size).sum();
        while let Some(oldest) = self.finished.first_entry() {
            let (written, run) = *oldest.key();
            if self.finished_size + live <= total && !written.elapsed().is_ok_and(|age| age > keep) {
                break;
            }
            self.finished_size -= oldest.remove();
            match fs::remove_dir_all(self.folder.join(run.to_string())) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                Ok(()) | Err(_) => {}
            }
        }
        Ok(())
    }

    /// When a log was last written, and the room that it takes on the disk, its folder included.
    fn measure(&self, run: u64) -> Option<(SystemTime, u64)> {
        let log = self.folder.join(run.to_string());
        let files: Vec<_> = log.read_dir().ok()?.flatten().filter_map(|file| file.metadata().ok()).collect();
        let written =
            files.iter().filter_map(|file| file.modified().ok()).max().unwrap_or(SystemTime::UNIX_EPOCH);
        // Some file systems count a file's blocks only once they have written it out.
        let room = |file: &fs::Metadata| (file.blocks() * 512).max(file.len());
        let size = files.iter().map(room).sum::<u64>() + log.metadata().ok()?.blocks() * 512;
        Some((written, size.max(SMALLEST)))
    }
}
