//! Checking a value against the part of JSON Schema that the API's document uses.

use serde_json::Value;

const KEYWORDS: [&str; 11] = [
    "$ref",
    "allOf",
    "anyOf",
    "type",
    "enum",
    "format",
    "description",
    "items",
    "required",
    "properties",
    "additionalProperties",
];

pub fn resolve<'a>(document: &'a Value, node: &'a Value) -> &'a Value {
    node["$ref"]
        .as_str()
        .map_or(node, |path| document.pointer(&path[1..]).unwrap_or_else(|| panic!("there is no {path}")))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Stricter than the standard: where a schema lists properties, an undocumented one is an error.
pub fn check(document: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    let schema = resolve(document, schema);
    schema
        .as_object()
        .unwrap()
        .keys()
        .for_each(|key| assert!(KEYWORDS.contains(&key.as_str()), "{key} is not checked"));
    let options = list(&schema["anyOf"]);
    if !options.is_empty() {
        let errors: Vec<_> =
            options.iter().filter_map(|option| check(document, option, value).err()).collect();
        return if errors.len() < options.len() { Ok(()) } else { Err(errors.join(", or ")) };
    }
    let is = |kind: &Value| match kind.as_str().unwrap() {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "string" => value.as_str().is_some_and(|text| {
            schema["format"].is_null() || (text.len() == 24 && text.parse::<board::Time>().is_ok())
        }),
        "array" => value.is_array(),
        "object" => value.is_object(),
        other => panic!("{other} is no type"),
    };
    let typed = schema
        .get("type")
        .is_none_or(|kinds| if kinds.is_array() { list(kinds).iter().any(is) } else { is(kinds) });
    if !typed || schema.get("enum").is_some_and(|allowed| !list(allowed).contains(value)) {
        return Err(format!("{value} does not fit {schema}"));
    }
    if let Some(items) = schema.get("items") {
        list(value).iter().try_for_each(|item| check(document, items, item))?;
    }
    let Some(fields) = value.as_object() else { return Ok(()) };
    let parts: Vec<&Value> =
        list(&schema["allOf"]).iter().map(|base| resolve(document, base)).chain([schema]).collect();
    let mut required = parts.iter().flat_map(|part| list(&part["required"]));
    if let Some(missing) = required.find(|name| !fields.contains_key(name.as_str().unwrap())) {
        return Err(format!("{missing} is missing"));
    }
    for (name, field) in fields {
        let others = schema.get("additionalProperties").filter(|others| others.is_object());
        match parts.iter().find_map(|part| part["properties"].get(name)).or(others) {
            Some(known) => check(document, known, field).map_err(|error| format!("{name}: {error}"))?,
            None if schema.get("properties").is_some() => {
                return Err(format!("{name} is not in the schema"));
            }
            None => {}
        }
    }
    Ok(())
}

#[test]
fn checker_finds_each_kind_of_mismatch() {
    use serde_json::json;
    let schema = json!({ "type": "object", "required": ["id"], "properties": {
        "id": { "type": "integer" }, "tags": { "type": "array", "items": { "enum": ["a"] } } } });
    assert_eq!(check(&Value::Null, &schema, &json!({ "id": 1, "tags": ["a"] })), Ok(()));
    for wrong in [
        json!([]),
        json!({}),
        json!({ "id": "1" }),
        json!({ "id": 1, "tags": ["b"] }),
        json!({ "id": 1, "more": 1 }),
    ] {
        assert!(check(&Value::Null, &schema, &wrong).is_err(), "{wrong}");
    }
}
