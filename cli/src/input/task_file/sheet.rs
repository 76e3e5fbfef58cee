//! Cutting CSV into rows and cells, strictly, so that no cell lands in the wrong place.
//!
//! An error gives a cell's column and not its text, which may hold variables' values.

use std::io::{Read, Take};

use csv::StringRecord;
use ops::board::{Code, Error, Result, limits};

/// The rows of a text that are not blank, numbered as a spreadsheet would show them.
pub struct Sheet<'a> {
    text: &'a str,
    reader: csv::Reader<Take<&'a [u8]>>,
    pub number: usize,
    pub cells: StringRecord,
    /// The row as it is in the file.
    written: &'a str,
}

impl<'a> Sheet<'a> {
    pub fn new(text: &'a str, separator: u8) -> Self {
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes().take(0));
        Self { text, reader, number: 0, cells: StringRecord::new(), written: "" }
    }

    /// Moves to the next row, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let start = self.reader.position().byte() as usize;
            let empty_lines = self.text[start..].bytes().take_while(|&byte| byte == b'\n').count();
            self.number += empty_lines + 1;
            self.reader.get_mut().set_limit((empty_lines + limits::ROW.most + 1) as u64);
            let read = self.reader.read_record(&mut self.cells);
            let (start, end) = (start + empty_lines, self.reader.position().byte() as usize);
            limits::ROW.check(end.saturating_sub(start)).map_err(|error| self.about(error))?;
            limits::ROW_VALUES.check(self.cells.len()).map_err(|error| self.about(error))?;
            if !read.map_err(|error| self.about(Code::InvalidInput.error(error.to_string())))? {
                return Ok(false);
            }
            self.written = &self.text[start..end];
            if self.filled().next().is_some() {
                return Ok(true);
            }
        }
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim).filter(|cell| !cell.is_empty())
    }

    pub fn about(&self, error: Error) -> Error {
        error.within(format_args!("row {}", self.number))
    }

    /// The `csv` crate forgives any quoting, and so would join rows or drop a command's quotes. A
    /// row is sound if its cells, quoted again, are what the file has.
    pub fn check_quotes(&self) -> Result<()> {
        let mut rest = self.written;
        for (cell, column) in self.cells.iter().zip(1..) {
            let length = match rest.starts_with('"') {
                true => {
                    let quoted = format!("\"{}\"", cell.replace('"', "\"\""));
                    // Spaces between the closing quote and the separator have joined the cell.
                    let padded = || {
                        format!(
                            "\"{}\"{}",
                            cell.trim_end_matches(' ').replace('"', "\"\""),
                            &cell[cell.trim_end_matches(' ').len()..]
                        )
                    };
                    if !rest.starts_with(&quoted) && !rest.starts_with(&padded()) {
                        return Code::InvalidInput.fail(format!(
                            "the cell in column {column} opens with a quote, and is never closed by one at its end; put \
                             the whole cell in quotes, and double each quote inside it"
                        ));
                    }
                    quoted.len()
                }
                false => cell.len(),
            };
            rest = rest.get(length + 1..).unwrap_or_default();
        }
        Ok(())
    }

    /// The cells, without the quotes that a space after the separator has hidden from the reader.
    pub fn unquoted(&self) -> impl Iterator<Item = Result<String>> {
        self.cells.iter().zip(1..).map(|(cell, column)| {
            if !cell.starts_with(' ') || !cell.trim_start().starts_with('"') {
                return Ok(cell.into());
            }
            let inside =
                cell.trim()[1..].strip_suffix('"').filter(|inside| !inside.replace("\"\"", "").contains('"'));
            inside.map(|inside| inside.replace("\"\"", "\"")).ok_or_else(|| {
                Code::InvalidInput
                    .error(format!("there is a space before the quote in column {column}; remove it"))
            })
        })
    }
}
