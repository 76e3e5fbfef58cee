//! The dashboard's types are made from the OpenAPI document, and the copy in the repository is not stale.

use drover_tests::web::Web;
use drover_tests::{Sandbox, repository};
use serde_json::Value;

const HEADER: &str = "// The API's JSON. Generated from the OpenAPI document by `DROVER_UPDATE=1 cargo test dashboards_types`.\n";

fn typescript(schema: &Value, indent: &str) -> String {
    let union = |options: Vec<String>| options.join(" | ");
    if let Some(path) = schema["$ref"].as_str() {
        return path.rsplit('/').next().unwrap().to_owned();
    }
    if let Some(options) = schema["anyOf"].as_array() {
        return union(options.iter().map(|option| typescript(option, indent)).collect());
    }
    if let Some(constants) = schema["enum"].as_array() {
        return union(constants.iter().map(Value::to_string).collect());
    }
    let of_kind = |kind: &Value| match kind.as_str() {
        Some("integer") => "number".to_owned(),
        Some("array") => format!("Array<{}>", typescript(&schema["items"], indent)),
        Some("object") => object(schema, indent),
        Some(plain) => plain.to_owned(),
        None => "unknown".to_owned(),
    };
    schema["type"]
        .as_array()
        .map_or_else(|| of_kind(&schema["type"]), |kinds| union(kinds.iter().map(of_kind).collect()))
}

fn object(schema: &Value, indent: &str) -> String {
    let Some(properties) = schema["properties"].as_object() else {
        return format!("Record<string, {}>", typescript(&schema["additionalProperties"], indent));
    };
    let inner = format!("{indent}  ");
    let field = |(name, field): (&String, &Value)| {
        let required =
            schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
        format!("{inner}{name}{}: {};\n", if required { "" } else { "?" }, typescript(field, &inner))
    };
    format!("{{\n{}{indent}}}", properties.iter().map(field).collect::<String>())
}

#[test]
fn dashboards_types_are_those_of_the_api() {
    let sandbox = Sandbox::new();
    let document = Web::start(&sandbox).get("/openapi.json");
    let mut named: Vec<_> = document["components"]["schemas"].as_object().unwrap().iter().collect();
    named.sort_by_key(|(name, _)| *name);
    let types =
        named.iter().map(|(name, schema)| format!("\nexport type {name} = {};\n", typescript(schema, "")));
    let (fresh, path) = (HEADER.to_owned() + &types.collect::<String>(), repository().join("web/types.d.ts"));
    if std::env::var_os("DROVER_UPDATE").is_some() {
        std::fs::write(&path, &fresh).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == fresh,
        "web/types.d.ts is stale; its first line says what to run"
    );
}
