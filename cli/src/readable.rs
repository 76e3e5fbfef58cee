//! An agent's log, with its events told in words.

use std::io::{self, Write};

use board::Time;
use daemon::agent::{Line, Lines, Transcript};
use profiles::agent::Agent;

/// Turns a run's output into a transcript, as it arrives.
pub struct Readable {
    agent: Agent,
    /// Each line starts with its time, and so must each line that it becomes.
    timed: bool,
    lines: Lines,
    transcript: Transcript,
    mid_line: bool,
}

impl Readable {
    pub fn new(agent: Agent, timed: bool) -> Self {
        Self { agent, timed, lines: Lines::default(), transcript: Transcript::default(), mid_line: false }
    }

    /// A writer that takes the log, and writes the transcript to `out`.
    pub fn to<'a>(&'a mut self, out: &'a mut dyn Write) -> impl Write {
        Writer(self, out)
    }

    /// Takes the next piece of the log, and returns how it reads.
    pub fn push(&mut self, piece: &[u8], last: bool) -> String {
        let (mut lines, mut told) = (std::mem::take(&mut self.lines), String::new());
        lines.push(piece, last, |line| {
            let (time, line) = self.without_time(line);
            let text = match line.event() {
                Some(event) => {
                    let meanings = self.agent.interpret(&event, Time::now(), None);
                    meanings.iter().map(|meaning| self.transcript.event(meaning)).collect()
                }
                None => self.transcript.line(&line.as_text()),
            };
            for piece in text.split_inclusive('\n') {
                told.extend([if self.mid_line { "" } else { time }, piece]);
                self.mid_line = !piece.ends_with('\n');
            }
        });
        self.lines = lines;
        if last { told + self.transcript.end() } else { told }
    }

    fn without_time<'a>(&self, line: Line<'a>) -> (&'a str, Line<'a>) {
        let Line::Whole(bytes) = line else { return ("", line) };
        let space = bytes.iter().position(|&byte| byte == b' ').filter(|_| self.timed);
        let (time, rest) = bytes.split_at(space.map_or(0, |space| space + 1));
        (str::from_utf8(time).unwrap_or_default(), Line::Whole(rest))
    }
}

struct Writer<'a>(&'a mut Readable, &'a mut dyn Write);

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.write_all(self.0.push(bytes, false).as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}
