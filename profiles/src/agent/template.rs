//! Text with `{{placeholders}}`. What fills one is never looked at again, so it cannot become another.

use board::text;
use serde::{Deserialize, Serialize};

/// How much of a value `|line` keeps.
const LINE_BYTES: usize = 200;

/// Text whose placeholders are known to be well formed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(String);

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(given: String) -> Result<Self, String> {
        if given.contains('\0') {
            return Err("no program can be given a NUL character".into());
        }
        for piece in given.split("{{").skip(1) {
            let (inside, _) = piece.split_once("}}").ok_or("a placeholder's `{{` has no `}}`")?;
            if let Some((_, form)) =
                inside.split_once('|').filter(|(_, form)| !["json", "line"].contains(form))
            {
                return Err(format!(
                    "a placeholder may end in `|json` or `|line`, not {}",
                    text::quote(form)
                ));
            }
        }
        Ok(Self(given))
    }
}

impl Template {
    /// Each placeholder's name and form, with the text that follows it.
    fn placeholders(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.0.split("{{").skip(1).filter_map(|piece| piece.split_once("}}")).map(|(inside, after)| {
            let (name, form) = inside.split_once('|').unwrap_or((inside, ""));
            (name, form, after)
        })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.placeholders().map(|(name, ..)| name)
    }

    pub(super) fn is(&self, text: &str) -> bool {
        self.0 == text
    }

    /// The text, or nothing if some placeholder has no value.
    pub fn fill(&self, value: impl Fn(&str) -> Option<String>) -> Option<String> {
        let mut filled = self.0.split("{{").next().unwrap_or_default().to_owned();
        for (name, form, after) in self.placeholders() {
            let value = value(name)?;
            filled += &match form {
                // TOML reads a JSON string too, but for this one character.
                "json" => serde_json::Value::from(value).to_string().replace('\x7f', "\\u007f"),
                "line" => text::line(&value, LINE_BYTES),
                _ => value,
            };
            filled += after;
        }
        Some(filled)
    }
}
