//! Finding a field of an agent's event by its path.

use serde_json::Value;

pub(super) fn field<'a>(event: &'a Value, path: &str) -> Option<&'a Value> {
    let step =
        |within: &'a Value, name: &str| within.get(name).or_else(|| within.get(name.parse::<usize>().ok()?));
    path.split('.').try_fold(event, step).filter(|found| !found.is_null())
}

pub(super) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
