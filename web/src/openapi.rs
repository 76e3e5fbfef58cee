//! The OpenAPI document, made from the operations' declarations and types.

use ops::api::{Callers, Field, Schemas};
use serde_json::{Value, json};

use crate::endpoint::{Endpoint, PREFIX};
use crate::reply::ErrorBody;

pub fn document() -> Value {
    let (mut schemas, mut paths) = (Schemas::new("/components/schemas"), json!({}));
    for endpoint in Endpoint::all() {
        let path = format!("{PREFIX}{}", endpoint.route.path);
        paths[path][endpoint.route.method.to_lowercase()] = describe(&endpoint, &mut schemas);
    }
    let health = as_json(
        json!({ "type": "object", "required": ["status"], "properties": { "status": { "type": "string" } } }),
    );
    paths["/healthz"]["get"] =
        operation("health", "503 if the daemon is dead or stalled", Vec::new(), "200", health);
    paths["/healthz"]["get"]["security"] = json!([]);
    paths["/metrics"]["get"] =
        operation("metrics", "Metrics for Prometheus", Vec::new(), "200", media("text/plain"));
    paths[format!("{PREFIX}/openapi.json")]["get"] =
        operation("openapi", "This document", Vec::new(), "200", as_json(json!({ "type": "object" })));
    let mut parameters: Vec<Value> = crate::stream::parameters().iter().map(in_query).collect();
    parameters.push(header("Last-Event-ID", "Resume after this event"));
    let about = "Each Event as it happens, and a `ping` every 5 seconds";
    paths[format!("{PREFIX}/events/stream")]["get"] =
        operation("streamEvents", about, parameters, "200", media("text/event-stream"));
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "drover",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "The task board, with the command line's JSON and error codes. Objects may gain fields.",
        },
        "security": [{ "bearer": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "bearer": {
                "type": "http",
                "scheme": "bearer",
                "description": "The token in the home's web.token, or a run's token for that run's rights.",
            } },
            "responses": { "Error": { "description": "Refused or failed", "content": as_json(schemas.output_of::<ErrorBody>()) } },
            "schemas": schemas.into_named(),
        },
    })
}

fn describe(endpoint: &Endpoint, schemas: &mut Schemas) -> Value {
    let Endpoint { entry, route, .. } = endpoint;
    let names = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path = names.zip(&endpoint.in_path).map(|(name, field)| json!({ "name": name, "in": "path", "required": true, "schema": field.flat_schema() }));
    let mut parameters: Vec<Value> = in_path.chain(endpoint.in_query().iter().map(in_query)).collect();
    parameters.push(header("Drover-As", "With the web token: act as this agent"));
    let key = header("Idempotency-Key", "A repeat under the same key changes nothing more");
    let seen =
        header("Drover-If-Unchanged", "Refuse unless each task still has this revision, as in 12.3,14.1");
    parameters.extend([key, seen].into_iter().filter(|_| endpoint.has_a_body()));
    let mut input = schemas.input(entry);
    let about = input.as_object_mut().and_then(|input| input.shift_remove("description")).unwrap_or_default();
    let content =
        if route.downloads { media("application/octet-stream") } else { as_json(schemas.output(entry)) };
    let about = about.as_str().unwrap_or_default();
    let mut described =
        operation(entry.declared.name, about, parameters, endpoint.status().as_str(), content);
    described["x-callers"] = match entry.declared.callers {
        Callers::Anyone => json!(["operator", "agent", "run"]),
        Callers::Operator => json!(["operator"]),
        Callers::Agents => json!(["agent"]),
        Callers::OperatorAndAgents => json!(["operator", "agent"]),
        Callers::AgentsAndRuns | Callers::Runs => json!(["agent", "run"]),
    };
    for name in endpoint.not_in_body() {
        input["properties"].as_object_mut().map(|properties| properties.shift_remove(name));
        if let Some(Value::Array(names)) = input.get_mut("required") {
            names.retain(|known| known != name);
        }
    }
    // An input with no fields of its own may be a choice of forms.
    if endpoint.has_a_body() && (!endpoint.others.is_empty() || input.get("anyOf").is_some()) {
        described["requestBody"] = json!({ "content": as_json(input) });
    }
    described
}

fn operation(name: &str, about: &str, parameters: Vec<Value>, status: &str, content: Value) -> Value {
    json!({
        "operationId": name,
        "summary": about,
        "parameters": parameters,
        "responses": {
            status: { "description": "Done", "content": content },
            "default": { "$ref": "#/components/responses/Error" },
        },
    })
}

fn in_query(field: &Field) -> Value {
    let schema = Field { many: false, ..field.clone() }.flat_schema();
    json!({ "name": field.name, "in": "query", "description": field.about, "schema": schema })
}

fn header(name: &str, about: &str) -> Value {
    json!({ "name": name, "in": "header", "description": about, "schema": { "type": "string" } })
}

fn as_json(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

fn media(kind: &str) -> Value {
    json!({ kind: { "schema": { "type": "string" } } })
}
