//! A keeper's record: the file that says what it started and how that ended, when nobody else can.
//!
//! It is lines of JSON, appended in a fixed order: who the keeper is; then for each launch a marker
//! before the spawn, the worker's identity after it, and the exit once the whole tree is gone. Only
//! the last launch matters, since a keeper gets no new work until the board has its last outcome.
//! The keeper holds a lock on the file for as long as it lives.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use board::{Exit, LaunchId, Span, Status, Time};
use serde::{Deserialize, Serialize};
use sys::Process;

const VERSION: u32 = 1;
/// Past this size the file is emptied before the next launch.
const START_AFRESH: usize = 16 * 1024;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Keeper(Header),
    Launching(Marker),
    Spawned {
        worker: Process,
        workspace: String,
    },
    /// The worker has exited, and none of the processes that it left behind is being cut short.
    Exited(Status),
    /// Its tree is gone, and only what git has to say is missing.
    Inspecting(Box<Exit>),
    Ended(Box<Exit>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    version: u32,
    boot: String,
    process: Option<Process>,
    /// The record's own inode. In a copy of the home, the processes that it names are not ours.
    inode: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Marker {
    pub id: LaunchId,
    pub mark: String,
    pub kill_grace: Span,
}

/// The writing end.
pub struct RecordWriter {
    file: File,
    header: Header,
    size: usize,
    /// The last write failed, and may have left half a line.
    torn: bool,
}

impl RecordWriter {
    pub fn new(file: File) -> io::Result<Self> {
        let header = Header {
            version: VERSION,
            boot: sys::boot_id(),
            process: Process::with_pid(std::process::id()),
            inode: file.metadata()?.ino(),
        };
        let mut writer = Self { file, header, size: 0, torn: false };
        // If there is no room now, `begin` tries again.
        let _ = writer.append(&Entry::Keeper(writer.header.clone()));
        Ok(writer)
    }

    /// Marks a launch. Unless this succeeds, the worker must not be started.
    pub fn begin(&mut self, marker: Marker) -> io::Result<()> {
        if self.size > START_AFRESH || self.torn {
            self.file.set_len(0)?;
            (self.size, self.torn) = (0, false);
            self.append(&Entry::Keeper(self.header.clone()))?;
        }
        self.append(&Entry::Launching(marker))
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let mut line = if self.torn { vec![b'\n'] } else { Vec::new() };
        serde_json::to_writer(&mut line, entry)?;
        line.push(b'\n');
        self.size += line.len();
        let written = self.file.write_all(&line);
        self.torn = written.is_err();
        written
    }

    /// Makes the record survive a loss of power. While a daemon is there, the board does that.
    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_all()
    }
}

/// What a record says.
#[derive(Debug, Default)]
pub struct Record {
    /// The keeper, if it was started in this boot and this home.
    pub keeper: Option<Process>,
    /// Whether the processes that it names could still exist, and be ours.
    pub current: bool,
    pub launch: Option<Marker>,
    pub worker: Option<(Process, String)>,
    /// As much as is known of an exit that has yet to be recorded whole.
    pub early_exit: Option<Exit>,
    pub exit: Option<Exit>,
    /// Some of it could not be read, so it cannot vouch that a launch never began.
    pub damaged: bool,
}

impl Record {
    pub fn read(path: &Path) -> Self {
        let (Ok(bytes), Ok(file)) = (std::fs::read(path), path.metadata()) else {
            return Self { damaged: true, ..Self::default() };
        };
        let mut record = Self::default();
        // A line that cannot be read may have been a marker, and what follows is then of another launch.
        let mut unmarked = false;
        // A last line with no newline was never finished, so what it announces never happened.
        for line in bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            match serde_json::from_slice(line) {
                Ok(Entry::Keeper(header)) if header.version <= VERSION => {
                    record.current = header.boot == sys::boot_id() && header.inode == file.ino();
                    record.keeper = header.process.filter(|_| record.current);
                }
                Ok(Entry::Keeper(_)) => return Self { damaged: true, ..Self::default() },
                Ok(Entry::Launching(marker)) => {
                    (record.launch, unmarked) = (Some(marker), false);
                    (record.worker, record.early_exit, record.exit) = (None, None, None);
                }
                Ok(_) if unmarked => {}
                Ok(Entry::Spawned { worker, workspace }) => record.worker = Some((worker, workspace)),
                Ok(Entry::Exited(status)) => record.early_exit = Some(Exit::bare(status, Time::now())),
                Ok(Entry::Inspecting(exit)) => record.early_exit = Some(*exit),
                Ok(Entry::Ended(exit)) => record.exit = Some(*exit),
                Err(_) => {
                    record.damaged = true;
                    unmarked |=
                        record.exit.is_some() || String::from_utf8_lossy(line).contains("{\"launching\":");
                }
            }
        }
        record
    }
}

pub fn keeper_is_alive(record: &Path) -> bool {
    File::open(record).is_ok_and(|file| !matches!(sys::lock_owner(&file), Ok(None)))
}

#[cfg(test)]
mod tests {
    use board::RunId;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use tempfile::NamedTempFile;

    use super::*;

    /// What a record says of its last launch: the run, and how it ended.
    type Said = (Option<RunId>, Option<Exit>);

    /// Records one launch for each of `outputs`. Returns the file's length after each entry, and what it then said.
    fn write(file: &NamedTempFile, outputs: &[String]) -> Vec<(u64, Said)> {
        let mut writer = RecordWriter::new(File::options().append(true).open(file).unwrap()).unwrap();
        let length = || file.as_file().metadata().unwrap().len();
        let mut history = vec![(0, (None, None))];
        for (output, run) in outputs.iter().zip((1..).map(RunId)) {
            let id = LaunchId { run, nth: 1, tag: 0 };
            writer.begin(Marker { id, mark: output.clone(), kill_grace: Span::ZERO }).unwrap();
            history.push((length(), (Some(run), None)));
            let exit = Exit { output: output.clone(), ..Exit::bare(Status::Code(7), Time(0)) };
            writer.append(&Entry::Ended(Box::new(exit.clone()))).unwrap();
            history.push((length(), (Some(run), Some(exit))));
        }
        history
    }

    fn said(record: Record) -> Said {
        (record.launch.map(|marker| marker.id.run), record.exit)
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(200))]

        #[test]
        fn record_cut_at_any_byte_says_what_its_whole_entries_said(outputs in vec("(?s).{0,20}", 1..4), lost in 0..600_u64) {
            let file = NamedTempFile::new().unwrap();
            let history = write(&file, &outputs);
            let kept = history.last().unwrap().0.saturating_sub(lost);
            file.as_file().set_len(kept).unwrap();
            let record = Record::read(file.path());
            prop_assert!(!record.damaged);
            prop_assert_eq!(&said(record), &history.iter().rfind(|(length, _)| *length <= kept).unwrap().1);
        }

        #[test]
        fn record_with_a_damaged_line_never_gives_one_launch_the_exit_of_another(
            outputs in vec("[a-z]{0,20}", 2..4),
            place in any::<prop::sample::Index>(),
        ) {
            let file = NamedTempFile::new().unwrap();
            let history = write(&file, &outputs);
            let mut bytes = std::fs::read(&file).unwrap();
            let place = place.index(bytes.len() - 1);
            bytes[place] = 0;
            std::fs::write(&file, bytes).unwrap();
            let record = Record::read(file.path());
            prop_assert!(record.damaged);
            let said = said(record);
            prop_assert!(history.iter().any(|(_, once)| *once == said), "{:?}", said);
        }
    }
}
