//! An agent's log, with its events told in words.

use std::io::{self, Write};

use ops::board::Time;
use ops::keeper::agent::{LineSplitter, StreamLine, Transcript};
use ops::logs::{MaskedStream, Secrets};
use ops::profiles::agent::Agent;

/// Turns a run's output into a transcript, as it arrives.
pub struct Readable {
    agent: Agent,
    /// Each line starts with its time, and so must each line that it becomes.
    timed: bool,
    lines: LineSplitter,
    transcript: Transcript,
    /// Joining fragments can make whole a secret that the log has only in pieces.
    secrets: Secrets,
    mask: MaskedStream,
    /// That of the latest line of the log.
    time: String,
    mid_line: bool,
}

impl Readable {
    pub fn new(agent: Agent, secrets: Secrets, timed: bool) -> Self {
        let (lines, transcript, mask, time) = Default::default();
        Self { agent, timed, lines, transcript, secrets, mask, time, mid_line: false }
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
            time.clone_into(&mut self.time);
            let text: String = match line.event() {
                Some(event) => {
                    let meanings = self.agent.interpret(&event, Time::now(), None);
                    meanings.iter().map(|meaning| self.transcript.event(meaning)).collect()
                }
                None => self.transcript.line(&line.as_text()),
            };
            self.tell(&text, false, &mut told);
        });
        self.lines = lines;
        if last {
            let end = self.transcript.end();
            self.tell(end, true, &mut told);
        }
        told
    }

    fn tell(&mut self, text: &str, last: bool, told: &mut String) {
        self.mask.push(&self.secrets, text.as_bytes(), last, |safe| {
            for piece in String::from_utf8_lossy(safe).split_inclusive('\n') {
                told.extend([if self.mid_line { "" } else { self.time.as_str() }, piece]);
                self.mid_line = !piece.ends_with('\n');
            }
        });
    }

    fn without_time<'a>(&self, line: StreamLine<'a>) -> (&'a str, StreamLine<'a>) {
        let StreamLine::Whole(bytes) = line else { return ("", line) };
        let space = bytes.iter().position(|&byte| byte == b' ').filter(|_| self.timed);
        let (time, rest) = bytes.split_at(space.map_or(0, |space| space + 1));
        (str::from_utf8(time).unwrap_or_default(), StreamLine::Whole(rest))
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
