//! Tasks in CSV: finding the header, and making a task of each row below it.

use ops::board::limits::Limit;
use ops::board::{Code, Draft, Result, text};
use ops::profiles::file;

use super::cell::Column;
use super::sheet::Sheet;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// How far down the header is looked for, in rows that are not blank and in bytes.
const HEADING_ROWS: usize = 20;
const HEADING_BYTES: usize = 64 * 1024;

/// Each row that is passed over for being above the header is named in `notes`.
pub fn parse(text: &str, most: Limit, notes: &mut Vec<String>) -> Result<Vec<Draft>> {
    let text = file::unix_lines(text);
    let (declared, text) = declared_separator(&text);
    let header = Header::find(text, declared.as_ref().map_or(&SEPARATORS, std::slice::from_ref))?;
    let mut above = Sheet::new(text, header.separator);
    while above.advance()? && above.number < header.row {
        header.check_title(&above).map_err(|error| above.about(error))?;
        let cells = text::quote(&above.filled().collect::<Vec<_>>().join(", "));
        notes.push(format!("row {} is ignored, since it is above the header: {cells}", above.number));
    }
    if file::line_at(text.as_bytes(), text.len()) > most.most {
        let mut tasks = 1..;
        header.each_row(text, |_| most.check(tasks.next().unwrap_or_default()))?;
    }
    let mut drafts = Vec::new();
    header.each_row(text, |row| header.draft(row).map(|draft| drafts.push(draft)))?;
    if let Some(Draft { title: Some(title), body: None, command: None, place: Some(row), .. }) = drafts.last()
        && ["total", "totals", "grand total", "sum"]
            .contains(&title.trim_end_matches(':').to_lowercase().as_str())
    {
        return Code::InvalidInput
            .fail(format!("{row}: this looks like the sheet's total; delete it, or give the task a body"));
    }
    Ok(drafts)
}

/// Excel's first line, `sep=;`, which it does not show as a row.
fn declared_separator(text: &str) -> (Option<u8>, &str) {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    match first.trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, ..] if separator.is_ascii() => {
            (Some(*separator), rest)
        }
        _ => (None, text),
    }
}

/// The sheet, at the first of the rows near its top that `rank` highest under any separator.
pub fn at_best_row(text: &str, rank: impl Fn(&Sheet<'_>) -> usize) -> Result<Option<Sheet<'_>>> {
    let (declared, text) = declared_separator(text);
    let mut best = None;
    for &separator in declared.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref) {
        let mut rows = Sheet::new(&text[..text.floor_char_boundary(HEADING_BYTES)], separator);
        for _ in 0..HEADING_ROWS {
            if rows.advance()? {
                best = best.max(Some((
                    rank(&rows),
                    std::cmp::Reverse(rows.number),
                    rows.filled().count(),
                    separator,
                )));
            }
        }
    }
    let Some((_, std::cmp::Reverse(number), _, separator)) = best else { return Ok(None) };
    let mut rows = Sheet::new(text, separator);
    while rows.advance()? && rows.number < number {}
    Ok(Some(rows))
}

struct Header {
    separator: u8,
    row: usize,
    names: Vec<String>,
    /// `None` for a column with no name, which must stay empty.
    columns: Vec<Option<Column>>,
}

impl Header {
    /// The header is the row near the top with the most columns' names, and the first if there is a tie.
    fn find(text: &str, separators: &[u8]) -> Result<Self> {
        let top = &text[..text.floor_char_boundary(HEADING_BYTES)];
        let mut best: Option<(_, u8, usize)> = None;
        for &separator in separators {
            let mut rows = Sheet::new(top, separator);
            for _ in 0..HEADING_ROWS {
                if !rows.advance()? {
                    break;
                }
                let known: Vec<Column> = rows.filled().filter_map(Column::named).collect();
                let describes = known.iter().any(|column| column.describes_a_task());
                let rank = (describes, known.len(), std::cmp::Reverse(rows.number), rows.filled().count());
                if best.is_none_or(|(best, ..)| rank > best) {
                    best = Some((rank, separator, rows.number));
                }
                if describes && known.len() == rows.filled().count() && known.len() > 1 {
                    break;
                }
            }
        }
        let Some(((_, known, ..), separator, number)) = best else {
            return Ok(Self { separator: b',', row: 0, names: Vec::new(), columns: Vec::new() });
        };
        let mut rows = Sheet::new(top, separator);
        while rows.advance()? && rows.number < number {}
        let header = Self::of(&rows, separator).map_err(|error| match known {
            0 => error.code.error(format!(
                "no row names the columns, as `title,command` would, and this is neither JSON nor TOML; if this row is the header: {error}"
            )),
            _ => error,
        });
        header.map_err(|error| rows.about(error))
    }

    fn of(row: &Sheet<'_>, separator: u8) -> Result<Self> {
        row.check_quotes()?;
        let names: Vec<String> = row.cells.iter().map(|name| name.trim().to_owned()).collect();
        let mut columns = Vec::new();
        for name in &names {
            let column = Column::named(name);
            if column.is_none() && !name.is_empty() {
                return Err(Column::unknown(name));
            }
            if let Some(earlier) = columns
                .iter()
                .position(|earlier| column.is_some_and(|column| !column.is_a_list()) && *earlier == column)
            {
                return Code::InvalidInput.fail(format!(
                    "column {} repeats {}; keep one",
                    text::quote(name),
                    text::quote(&names[earlier])
                ));
            }
            columns.push(column);
        }
        Ok(Self { separator, row: row.number, names, columns })
    }

    /// Visits the rows that are tasks.
    fn each_row(&self, text: &str, mut visit: impl FnMut(&Sheet<'_>) -> Result<()>) -> Result<()> {
        let mut rows = Sheet::new(text, self.separator);
        while rows.advance()? {
            if rows.number > self.row
                && !self.heads_a_joined_file(&rows).map_err(|error| rows.about(error))?
            {
                visit(&rows).map_err(|error| rows.about(error))?;
            }
        }
        Ok(())
    }

    /// Files that were joined end to end repeat their header. Under a different one, cells would land in the wrong fields.
    fn heads_a_joined_file(&self, row: &Sheet<'_>) -> Result<bool> {
        let first = row.cells.get(0).unwrap_or_default();
        let unmarked = first.trim_start_matches('\u{feff}');
        let declares = |separator: &str| separator.is_empty() || separator.as_bytes() == [self.separator];
        if row.filled().count() == 1 && unmarked.trim_matches('"').strip_prefix("sep=").is_some_and(declares)
        {
            return Ok(true);
        }
        let cells = std::iter::once(unmarked).chain(row.cells.iter().skip(1)).enumerate();
        let named: Option<Vec<(usize, Column)>> = cells
            .filter(|(_, cell)| !cell.trim().is_empty())
            .map(|(nth, cell)| Some((nth, Column::named(cell)?)))
            .collect();
        let ours = || self.columns.iter().enumerate().filter_map(|(nth, column)| Some((nth, (*column)?)));
        // Under a lone `command`, the row `sh` could as well be a task.
        let is_sure = || {
            ours().count() > 1
                || unmarked != first
                || row
                    .filled()
                    .all(|cell| self.names.iter().any(|name| name.eq_ignore_ascii_case(cell.trim())))
        };
        let is_header = match named {
            Some(named) if named.is_empty() || (named.iter().copied().eq(ours()) && is_sure()) => {
                return Ok(true);
            }
            // A lone `Title` among empty cells, or `env` as both title and command, is a task.
            Some(named) => {
                (named.len() > 1 || ours().count() == 1)
                    && named.iter().any(|(_, column)| column.describes_a_task())
                    && named.windows(2).all(|pair| pair[0].1 != pair[1].1)
            }
            None => false,
        };
        if is_header || unmarked != first {
            return Code::InvalidInput.fail(format!(
                "another file seems to start here, and not with the columns of row {} in their order; make the headers alike or add each file by itself, or reword this row if it is a task",
                self.row
            ));
        }
        Ok(false)
    }

    /// Sorting a sheet can move tasks above the header, where they must not pass for its title.
    fn check_title(&self, row: &Sheet<'_>) -> Result<()> {
        let is_caption =
            row.filled().next().is_some_and(|first| first.ends_with(':') || first.starts_with('#'));
        if row.filled().count() > 1 && row.cells.len() == self.columns.len() && !is_caption {
            return Code::InvalidInput.fail(format!(
                "this looks like a task, but the header is below it, in row {}; move it down, or delete it",
                self.row
            ));
        }
        Ok(())
    }

    fn draft(&self, row: &Sheet<'_>) -> Result<Draft> {
        row.check_quotes()?;
        let cells = row.unquoted().collect::<Result<Vec<_>>>()?;
        let named = self.columns.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        if !(named..=self.columns.len()).contains(&cells.len()) {
            let separator = text::quote(&char::from(self.separator).escape_default().to_string());
            return Code::InvalidInput.fail(format!(
                "it has {}, and the header has {}; {}",
                text::count(cells.len(), "cell"),
                self.columns.len(),
                match cells.len() < named {
                    true => format!("an empty cell needs its {separator} too"),
                    false => format!("put a cell that holds a {separator} in double quotes"),
                }
            ));
        }
        let mut draft = Draft { place: Some(format!("row {}", row.number)), ..Draft::default() };
        for (nth, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.trim().is_empty()) {
            let column = self.columns[nth].ok_or_else(|| {
                Code::InvalidInput.error(format!(
                    "it has text in column {}, which has no name; name the column, or delete it",
                    nth + 1
                ))
            })?;
            column
                .fill(&mut draft, cell)
                .map_err(|error| error.within(format_args!("column {}", text::quote(&self.names[nth]))))?;
        }
        Ok(draft)
    }
}
