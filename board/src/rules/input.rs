//! Checking what a caller gives before it is stored: its size, and that it holds no secret.

use serde_json::Value;

use crate::limits::{self, Limit};
use crate::store::encode;
use crate::{Code, File, Result, Submission, Tx};

/// A user's text as it may be stored: within its limit, and with secrets masked.
pub(super) fn storable(tx: &Tx, limit: Limit, given: &str) -> Result<String> {
    limit.check(given.len())?;
    let masked = tx.environment.mask(given);
    match limit.is_output.then(|| crate::text::shown(&masked)) {
        // A secret that an escape code parted is whole now, and moving the cursor may have added spaces.
        Some(std::borrow::Cow::Owned(shown)) => {
            Ok(crate::text::clip(&tx.environment.mask(&shown), limit.most).into())
        }
        Some(_) | None => Ok(masked),
    }
}

/// As `storable`, for a text that may be left out. A blank one counts as left out.
pub(super) fn optional(tx: &Tx, limit: Limit, given: Option<&str>) -> Result<Option<String>> {
    let says_something = |text: &str| !text.trim().is_empty();
    let stored =
        given.filter(|text| says_something(text)).map(|text| storable(tx, limit, text)).transpose()?;
    Ok(stored.filter(|text| says_something(text)))
}

/// As `storable`, for a text that must say something.
pub(super) fn required(tx: &Tx, limit: Limit, what: &str, given: &str) -> Result<String> {
    optional(tx, limit, Some(given))?.ok_or_else(|| Code::InvalidInput.error(format!("the {what} is empty")))
}

/// A secret cannot be masked here without changing what runs, so it is refused.
pub fn check_word(tx: &Tx, what: &str, word: &str) -> Result<()> {
    limits::ARGUMENT.check(word.len())?;
    if word.contains('\0') {
        return Code::InvalidInput
            .fail(format!("{what} holds a NUL character, which no program can be given"));
    }
    if tx.environment.mask(word) != word {
        return Code::InvalidInput.fail(format!(
            "{what} holds the value of a declared secret, which is never stored; list the variable under \
             `secrets` in the profile, and let the worker read it from its environment"
        ));
    }
    Ok(())
}

pub(super) fn tags(tx: &Tx, given: &[String]) -> Result<Vec<String>> {
    limits::TAGS.check(given.len())?;
    let mut tags = Vec::new();
    for tag in given.iter().map(|tag| tag.trim()).filter(|tag| !tag.is_empty()) {
        let tag = storable(tx, limits::TAG, tag)?;
        if !tags.contains(&tag) {
            tags.push(tag);
        }
    }
    Ok(tags)
}

/// `files` without repeats, in their order.
pub(super) fn checked_files<'f>(tx: &Tx, files: impl Iterator<Item = &'f File>) -> Result<Vec<File>> {
    let mut seen = std::collections::BTreeSet::new();
    let files: Vec<File> = files.filter(|file| seen.insert(file.key())).cloned().collect();
    limits::FILES.check(files.len())?;
    for key in seen {
        limits::PATH.check(key.len())?;
        check_word(tx, "a file's path", &key)?;
        if !key.starts_with('/') {
            return Code::InvalidInput
                .fail(format!("the file {} must be an absolute path", crate::text::quote(&key)));
        }
    }
    Ok(files)
}

pub(super) fn storable_result(tx: &Tx, given: &Submission) -> Result<Submission> {
    limits::ARTIFACTS.check(given.artifacts.len())?;
    let data = given.data.as_ref().filter(|data| !data.is_null());
    Ok(Submission {
        summary: optional(tx, limits::SUMMARY, given.summary.as_deref())?,
        data: data.map(|data| storable_data(tx, data)).transpose()?,
        artifacts: given.artifacts.clone(),
    })
}

pub fn storable_data(tx: &Tx, data: &Value) -> Result<Value> {
    limits::DATA.check(encode(data)?.len()).and_then(|()| masked(tx, data, 1))
}

fn masked(tx: &Tx, data: &Value, depth: usize) -> Result<Value> {
    if data.is_array() || data.is_object() {
        limits::NESTING.check(depth)?;
    }
    let mask = |text: &str| tx.environment.mask(text);
    Ok(match data {
        Value::String(text) => mask(text).into(),
        Value::Number(number) if mask(&number.to_string()) != number.to_string() => {
            mask(&number.to_string()).into()
        }
        Value::Array(items) => items.iter().map(|item| masked(tx, item, depth + 1)).collect::<Result<_>>()?,
        Value::Object(fields) => fields
            .iter()
            .map(|(name, item)| Ok((mask(name), masked(tx, item, depth + 1)?)))
            .collect::<Result<_>>()?,
        Value::Null | Value::Bool(_) | Value::Number(_) => data.clone(),
    })
}
