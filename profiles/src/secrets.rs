//! Reading `secrets.env`.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use board::limits;

use crate::file;

/// What the home's `secrets.env` holds. It has no last good version, since that would be a second copy.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SecretsFile {
    /// Every entry that could be read, in order. They are masked even if the file has an error.
    pub(crate) entries: Vec<(String, String)>,
    /// It never quotes the file.
    pub error: Option<String>,
}

impl SecretsFile {
    pub const NAME: &str = "secrets.env";

    pub(crate) fn load(home: &Path) -> Self {
        let path = home.join(Self::NAME);
        let refuse = |error| Self { entries: Vec::new(), error: Some(error) };
        let mode = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {
                return Self::default();
            }
            Err(error) => return refuse(format!("cannot read {}: {error}", path.display())),
            // Opening a named pipe would wait for ever.
            Ok(found) if !found.is_file() => {
                return refuse(format!("{} is not a plain file", path.display()));
            }
            Ok(found) => found.mode() & 0o777,
        };
        let read = file::read(&path, limits::SETTINGS_FILE);
        let mut parsed = read.map_or_else(|error| refuse(error.message), |text| Self::parse(&text));
        if mode & 0o077 != 0 {
            parsed.error =
                Some(format!("{} has mode {mode:03o}, so it is not private; `chmod 600` it", path.display()));
        }
        parsed
    }

    pub fn parse(text: &str) -> Self {
        let text = format!("{}\n", file::unix_lines(text));
        let at = |offset, problem: &str| {
            format!("{}: line {}: {problem}", Self::NAME, file::line_at(text.as_bytes(), offset))
        };
        if let Some(offset) = text.find('\0') {
            return Self {
                entries: Vec::new(),
                error: Some(at(offset, "no variable can hold a NUL character")),
            };
        }
        // dotenvy would cut `pa$word` down to `pa`, or fill it in from each reader's own environment.
        let literal = text.replace('$', "\0");
        let mut parsed = Self::default();
        for entry in dotenvy::from_read_iter(literal.as_bytes()) {
            match entry {
                Ok((name, value)) => parsed.entries.push((name, value.replace('\0', "$"))),
                Err(dotenvy::Error::LineParse(part, _)) => _ = parsed.error.get_or_insert_with(|| {
                    let problem =
                        "expected NAME=value; put a value that has spaces or backslashes in single quotes";
                    at(literal.find(&part).unwrap_or_default(), problem)
                }),
                Err(error) => _ = parsed.error.get_or_insert_with(|| format!("{}: {error}", Self::NAME)),
            }
        }
        // dotenvy would also drop the quotes and backslashes inside a bare value, as a shell does.
        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            let is_inside_a_value =
                || dotenvy::from_read_iter(&literal.as_bytes()[..offset]).any(|entry| entry.is_err());
            if parsed.error.is_none() && has_bare_quotes(line) && !is_inside_a_value() {
                parsed.error =
                    Some(at(offset, "put a value that has quotes or backslashes in single quotes"));
            }
            offset += line.len();
        }
        parsed
    }

    /// The last value that it gives `name`, unless that is blank or the file has an error.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.entries.iter().rfind(|(known, _)| known == name)?;
        (self.error.is_none() && !value.trim().is_empty()).then_some(value)
    }
}

/// Whether `line` gives a value that is not quoted, and has a quote or a backslash in it.
fn has_bare_quotes(line: &str) -> bool {
    let Some((name, value)) = line.split_once('=') else { return false };
    let value = value.split_whitespace().next().unwrap_or_default();
    !name.contains('#') && !value.starts_with(['\'', '"', '#']) && value.contains(['\'', '"', '\\'])
}
