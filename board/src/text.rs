//! Users' text in messages: cut to size, made safe to print, and matched against what they may have meant.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use sha2::{Digest, Sha256};
pub use terminal::plain as shown;

/// At most `most` bytes from the start of `text`, ending in `…` if anything was cut.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return text.into();
    }
    let end = text.floor_char_boundary(most.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end]).into()
}

/// Whether `c` is a control other than a newline or a tab, or a mark that reorders text.
pub fn is_terminal_control(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with every character that a terminal might act on, bar newlines and tabs, spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_terminal_control(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}

/// `text` as one printable line, cut after about `most` bytes.
pub fn line(text: &str, most: usize) -> String {
    printable(&clip(text.trim(), most)).replace('\n', " ⏎ ").replace('\t', " ")
}

/// A short piece of input, set off for an error message.
pub fn quote(text: &str) -> String {
    format!("`{}`", printable(&clip(text, 80)).replace('\n', "\\n"))
}

/// A command as one would type it in a shell.
pub fn command_line(argv: &[String]) -> String {
    let plain = |c: char| c.is_alphanumeric() || "-_./:=@%+,".contains(c);
    let word = |word: &String| {
        if !word.is_empty() && word.chars().all(plain) {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    argv.iter().map(word).collect::<Vec<_>>().join(" ")
}

/// "did you mean `x`?" if one of `known` is near `given`.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let given = clip(given, 80).to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&given, &name.to_lowercase()), name));
    let (likeness, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness > 0.8).then(|| format!("did you mean `{name}`?"))
}

/// Whether `given` is `word` with one letter added, dropped, changed or swapped.
pub fn is_a_slip_for(given: &str, word: &str) -> bool {
    strsim::osa_distance(&clip(given, 80), word) <= 1
}

/// As `did_you_mean`, or else a list of `known`.
pub fn suggest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let all = || {
        if known.is_empty() { "there are none yet".into() } else { format!("known: {}", list(&known, 50)) }
    };
    did_you_mean(given, known.iter().copied()).unwrap_or_else(all)
}

/// The first `most` items with commas between them, and how many more there are.
pub fn list<T: Display>(items: &[T], most: usize) -> String {
    partial_list(items, most, None)
}

/// As `list`, for `items` that may be only the first of many.
pub fn some_of<T: Display>(items: &[T], most: usize) -> String {
    list(&items[..items.len().min(most)], most) + if items.len() > most { " and others" } else { "" }
}

/// As `list`, where some have been left out of `items` already.
pub fn partial_list<T: Display>(items: &[T], most: usize, left_out: Option<usize>) -> String {
    let shown = items.iter().take(most).map(T::to_string).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(most).saturating_add(left_out.unwrap_or(0)) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// "1 task", "2 tasks".
pub fn count(n: impl Display, noun: &str) -> String {
    let n = n.to_string();
    format!("{n} {noun}{}", if n == "1" { "" } else { "s" })
}

/// A number of bytes in the largest unit that divides it.
pub fn size(bytes: u64) -> String {
    [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)]
        .into_iter()
        .find(|(_, unit)| bytes >= *unit && bytes.is_multiple_of(*unit))
        .map_or_else(|| count(bytes, "byte"), |(name, unit)| format!("{} {name}", bytes / unit))
}

/// A measured amount of memory, to a tenth of its unit.
pub fn rough_size(bytes: u64) -> String {
    let (name, unit) = [("GiB", 1 << 30), ("MiB", 1 << 20)]
        .into_iter()
        .find(|(_, unit)| bytes >= *unit)
        .unwrap_or(("KiB", 1 << 10));
    format!("{:.1} {name}", bytes as f64 / unit as f64)
}

/// As much of a commit's id as a person reads.
pub fn short_commit(commit: &str) -> &str {
    commit.get(..12).unwrap_or(commit)
}

/// The first 128 bits of the SHA-256 of `bytes`, in hex.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..16].iter().fold(String::with_capacity(32), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// Refuses what cannot be the name of a variable that a task or a profile gives its worker.
pub fn check_variable(name: &str) -> crate::Result<()> {
    let why = if name.is_empty() || name.contains(['=', '\0']) {
        "is not the name of an environment variable"
    } else if name.starts_with("DROVER_") {
        "cannot be set: drover sets the variables that start with DROVER_"
    } else {
        return Ok(());
    };
    // What follows an `=` is a value, which may be a secret.
    let shown = name.split_once('=').map_or_else(|| name.into(), |(name, _)| format!("{name}=…"));
    crate::Code::InvalidInput.fail(format!("{} {why}", quote(&shown)))
}

/// As much of a user's text as an event repeats.
pub fn excerpt(text: &str) -> String {
    clip(text, 1000).into_owned()
}

/// A model's name becomes an argument, so it must not pass for an option.
pub fn check_model(name: &str) -> crate::Result<()> {
    if name.trim().is_empty() || name.len() > 256 || name.starts_with('-') || name.contains(char::is_control)
    {
        return crate::Code::InvalidInput.fail(format!("{} is not a model's name", quote(name)));
    }
    Ok(())
}
