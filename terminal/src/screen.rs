//! Lines and a cursor, which output writes to and moves.

use std::collections::VecDeque;

use unicode_width::UnicodeWidthChar;

use crate::Style;

/// How far the cursor can go up, and how far into blank space to the right. These keep a few bytes from standing for
/// much text or much work.
const HEIGHT: usize = 100;
const WIDTH: usize = 200;
/// It ends any unfinished sequence.
const CANCEL: &[u8] = b"\x18";

#[derive(Default)]
pub struct Screen {
    /// It has no room for titles and links, which are not shown.
    parser: vte::Parser<0>,
    page: Page,
}

/// A stretch of text in one style.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    pub text: String,
    pub style: Style,
}

type Cell = (char, Style);

/// It fills the second cell of a wide character.
const FILLER: char = '\0';

#[derive(Default)]
struct Page {
    lines: VecDeque<Vec<Cell>>,
    row: usize,
    column: usize,
    style: Style,
    /// The row and the column that the cursor can be sent back to.
    saved: (usize, usize),
}

impl Screen {
    pub fn of(output: &str) -> Self {
        let mut screen = Self::default();
        screen.write(output);
        screen
    }

    /// A sequence may go on in the next piece, but not on the next line: one that is never closed would hide the rest.
    pub fn write(&mut self, piece: &str) {
        for (nth, line) in piece.split('\n').enumerate() {
            if nth > 0 {
                self.parser.advance(&mut self.page, CANCEL);
                self.page.new_line();
            }
            self.parser.advance(&mut self.page, line.as_bytes());
        }
    }

    /// Forgets all but the last `most` characters. Returns whether there were others.
    pub fn keep_last(&mut self, most: usize) -> bool {
        let Page { lines, row, column, saved, .. } = &mut self.page;
        let held = lines.iter().map(|line| line.len() + 1).sum::<usize>().saturating_sub(1);
        let mut excess = held.saturating_sub(most);
        while let Some(line) = lines.pop_front_if(|line| line.len() < excess) {
            (excess, *row, saved.0) =
                (excess - line.len() - 1, row.saturating_sub(1), saved.0.saturating_sub(1));
        }
        if let Some(first) = lines.front_mut().filter(|_| excess > 0) {
            *first = first.split_off(excess);
            *column = column.saturating_sub(if *row == 0 { excess } else { 0 });
        }
        held > most
    }

    pub fn text(&self) -> String {
        self.cells().map(|(c, _)| c).collect()
    }

    pub fn spans(&self) -> Vec<Span> {
        let mut spans: Vec<Span> = Vec::new();
        for (c, style) in self.cells() {
            match spans.last_mut().filter(|last| last.style == style || c == '\n') {
                Some(last) => last.text.push(c),
                None => spans.push(Span { text: c.into(), style }),
            }
        }
        spans
    }

    fn cells(&self) -> impl Iterator<Item = Cell> {
        let with_break = |(nth, line)| (nth > 0).then_some(('\n', Style::default())).into_iter().chain(line);
        self.page
            .lines
            .iter()
            .map(|line| line.iter().copied().filter(|(c, _)| *c != FILLER))
            .enumerate()
            .flat_map(with_break)
    }
}

impl Page {
    fn line(&mut self) -> &mut Vec<Cell> {
        if self.lines.len() <= self.row {
            self.lines.resize_with(self.row + 1, Vec::new);
        }
        &mut self.lines[self.row]
    }

    fn put(&mut self, c: char) {
        let (column, cell) = (self.column, (c, self.style));
        let line = self.line();
        if line.len() <= column {
            line.resize(column + 1, (' ', Style::default()));
        }
        line[column] = cell;
        self.column += 1;
    }

    fn new_line(&mut self) {
        (self.row, self.column) = (self.row + 1, 0);
        self.line();
    }

    fn go_to(&mut self, row: usize, column: usize) {
        let last = self.lines.len().saturating_sub(1);
        self.row = row.clamp(last.saturating_sub(HEIGHT), last);
        self.column = column.min(self.line().len().max(WIDTH));
    }
}

impl vte::Perform for Page {
    fn print(&mut self, c: char) {
        match c.width() {
            None => {}
            Some(2) => [c, FILLER].into_iter().for_each(|c| self.put(c)),
            Some(_) => self.put(c),
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _: bool, action: u8) {
        match (intermediates, action) {
            ([], b'7') => self.saved = (self.row, self.column),
            ([], b'8') => self.go_to(self.saved.0, self.saved.1),
            _ => {}
        }
    }

    fn execute(&mut self, control: u8) {
        match control {
            b'\r' => self.column = 0,
            0x08 => self.column = self.column.saturating_sub(1),
            // A tab stays one at the end of a line. Within a line it only moves the cursor.
            b'\t' if self.line().len() <= self.column => self.put('\t'),
            b'\t' => self.column = (self.column + 1).next_multiple_of(8).min(self.line().len()),
            0x0b | 0x0c => self.new_line(),
            // It parts names, as in the output of `find -print0`, and they would otherwise run together.
            0 => self.print(char::REPLACEMENT_CHARACTER),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, parameters: &vte::Params, private: &[u8], overflowed: bool, action: char) {
        let first = usize::from(parameters.iter().next().map_or(0, |parameter| parameter[0]));
        let (row, column, steps) = (self.row, self.column, first.max(1));
        match action {
            _ if overflowed || !private.is_empty() => {}
            'm' => self.style.select(parameters),
            'A' => self.go_to(row.saturating_sub(steps), column),
            'B' => self.go_to(row + steps, column),
            'C' => self.go_to(row, column + steps),
            'D' => self.go_to(row, column.saturating_sub(steps)),
            'E' => self.go_to(row + steps, 0),
            'F' => self.go_to(row.saturating_sub(steps), 0),
            's' => self.saved = (row, column),
            'u' => self.go_to(self.saved.0, self.saved.1),
            'G' => self.go_to(row, steps - 1),
            'J' if first == 0 => {
                self.line().truncate(column);
                self.lines.truncate(row + 1);
            }
            'K' if first == 1 && column < WIDTH => {
                self.line().iter_mut().take(column + 1).for_each(|cell| *cell = (' ', Style::default()));
            }
            'K' if first == 0 => self.line().truncate(column),
            'K' => {
                self.line().clear();
                self.go_to(row, column);
            }
            _ => {}
        }
    }
}
