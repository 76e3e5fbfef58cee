//! A worker's stdout and stderr: masked, logged in the order read, and their ends kept for the board.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use board::{Exit, Status, Time};
use logs::{MaskedStream, RunWriter, Secrets, Tail};

use crate::agent::events::EventReader;
use crate::protocol::Launch;

const SUMMARY_BYTES: usize = 4096;
const COMPLAINT_BYTES: usize = 1024;
const OUTPUT_BYTES: usize = 2048;
const CHUNK: usize = 32 * 1024;
/// More than a pipe can hold, so only a writer from outside the tree is ever cut off.
const LAST_CHUNKS: usize = 64;

struct Stream {
    reader: PipeReader,
    /// The keeper holds this end too, so that the pipe's closing is no event: only the exit is.
    writer: PipeWriter,
    mask: MaskedStream,
    tail: Tail,
}

pub struct Output {
    /// Stdout, then stderr.
    streams: [Stream; 2],
    both: Tail,
    pub secrets: Secrets,
    log: RunWriter,
    /// The log ends in half a line.
    mid_line: bool,
    is_a_check: bool,
    pub agent: Option<Box<EventReader>>,
    /// Empty until there is output, so that a silent worker's keeper stays small.
    buffer: Vec<u8>,
}

impl Output {
    pub fn new(launch: &Launch) -> io::Result<Self> {
        let stream = |most| {
            let (reader, writer) = io::pipe()?;
            io::Result::Ok(Stream { reader, writer, mask: MaskedStream::default(), tail: Tail::new(most) })
        };
        // A model prints its environment readily, and other runs read what it printed.
        let token = launch.agent.as_ref().map(|_| launch.token.reveal().to_owned());
        let secrets = Secrets::new(launch.secrets.iter().cloned().chain(token).collect());
        let mut log = RunWriter::new(launch.log.clone(), launch.log_limit);
        launch.heading.iter().for_each(|heading| {
            log.write(secrets.mask(heading).as_bytes(), logs::Stream::Stderr, Time::now().0)
        });
        Ok(Self {
            streams: [stream(SUMMARY_BYTES)?, stream(COMPLAINT_BYTES)?],
            both: Tail::new(OUTPUT_BYTES),
            secrets,
            log,
            mid_line: false,
            is_a_check: launch.is_a_check,
            agent: launch.agent.as_ref().map(|agent| Box::new(EventReader::new(agent, &launch.env))),
            buffer: Vec::new(),
        })
    }

    pub fn writers(&self) -> [BorrowedFd<'_>; 2] {
        self.streams.each_ref().map(|stream| stream.writer.as_fd())
    }

    pub fn inodes(&self) -> Vec<u64> {
        self.streams.iter().filter_map(|stream| sys::pipe_inode(&stream.reader)).collect()
    }

    pub fn readers(&self) -> [BorrowedFd<'_>; 2] {
        self.streams.each_ref().map(|stream| stream.reader.as_fd())
    }

    /// Reads once from each stream that `poll` found ready.
    pub fn read(&mut self, ready: &[bool]) {
        for index in (0..2).filter(|&index| ready[index]) {
            self.buffer.resize(CHUNK, 0);
            let length = self.streams[index].reader.read(&mut self.buffer).unwrap_or(0);
            self.keep(index, length, false);
        }
    }

    fn keep(&mut self, index: usize, length: usize, last: bool) {
        let Stream { mask, tail, .. } = &mut self.streams[index];
        let piece = &self.buffer[..length];
        // What a check prints is not the output of the work.
        let stream = if index == 0 && !self.is_a_check { logs::Stream::Stdout } else { logs::Stream::Stderr };
        let mut remember = |safe: &[u8]| {
            self.both.push(safe);
            tail.push(safe);
        };
        // The log has an agent's events as they came, and the board has them in words.
        let events = self.agent.as_mut().filter(|agent| index == 0 && agent.has_events());
        let Some(events) = events else {
            return mask.push(&self.secrets, piece, last, |safe| {
                self.log.write(safe, stream, Time::now().0);
                self.mid_line = safe.last().map_or(self.mid_line, |&byte| byte != b'\n');
                remember(safe);
            });
        };
        // A line at a time, so that a note follows the line that it is about.
        for line in piece.split_inclusive(|&byte| byte == b'\n').chain(last.then_some(&[][..])) {
            let last = last && line.is_empty();
            events.read_line(&self.secrets, line, last, &mut remember);
            mask.push(&self.secrets, &std::mem::take(&mut events.for_log), last, |safe| {
                self.log.write(safe, stream, Time::now().0);
                self.mid_line = safe.last().map_or(self.mid_line, |&byte| byte != b'\n');
            });
            for note in events.notes.drain(..) {
                let fresh_line = if std::mem::take(&mut self.mid_line) { "\n" } else { "" };
                self.log.write(
                    format!("{fresh_line}{note}\n").as_bytes(),
                    logs::Stream::Stderr,
                    Time::now().0,
                );
            }
        }
    }

    /// Drains the pipes first, so that whoever hears of the exit finds the log complete.
    pub fn finish(mut self, mut status: Status, timed_out: bool, interrupted: bool) -> Exit {
        for _ in 0..LAST_CHUNKS {
            let ready = sys::wait_readable(self.readers(), Some(Duration::ZERO));
            if !ready.contains(&true) {
                break;
            }
            self.read(&ready);
        }
        (0..2).for_each(|index| self.keep(index, 0, true));
        self.log.finish();
        let [stdout, stderr] = self.streams.map(|stream| self.secrets.mask(&stream.tail.text()));
        let complaint = stderr.rsplit('\n').next().unwrap_or_default().trim().to_owned();
        let agent = self.agent.map(|agent| Box::new(agent.finish(&mut status, &complaint, interrupted)));
        let output = self.secrets.mask(&self.both.text());
        Exit { agent, timed_out, stdout, complaint, output, ..Exit::bare(status, Time::now()) }
    }
}
