//! Line logs: each line starts with an RFC 3339 time, and a full file moves to `NAME.1`.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::Window;

fn older(path: &Path) -> PathBuf {
    path.with_added_extension("1")
}

/// Appends whole lines to a log, which never takes more than twice `limit`.
///
/// The file is opened for each write, so it may be deleted or rotated by others at any time.
#[derive(Debug, Clone)]
pub struct LineWriter {
    pub path: PathBuf,
    pub limit: u64,
}

impl LineWriter {
    /// Appends `lines`. If that fails, no part of a line is left behind.
    pub fn append(&self, mut lines: &[u8]) -> io::Result<()> {
        while !lines.is_empty() {
            let mut file = crate::open_private(&self.path)?;
            let size = file.metadata()?.len();
            let room = usize::try_from(self.limit.saturating_sub(size)).unwrap_or(usize::MAX);
            let fits = match memchr::memrchr(b'\n', &lines[..lines.len().min(room)]) {
                Some(newline) => newline + 1,
                None if size == 0 || lines.len() <= room => {
                    memchr::memchr(b'\n', lines).map_or(lines.len(), |newline| newline + 1)
                }
                None => {
                    fs::rename(&self.path, older(&self.path))?;
                    continue;
                }
            };
            file.write_all(&lines[..fits]).inspect_err(|_| drop(file.set_len(size)))?;
            lines = &lines[fits..];
        }
        Ok(())
    }
}

/// A place in a line log, which it keeps across rotations.
#[derive(Debug)]
pub struct LineReader {
    path: PathBuf,
    /// What applies to the lines that are there already.
    window: Option<Window>,
    /// The files that have been read, oldest first. While they are open, their inodes cannot be reused.
    files: Vec<(u64, File)>,
}

impl LineReader {
    pub fn new(path: PathBuf, window: Window) -> Self {
        Self { path, window: Some(window), files: Vec::new() }
    }

    /// Gives each line that is new to `take`, with its newline.
    pub fn read(&mut self, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let Some(Window { last_lines, since }) = self.window.take() else { return self.read_on(&mut take) };
        let mut last = VecDeque::new();
        let mut sift = |line: &[u8]| {
            if since.is_some_and(|since| time_of(line).is_none_or(|at| at < since)) {
                return Ok(());
            }
            let Some(most) = last_lines else { return take(line) };
            last.push_back(line.to_vec());
            last.drain(..last.len().saturating_sub(most));
            Ok(())
        };
        self.read_on(&mut sift)?;
        last.iter().try_for_each(|line| take(line))
    }

    fn read_on(&mut self, take: &mut impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        // The new files are opened before the old ones are finished, so that a rotation between the two loses nothing.
        let present = open_both(&self.path)?;
        self.files.iter_mut().try_for_each(|(_, file)| whole_lines(file, take))?;
        let mut held = std::mem::take(&mut self.files);
        for (inode, mut file) in present {
            match held.iter().position(|&(known, _)| known == inode) {
                Some(index) => file = held.remove(index).1,
                None => whole_lines(&mut file, take)?,
            }
            self.files.push((inode, file));
        }
        Ok(())
    }
}

/// Some lines of a log, without their newlines and oldest first.
#[derive(Debug, Default)]
pub struct LinePage {
    pub lines: Vec<String>,
    /// If the log has more before them, the `before` that reads on. It counts bytes, so a rotation shifts it.
    pub earlier: Option<u64>,
}

impl LinePage {
    /// The last `count` whole lines that end by the offset `before` and are `wanted`. It reads from the end, and gives
    /// about `most` bytes at most.
    pub fn read(
        path: &Path,
        before: Option<u64>,
        count: usize,
        most: usize,
        wanted: impl Fn(&str) -> bool,
    ) -> io::Result<Self> {
        const CHUNK: u64 = 16 * 1024;
        let (mut page, mut taken) = (Self::default(), 0);
        let mut files = Vec::new();
        for (_, file) in open_both(path)? {
            let start = files.last().map_or(0, |(start, length, _)| start + length);
            files.push((start, file.metadata()?.len(), file));
        }
        'files: for (start, length, file) in files.into_iter().rev() {
            let (mut at, mut held) =
                (length.min(before.unwrap_or(u64::MAX).saturating_sub(start)), Vec::new());
            while at > 0 {
                let mut chunk = vec![0; at.min(CHUNK.max(held.len() as u64)) as usize];
                at -= chunk.len() as u64;
                file.read_exact_at(&mut chunk, at)?;
                held.splice(..0, chunk);
                while let Some((&last, rest)) = held.split_last() {
                    let begins = memchr::memrchr(b'\n', rest).map(|newline| newline + 1);
                    let Some(begins) = begins.or((at == 0).then_some(0)) else { break };
                    let line = String::from_utf8_lossy(&rest[begins..]);
                    if last == b'\n' && wanted(&line) {
                        if page.lines.len() == count || taken >= most {
                            page.earlier = Some(start + at + held.len() as u64);
                            break 'files;
                        }
                        taken += line.len();
                        page.lines.push(line.into_owned());
                    }
                    held.truncate(begins);
                }
            }
        }
        page.lines.reverse();
        Ok(page)
    }
}

/// A log's older file and its latest, each with its inode, as they were at one instant.
fn open_both(path: &Path) -> io::Result<Vec<(u64, File)>> {
    let open = |path: &Path| -> io::Result<Option<(u64, File)>> {
        crate::open_if_there(path)?.map(|file| Ok((file.metadata()?.ino(), file))).transpose()
    };
    let inode = |opened: &Option<(u64, File)>| opened.as_ref().map(|&(inode, _)| inode);
    loop {
        let (before, latest, after) = (open(&older(path))?, open(path)?, open(&older(path))?);
        if inode(&before) == inode(&after) {
            return Ok(before.into_iter().chain(latest).collect());
        }
    }
}

/// Reads on from the file's position, and leaves it after the last whole line.
fn whole_lines(file: &mut File, take: &mut impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut reader = BufReader::new(&*file);
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        take(&line)?;
        line.clear();
    }
    file.seek_relative(-(line.len() as i64))
}

fn time_of(line: &[u8]) -> Option<i64> {
    let word = line.split(|&byte| byte == b' ').next()?;
    Some(std::str::from_utf8(word).ok()?.parse::<jiff::Timestamp>().ok()?.as_millisecond())
}
