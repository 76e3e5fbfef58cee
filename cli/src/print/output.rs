//! Printing: results to stdout, everything else to stderr, and users' text never raw.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::ExitCode;

use comfy_table::{Attribute, Cell, Color, ContentArrangement, Row, Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use ops::board::{Error, Result, TaskState, text};
use ops::client::Receipt;
use serde::Serialize;

pub struct Output {
    pub json: bool,
    pub terminal: bool,
    /// For a command that ends as another program did.
    pub exit_code: u8,
    /// Of the write that the command was for, once that is committed. From then on it does not fail.
    pub receipt: Option<Receipt>,
    /// Some of the result has been given to stdout.
    printed: bool,
    stdout: BufWriter<io::Stdout>,
    /// With `--json` an error must be alone on stderr, so notes wait for the outcome.
    notes: Vec<String>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        let (terminal, stdout) = (io::stdout().is_terminal(), BufWriter::new(io::stdout()));
        Self { json, terminal, exit_code: 0, receipt: None, printed: false, stdout, notes: Vec::new() }
    }

    /// Stdout itself, for bytes that must arrive unchanged.
    pub fn raw(&mut self) -> &mut impl Write {
        &mut self.stdout
    }

    pub fn line(&mut self, line: impl Display) -> Result<()> {
        self.printed = true;
        writeln!(self.stdout, "{}", text::printable(&line.to_string())).map_err(write_failed)
    }

    /// One JSON value on one line.
    pub fn value(&mut self, value: &impl Serialize) -> Result<()> {
        self.printed = true;
        write_json(&mut self.stdout, value).map_err(write_failed)
    }

    /// `value` for a program, or `line` for a person.
    pub fn either(&mut self, value: &impl Serialize, line: impl Display) -> Result<()> {
        if self.json { self.value(value) } else { self.line(line) }
    }

    /// Aligned columns. On a terminal they are cut to its width.
    pub fn table(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Result<()> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_truncation_indicator("…");
        if std::env::var_os("NO_COLOR").is_some_and(|set| !set.is_empty()) {
            let width = table.width();
            table.force_no_tty();
            width.into_iter().for_each(|width| _ = table.set_width(width));
        }
        if table.width().is_some_and(|width| width >= 40) {
            table.set_content_arrangement(ContentArrangement::Dynamic);
        }
        table.set_header(headings.iter().map(|heading| Cell::new(heading).add_attribute(Attribute::Bold)));
        for cells in rows {
            let mut row = Row::from(cells);
            row.max_height(1);
            table.add_row(row);
        }
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        table.lines().try_for_each(|line| writeln!(self.stdout, "{}", line.trim_end())).map_err(write_failed)
    }

    /// `items` for a program. A person gets a table of them, or else the note `none`.
    pub fn list<T: Serialize>(
        &mut self,
        items: &[T],
        none: impl Display,
        headings: &[&str],
        row: impl Fn(&T) -> Vec<Cell>,
    ) -> Result<()> {
        match items {
            _ if self.json => self.value(&items)?,
            [] => self.note(none),
            _ => self.table(headings, items.iter().map(row))?,
        }
        Ok(())
    }

    /// A progress bar on stderr, which `--json` hides.
    pub fn progress(&self, template: &str) -> ProgressBar {
        let bar = if self.json { ProgressBar::hidden() } else { ProgressBar::no_length() };
        bar.with_style(ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar()))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.stdout.flush().map_err(write_failed)
    }

    /// Something that is not the result.
    pub fn note(&mut self, note: impl Display) {
        let note = format!("note: {}", text::printable(&note.to_string()));
        if self.json {
            self.notes.push(note);
        } else {
            let _ = self.stdout.flush();
            let _ = writeln!(io::stderr(), "{note}");
        }
    }

    /// Reports how the command ended.
    pub fn finish(mut self, outcome: Result<()>) -> ExitCode {
        let flushed = self.stdout.flush().or_else(|error| {
            if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(write_failed(error)) }
        });
        let outcome = outcome.and(flushed).or_else(|error| {
            let (receipt, note) = Receipt::in_place_of(error, self.receipt.take())?;
            self.note(note);
            // The note has the ids too, in case it was stdout that failed.
            let _ = match (self.printed, self.json) {
                (true, _) => Ok(()),
                (false, true) => self.value(&receipt.json),
                (false, false) => receipt.lines.iter().try_for_each(|line| self.line(line)),
            };
            Ok::<_, Error>(())
        });
        let Err(error) = outcome else {
            self.notes.iter().for_each(|note| _ = writeln!(io::stderr(), "{note}"));
            return ExitCode::from(self.exit_code);
        };
        let error = Error { message: text::printable(&error.message).into(), ..error };
        let _ = if self.json {
            // Stderr has no buffer, and the line must not be mixed with another process's.
            write_json(&mut io::LineWriter::new(io::stderr()), &serde_json::json!({ "error": error }))
        } else {
            writeln!(io::stderr(), "error: {error}")
        };
        ExitCode::from(error.code.class() as u8)
    }
}

/// One JSON value on one line, which is safe to show on a terminal.
pub fn write_json(to: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *to, TerminalSafe))?;
    writeln!(to)
}

/// A reader that has seen enough is no failure, and there is nobody left to tell.
pub fn write_failed(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::BrokenPipe {
        std::process::exit(0);
    }
    Error::io("copy to stdout", error)
}

/// A cell of one line, whatever the text holds.
pub fn cell(content: impl Display) -> Cell {
    Cell::new(text::line(&content.to_string(), 200))
}

/// A cell with a dash for nothing.
pub fn maybe(content: Option<impl Display>) -> Cell {
    content.map_or_else(|| cell("-"), cell)
}

pub fn state_cell(state: TaskState) -> Cell {
    cell(state).fg(match state {
        TaskState::Waiting | TaskState::Cancelled => Color::DarkGrey,
        TaskState::Ready => Color::Reset,
        TaskState::Running | TaskState::Landing => Color::Cyan,
        TaskState::Blocked => Color::Red,
        TaskState::Review => Color::Yellow,
        TaskState::Done => Color::Green,
    })
}

/// `text` with each line after the first set in by `by` spaces.
pub fn indent(text: &str, by: usize) -> String {
    text.trim_end().replace('\n', &format!("\n{:by$}", ""))
}

/// JSON leaves the controls above ASCII unescaped, and a terminal would act on them.
struct TerminalSafe;

impl serde_json::ser::Formatter for TerminalSafe {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        for piece in fragment.split_inclusive(text::is_terminal_control) {
            match piece.char_indices().next_back().filter(|(_, last)| text::is_terminal_control(*last)) {
                Some((at, last)) => write!(writer, "{}\\u{:04x}", &piece[..at], u32::from(last))?,
                None => writer.write_all(piece.as_bytes())?,
            }
        }
        Ok(())
    }
}
