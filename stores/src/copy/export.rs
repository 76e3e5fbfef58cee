//! A copy as JSON Lines: a header, the pieces, and a closing line that counts them all.

use std::io::{BufRead, Read};

use board::{Code, Error, Result, Tx, WriteTx, limits};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::loader::Loader;
use super::references::References;
use super::shelves::typed;
use super::source::Source;
use super::{Contents, Files, Loaded, lines};

const FORMAT: &str = "drover-export";
const VERSION: u64 = board::store::format::CURRENT as u64;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct End {
    lines: u64,
}

/// Gives `write` each line of the board's export.
pub fn export(tx: &Tx, files: &dyn Files, write: &mut dyn FnMut(&Value) -> Result<()>) -> Result<Contents> {
    write(&json!({ "type": "header", "format": FORMAT, "version": VERSION }))?;
    let mut lines = 2;
    let contents = Source { store: &**tx, here: tx.here, files: Some(files) }.each(&mut |piece| {
        lines += 1;
        write(&lines::render(&piece)?)
    })?;
    write(&json!({ "type": "end", "lines": lines })).map(|()| contents)
}

/// Fills this board, which must be empty, from an export.
pub fn import(tx: &WriteTx, files: &dyn Files, input: &mut dyn BufRead) -> Result<Loaded> {
    let mut reader = Reader { input, buffer: Vec::new(), number: 0, objects: 0 };
    reader.header()?;
    let (mut loader, mut references) = (Loader::new(tx, files)?, References::default());
    loop {
        let Some((kind, line)) = reader.next()? else {
            return Code::InvalidInput.fail(format!(
                "it stops after line {}, with no `end` line, so it is cut short; export the board again",
                reader.number
            ));
        };
        if kind == "end" {
            reader.end(&line)?;
            break;
        }
        let (piece, needs) =
            lines::parse(&kind, line, &|| tx.environment.random()).map_err(|error| reader.here(error))?;
        references.note(tx.store, reader.number, &piece, needs).map_err(|error| reader.here(error))?;
        loader.add(piece)?;
    }
    references.finish(tx.store)?;
    loader.finish("export")
}

struct Reader<'a> {
    input: &'a mut dyn BufRead,
    buffer: Vec<u8>,
    /// Of the line that was read last.
    number: u64,
    /// How many were not blank.
    objects: u64,
}

impl Reader<'_> {
    fn here(&self, error: Error) -> Error {
        error.within(format_args!("line {}", self.number))
    }

    fn wrong<T>(&self, why: impl Into<String>) -> Result<T> {
        Err(self.here(Code::InvalidInput.error(why)))
    }

    /// Reads the next line that is not blank into the buffer, and returns whether there was one.
    fn fill(&mut self) -> Result<bool> {
        self.buffer.clear();
        while self.buffer.trim_ascii().is_empty() {
            self.buffer.clear();
            let mut input = (&mut self.input).take(limits::EXPORT_LINE.most as u64 + 1);
            if input.read_until(b'\n', &mut self.buffer).map_err(|error| Error::io("read it", error))? == 0 {
                return Ok(false);
            }
            self.number += 1;
            limits::EXPORT_LINE.check(self.buffer.len()).map_err(|error| self.here(error))?;
            if self.number == 1 && self.buffer.starts_with("\u{feff}".as_bytes()) {
                self.buffer.drain(..3);
            }
        }
        self.objects += 1;
        Ok(true)
    }

    /// The next line, with its type.
    fn next(&mut self) -> Result<Option<(String, Value)>> {
        if !self.fill()? {
            return Ok(None);
        }
        let line: Value = match serde_json::from_slice(self.buffer.trim_ascii_end()) {
            Ok(line) => line,
            Err(_) if !self.buffer.ends_with(b"\n") => {
                return self
                    .wrong("the file stops inside this line, so it is cut short; export the board again");
            }
            Err(error) => {
                let why = error.to_string().replace(" at line 1 column ", " at column ");
                return self.wrong(format!("this is not one JSON object in UTF-8: {why}"));
            }
        };
        match line["type"].as_str() {
            Some(kind) => Ok(Some((kind.to_owned(), line))),
            None => self.wrong("it has no `type`"),
        }
    }

    fn header(&mut self) -> Result<()> {
        if !self.fill()? {
            return Code::InvalidInput.fail("it is empty; `drover export` writes what `drover import` reads");
        }
        let line: Value = serde_json::from_slice(&self.buffer).unwrap_or_default();
        if self.buffer.starts_with(b"SQLite format 3") {
            return Code::InvalidInput.fail(
                "this is a SQLite database: `drover restore` takes a backup, and `drover import --hermes` a Hermes board",
            );
        }
        if line["type"] != "header" || line["format"] != FORMAT {
            return self.wrong(
                "this is not the header of an export, which is in UTF-8 with one object on each line (as `jq -c` \
                 writes); for a file of new tasks, use `drover add --from`",
            );
        }
        match typed(&line).map_err(|error| self.here(error))? {
            Header { version: ..=VERSION } => Ok(()),
            Header { version } => Code::BoardTooNew.fail(format!(
                "the export has format {version}, and this drover knows up to {VERSION}; upgrade drover"
            )),
        }
    }

    fn end(&mut self, line: &Value) -> Result<()> {
        let End { lines } = typed(line).map_err(|error| self.here(error))?;
        if lines != self.objects {
            return self.wrong(format!(
                "the export had {lines} lines, and now has {}; if that is meant, put the new number in `lines`",
                self.objects
            ));
        }
        if self.fill()? { self.wrong("something follows the `end` line") } else { Ok(()) }
    }
}
