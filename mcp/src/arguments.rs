//! A call's arguments. Models are loose about types, so whatever has only one meaning is accepted.

use ops::api::{Field, Kind};
use ops::board::{Code, Result, text};
use rmcp::model::JsonObject;
use serde_json::Value;

use crate::tool::{Role, Tool};

/// Gemini CLI adds this to every tool's schema, for its own scheduling.
const CLIENTS_OWN: &str = "wait_for_previous";

/// The input that `given` means: each value has its field's name and type.
pub fn to_input(tool: &Tool, role: Role, given: JsonObject) -> Result<JsonObject> {
    let (parameters, mut input) = (tool.parameters(role), JsonObject::new());
    let tool = tool.declared.name;
    for (name, value) in given {
        if value.is_null() || value == "" || name == CLIENTS_OWN {
            continue;
        }
        // Passing over a misspelt `parents` would publish a task that starts too early.
        let Some(parameter) = parameters.iter().find(|parameter| parameter.field.name == name) else {
            let hint = match parameters[..] {
                [] => "it takes none".into(),
                _ => text::suggest(&name, parameters.iter().map(|parameter| parameter.field.name.as_str())),
            };
            let name = text::quote(&name);
            return Code::InvalidInput.fail(format!("{tool} has no argument {name}; {hint}"));
        };
        let value = convert(&parameter.field, value)?;
        if value.as_array().is_none_or(|items| !items.is_empty()) {
            input.insert(parameter.fills.clone(), value);
        }
    }
    let absent = parameters.iter().find(|it| it.field.required && !input.contains_key(&it.fills));
    match absent.map(|it| &it.field.name) {
        Some(name) => Code::InvalidInput.fail(format!("{tool}: `{name}` is required, and cannot be empty")),
        None => Ok(input),
    }
}

fn convert(field: &Field, value: Value) -> Result<Value> {
    let unfit = |wanted: &str| Code::InvalidInput.error(format!("`{}` must be {wanted}", field.name));
    let one = |value: Value, wanted| field.read(&word(value).ok_or_else(|| unfit(wanted))?);
    match (&field.kind, field.many) {
        (Kind::Data, _) => match unquoted(value) {
            data if !data.is_object() && !data.is_array() => Err(unfit("a JSON object")),
            data if was_rounded(&data) => {
                Err(unfit("free of whole numbers too large to keep exactly; put them in quotes"))
            }
            data => Ok(data),
        },
        (kind, true) => {
            let wanted = if *kind == Kind::Text { "a list of strings" } else { "a list of ids" };
            match unquoted(value) {
                Value::Array(items) => items.into_iter().map(|item| one(item, wanted)).collect(),
                lone => one(lone, wanted).map(|item| vec![item].into()),
            }
        }
        (Kind::Text, false) => one(value, "a string"),
        (Kind::Name, false) => field.read(word(value).ok_or_else(|| unfit("a string"))?.trim()),
        (Kind::Id(_) | Kind::Integer(_), false) => one(value, "a whole number"),
        (Kind::Flag, false) => one(value, "true or false"),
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

fn word(value: Value) -> Option<String> {
    match value {
        Value::String(word) => Some(word),
        // Some models have only floating-point numbers, and send 7.0 for 7.
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").into()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// A list or an object that was sent as its JSON text.
fn unquoted(value: Value) -> Value {
    let text = value.as_str().filter(|text| text.len() <= ops::board::limits::DATA.most);
    let inner = text.and_then(|text| serde_json::from_str::<Value>(text).ok());
    inner.filter(|inner| inner.is_array() || inner.is_object()).unwrap_or(value)
}
