//! A call's arguments. Models are loose about types, so whatever has only one meaning is accepted.

use std::str::FromStr;

use board::{Code, Error, Result, text};
use rmcp::model::JsonObject;
use serde_json::Value;

use super::tool::{Kind, Role, Tool};

/// Gemini CLI adds this to every tool's schema, for its own scheduling.
const CLIENTS_OWN: &str = "wait_for_previous";

/// Arguments that fit their tool. Each is kept as a string, a list of strings, or a result's data.
pub struct Arguments(JsonObject);

impl Arguments {
    pub fn check(tool: &Tool, role: Role, given: JsonObject) -> Result<Self> {
        let mut kept = JsonObject::new();
        for (name, value) in given {
            if value.is_null() || value == "" || name == CLIENTS_OWN {
                continue;
            }
            // Passing over a misspelt `parents` would publish a task that starts too early.
            let Some(parameter) = tool.parameters(role).find(|parameter| parameter.name == name) else {
                let hint = text::suggest(&name, tool.parameters(role).map(|parameter| parameter.name));
                return Code::InvalidInput.fail(format!(
                    "{} has no argument {}; {hint}",
                    tool.name,
                    text::quote(&name)
                ));
            };
            let value = normal(parameter.kind, value)
                .map_err(|wanted| Code::InvalidInput.error(format!("`{name}` must be {wanted}")))?;
            kept.insert(name, value);
        }
        match tool.parameters(role).find(|wanted| wanted.required && !kept.contains_key(wanted.name)) {
            Some(absent) => Err(missing(absent.name).within(tool.name)),
            None => Ok(Self(kept)),
        }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.0.get(name)?.as_str().map(str::to_owned)
    }

    /// An id, a name or a duration.
    pub fn parsed<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|given| parse(name, &given)).transpose()
    }

    pub fn required<T: FromStr<Err = Error>>(&self, name: &str) -> Result<T> {
        self.parsed(name)?.ok_or_else(|| missing(name))
    }

    pub fn required_text(&self, name: &str) -> Result<String> {
        self.text(name).ok_or_else(|| missing(name))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let unfit = |given: &str| {
            Code::InvalidInput
                .error(format!("`{name}` cannot be {}; give a whole number in range", text::quote(given)))
        };
        self.text(name).map(|given| given.trim().parse().map_err(|_| unfit(&given))).transpose()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| value == "true")
    }

    pub fn texts(&self, name: &str) -> Option<Vec<String>> {
        let items = self.0.get(name)?.as_array().filter(|items| !items.is_empty())?;
        Some(items.iter().filter_map(Value::as_str).map(str::to_owned).collect())
    }

    pub fn each<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Option<Vec<T>>> {
        self.texts(name).map(|items| items.iter().map(|given| parse(name, given)).collect()).transpose()
    }

    pub fn data(&self, name: &str) -> Option<Value> {
        self.0.get(name).cloned()
    }
}

fn missing(name: &str) -> Error {
    Code::InvalidInput.error(format!("`{name}` is required, and cannot be empty"))
}

fn parse<T: FromStr<Err = Error>>(name: &str, given: &str) -> Result<T> {
    given.trim().parse().map_err(|error: Error| error.within(format_args!("`{name}`")))
}

/// The one form in which a value of `kind` is kept, or else what it should have been.
fn normal(kind: Kind, value: Value) -> Result<Value, &'static str> {
    match kind {
        Kind::Text => word(value).ok_or("a string"),
        Kind::Integer => word(value).ok_or("a whole number"),
        Kind::Flag => word(value).filter(|word| word == "true" || word == "false").ok_or("true or false"),
        Kind::Texts => words(value).ok_or("a list of strings"),
        Kind::Integers => words(value).ok_or("a list of ids"),
        Kind::Object => {
            Some(unquoted(value)).filter(|data| data.is_object() || data.is_array()).ok_or("a JSON object")
        }
    }
}

fn word(value: Value) -> Option<Value> {
    match value {
        Value::String(_) => Some(value),
        // Some models have only floating-point numbers, and send 7.0 for 7.
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").into()),
        Value::Bool(flag) => Some(flag.to_string().into()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

fn words(value: Value) -> Option<Value> {
    match unquoted(value) {
        Value::Array(items) => items.into_iter().map(word).collect(),
        lone => word(lone).map(|word| vec![word].into()),
    }
}

/// A list or an object that was sent as its JSON text.
fn unquoted(value: Value) -> Value {
    let text = value.as_str().filter(|text| text.len() <= board::limits::DATA.most);
    let inner = text.and_then(|text| serde_json::from_str::<Value>(text).ok());
    inner.filter(|inner| inner.is_array() || inner.is_object()).unwrap_or(value)
}
