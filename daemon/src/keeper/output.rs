//! A worker's stdout and stderr: masked, logged in the order read, and their ends kept for the board.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};

use board::{Exit, Status, Time};
use logs::{MaskedStream, RunWriter, Secrets, Tail};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::wire::Launch;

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

pub(super) struct Output {
    /// Stdout, then stderr.
    streams: [Stream; 2],
    both: Tail,
    secrets: Secrets,
    log: RunWriter,
    /// Empty until there is output, so that a silent worker's keeper stays small.
    buffer: Vec<u8>,
}

impl Output {
    pub fn new(launch: &Launch) -> io::Result<Self> {
        let stream = |most| {
            io::pipe().map(|(reader, writer)| Stream {
                reader,
                writer,
                mask: MaskedStream::default(),
                tail: Tail::new(most),
            })
        };
        let (secrets, mut log) =
            (Secrets::new(launch.secrets.clone()), RunWriter::new(launch.log.clone(), launch.log_limit));
        launch.heading.iter().for_each(|heading| log.write(secrets.mask(heading).as_bytes(), Time::now().0));
        Ok(Self {
            streams: [stream(SUMMARY_BYTES)?, stream(COMPLAINT_BYTES)?],
            both: Tail::new(OUTPUT_BYTES),
            secrets,
            log,
            buffer: Vec::new(),
        })
    }

    pub fn writers(&self) -> [BorrowedFd<'_>; 2] {
        self.streams.each_ref().map(|stream| stream.writer.as_fd())
    }

    pub fn poll_fds(&self) -> [PollFd<'_>; 2] {
        self.streams.each_ref().map(|stream| PollFd::new(stream.reader.as_fd(), PollFlags::POLLIN))
    }

    /// Reads once from each stream that `poll` found ready.
    pub fn read(&mut self, ready: [bool; 2]) {
        for index in (0..2).filter(|&index| ready[index]) {
            self.buffer.resize(CHUNK, 0);
            let length = self.streams[index].reader.read(&mut self.buffer).unwrap_or(0);
            self.keep(index, length, false);
        }
    }

    fn keep(&mut self, index: usize, length: usize, last: bool) {
        let Stream { mask, tail, .. } = &mut self.streams[index];
        mask.push(&self.secrets, &self.buffer[..length], last, |safe| {
            self.log.write(safe, Time::now().0);
            self.both.push(safe);
            tail.push(safe);
        });
    }

    /// Drains the pipes first, so that whoever hears of the exit finds the log complete.
    pub fn finish(mut self, status: Status, timed_out: bool) -> Exit {
        for _ in 0..LAST_CHUNKS {
            let mut fds = self.poll_fds();
            if poll(&mut fds, PollTimeout::ZERO) == Ok(0) {
                break;
            }
            let ready = fds.map(|fd| fd.any() == Some(true));
            self.read(ready);
        }
        (0..2).for_each(|index| self.keep(index, 0, true));
        self.log.finish();
        let [stdout, stderr] = self.streams.map(|stream| stream.tail.text());
        let complaint = stderr.rsplit(['\n', '\r']).next().unwrap_or_default().trim().to_owned();
        Exit { timed_out, stdout, complaint, output: self.both.text(), ..Exit::bare(status, Time::now()) }
    }
}
