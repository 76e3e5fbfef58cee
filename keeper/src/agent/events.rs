//! For the keeper: what an agent's events add up to.

use std::time::{Duration, Instant};

use board::{AgentError, AgentReport, Fault, Status, Time, text};
use logs::{MaskedStream, Secrets};
use profiles::agent::{Agent, ParsedEvent, TranscriptEntry, Verdict};
use serde_json::Value;

use super::fragments::{Entry, Fragments, each_text};
use super::transcript::{LONGEST_LINE, MOST_VALUES};
use super::{Invocation, LineSplitter, Spending, StreamLine, Transcript};

/// Each report is a write to the board, however fast the agent talks.
const REPORT_EVERY: Duration = Duration::from_millis(500);
const DETAIL_BYTES: usize = 1024;
const ID_BYTES: usize = 200;
/// Skipped lines past this many are only counted.
const MOST_NOTES: u64 = 10;

#[derive(Default)]
pub struct EventReader {
    agent: Agent,
    /// The agent's `TZ`.
    zone: Option<String>,
    lines: LineSplitter,
    transcript: Transcript,
    /// The line that is under way, as it came.
    line: Vec<u8>,
    fragments: Fragments,
    /// Stdout as the log may have it, once its whole secrets are masked too.
    pub for_log: Vec<u8>,
    /// A secret can also be split between fragments in different fields.
    mask: MaskedStream,
    conversation: Option<String>,
    spending: Spending,
    replied: bool,
    verdict: Option<(Verdict, String)>,
    resets_at: Option<Time>,
    skipped: u64,
    /// Lines for the run's log.
    pub notes: Vec<String>,
    reported: AgentReport,
    quiet_until: Option<Instant>,
}

impl EventReader {
    pub fn new(invocation: &Invocation, env: &[String]) -> Self {
        Self {
            agent: invocation.agent.clone(),
            zone: env.iter().find_map(|variable| variable.strip_prefix("TZ=")).map(str::to_owned),
            spending: Spending::after(invocation.resumed.unwrap_or_default()),
            transcript: Transcript::outline(),
            ..Self::default()
        }
    }

    pub fn has_events(&self) -> bool {
        self.agent.has_events()
    }

    /// Takes the next piece of stdout, which has a newline only at its end, and passes on how it reads. It
    /// comes unmasked, since a short secret could spoil the JSON; its strings are masked once they are decoded.
    pub fn read_line(&mut self, secrets: &Secrets, piece: &[u8], last: bool, pass_on: impl FnMut(&[u8])) {
        let (mut lines, mut rendered) = (std::mem::take(&mut self.lines), String::new());
        self.line.extend_from_slice(piece);
        lines.push(piece, last, |line| match line.event() {
            Some(event) => rendered += &self.read_event(secrets, event),
            None => {
                rendered += &self.flush_to_log(secrets);
                rendered += &self.skip(&line, secrets);
            }
        });
        if last || !lines.may_be_an_event() {
            rendered += &self.flush_to_log(secrets);
        }
        self.lines = lines;
        if last && self.skipped > MOST_NOTES {
            self.notes.push(format!("[drover: in all, {} lines were not read as events]", self.skipped));
        }
        self.mask.push(secrets, rendered.as_bytes(), last, pass_on);
    }

    fn read_event(&mut self, secrets: &Secrets, mut event: Value) -> String {
        // Before a rule clips a string, which could leave half a secret.
        each_text(&mut event, &mut String::new(), &mut |_, text| *text = secrets.mask(text));
        let mut fragment = None;
        for meaning in self.agent.interpret(&event, Time::now(), self.zone.as_deref()) {
            fragment =
                meaning.entries.iter().find_map(TranscriptEntry::fragment).map(str::to_owned).or(fragment);
            self.apply(meaning);
        }
        let entry = Entry { line: std::mem::take(&mut self.line), event };
        let safe = self.fragments.push(secrets, entry, fragment.as_deref());
        self.render(safe)
    }

    /// Lets the log have output that is no event, after the events that came before it.
    fn flush_to_log(&mut self, secrets: &Secrets) -> String {
        let held = self.fragments.release(secrets);
        let rendered = self.render(held);
        self.for_log.append(&mut self.line);
        rendered
    }

    fn render(&mut self, entries: Vec<Entry>) -> String {
        let mut rendered = String::new();
        for Entry { line, event } in entries {
            self.for_log.extend(line);
            let meanings = self.agent.interpret(&event, Time::now(), self.zone.as_deref());
            rendered.extend(meanings.iter().map(|meaning| self.transcript.event(meaning)));
        }
        rendered
    }

    fn skip(&mut self, line: &StreamLine<'_>, secrets: &Secrets) -> String {
        let (why, shown) = match line {
            StreamLine::Whole(bytes) if bytes.trim_ascii().is_empty() => return String::new(),
            StreamLine::Whole(_) if line.has_too_many_values() => {
                (format!("has more than {MOST_VALUES} values"), None)
            }
            StreamLine::Whole(_) => ("is not a JSON object".into(), Some(secrets.mask(&line.as_text()))),
            // Its start is not shown, since the cut may have fallen inside a secret.
            StreamLine::Oversized(_) => (format!("is longer than {}", text::size(LONGEST_LINE as u64)), None),
        };
        self.skipped += 1;
        if self.skipped <= MOST_NOTES {
            self.notes.push(format!("[drover: a line of stdout {why}, and was not read as an event]"));
        }
        self.transcript.line(shown.as_deref().unwrap_or("…"))
    }

    fn apply(&mut self, meaning: ParsedEvent) {
        if let Some(verdict) = meaning.verdict {
            self.verdict = Some((verdict, text::line(meaning.shown().unwrap_or_default(), DETAIL_BYTES)));
        }
        // Where no rule can tell, any event has to pass for a reply.
        self.replied = self.replied
            || meaning.entries.iter().any(TranscriptEntry::is_a_reply)
            || !self.agent.marks_replies();
        self.conversation = meaning.conversation.filter(|id| is_an_id(id)).or(self.conversation.take());
        meaning.spent.into_iter().for_each(|(spent, covers, step)| self.spending.add(spent, covers, step));
        self.resets_at =
            meaning.resets_at.or(self.resets_at).filter(|_| meaning.verdict != Some(Verdict::Fine));
    }

    /// Trouble counts only at the exit, so it is no reason to report.
    fn news(&self) -> AgentReport {
        AgentReport {
            conversation: self.conversation.clone(),
            spent: self.spending.total(),
            trouble: None,
            replied: self.replied,
        }
    }

    /// When `report` will have something.
    pub fn report_at(&self, now: Instant) -> Option<Instant> {
        (self.news() != self.reported).then_some(self.quiet_until.unwrap_or(now))
    }

    pub fn report(&mut self, now: Instant) -> Option<AgentReport> {
        self.report_at(now).filter(|&at| at <= now)?;
        (self.reported, self.quiet_until) = (self.news(), Some(now + REPORT_EVERY));
        Some(self.news())
    }

    /// All that it said, given how it ended and the last line of its stderr. One that says it cannot work
    /// counts as never having started.
    pub fn finish(self, status: &mut Status, complaint: &str, interrupted: bool) -> AgentReport {
        let by_code = if let Status::Code(code) = status { self.agent.verdict_on_exit(*code) } else { None };
        let (by_event, said) = self.verdict.clone().filter(|(verdict, _)| *verdict != Verdict::Fine).unzip();
        let details = [said.unwrap_or_default(), complaint.into()];
        let detail = details.into_iter().find(|said| !said.is_empty()).unwrap_or("it gave no reason".into());
        let trouble = by_code.or(by_event).and_then(|verdict| match verdict {
            // One that is stopped may blame its provider or its machine for what was cut short.
            Verdict::ProviderError | Verdict::NoSuchModel | Verdict::Broken if interrupted => None,
            Verdict::RateLimited => Some(AgentError::RateLimited { detail, resets_at: self.resets_at }),
            Verdict::Unauthenticated => Some(AgentError::Unauthenticated { detail }),
            Verdict::ProviderError | Verdict::NoSuchModel => {
                Some(AgentError::Provider { detail, no_such_model: verdict == Verdict::NoSuchModel })
            }
            Verdict::Failed => Some(AgentError::Failed { detail }),
            Verdict::Broken => {
                *status = Status::Unstartable { fault: Fault::Profile, error: detail };
                None
            }
            Verdict::Fine => None,
        });
        AgentReport { trouble, ..self.news() }
    }
}

/// An id becomes an argument, so it must not pass for an option.
fn is_an_id(id: &str) -> bool {
    id.len() <= ID_BYTES
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
}
