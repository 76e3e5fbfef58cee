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
                let hint = match tool.parameters {
                    [] => "it takes none".into(),
                    _ => text::suggest(&name, tool.parameters(role).map(|parameter| parameter.name)),
                };
                return Code::InvalidInput.fail(format!(
                    "{} has no argument {}; {hint}",
                    tool.name,
                    text::quote(&name)
                ));
            };
            let value = normal(parameter.kind, value)
                .map_err(|wanted| Code::InvalidInput.error(format!("`{name}` must be {wanted}")))?;
            if value.as_array().is_none_or(|items| !items.is_empty()) {
                kept.insert(name, value);
            }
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
        let items = self.0.get(name)?.as_array()?;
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
        Kind::Object => match unquoted(value) {
            data if !data.is_object() && !data.is_array() => Err("a JSON object"),
            data if was_rounded(&data) => {
                Err("free of whole numbers too large to keep exactly; put them in quotes")
            }
            data => Ok(data),
        },
    }
}

/// A whole number past 64 bits is read as the nearest float, and its digits are gone by now.
fn was_rounded(data: &Value) -> bool {
    match data {
        Value::Number(number) => {
            number.is_f64() && number.as_f64().is_some_and(|float| float.abs() >= i64::MAX as f64)
        }
        Value::Array(items) => items.iter().any(was_rounded),
        Value::Object(fields) => fields.values().any(was_rounded),
        Value::Null | Value::Bool(_) | Value::String(_) => false,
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
