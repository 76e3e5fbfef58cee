//! The OpenAPI document: its paths from the table of routes, and its schemas from `schemas.json`.

use axum::http::Method;
use axum::response::Response;
use board::{Error, Result};
use serde_json::{Value, json};

use crate::api::{Handler, ROUTES, Route, Shape};
use crate::call::Call;

pub fn serve(_: &mut Call<'_>) -> Result<Response> {
    let schemas: Value = serde_json::from_str(include_str!("../schemas.json"))
        .map_err(|error| Error::io("read the API's schemas", error))?;
    let mut paths = json!({});
    for route in ROUTES {
        paths[route.path][route.method.as_str().to_lowercase()] = operation(route);
    }
    crate::reply::json(&json!({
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
            "responses": { "Error": { "description": "Refused or failed", "content": content(Shape::One("Error")) } },
            "schemas": schemas,
        },
    }))
}

fn content(shape: Shape) -> Value {
    let named = |name| json!({ "$ref": format!("#/components/schemas/{name}") });
    let many = |name| json!({ "type": "array", "items": named(name) });
    let as_json = |schema| json!({ "application/json": { "schema": schema } });
    match shape {
        Shape::One(name) => as_json(named(name)),
        Shape::Many(name) => as_json(many(name)),
        Shape::OneOrMany(name) => as_json(json!({ "anyOf": [named(name), many(name)] })),
        Shape::Media(kind) => json!({ kind: { "schema": { "type": "string" } } }),
    }
}

fn operation(route: &Route) -> Value {
    let in_path =
        route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')).map(|name| {
            let kind = if name == "id" { "integer" } else { "string" };
            json!({ "name": name, "in": "path", "required": true, "schema": { "type": kind } })
        });
    let in_query = route.query.iter().map(|parameter| {
        json!({ "name": parameter.name, "in": "query", "description": parameter.about, "schema": { "type": parameter.kind } })
    });
    let headers = [
        ("Drover-As", "With the web token: act as this agent", matches!(route.handler, Handler::Board(..))),
        ("Idempotency-Key", "A repeat under the same key changes nothing more", route.method != Method::GET),
        ("Last-Event-ID", "Resume after this event", matches!(route.handler, Handler::Stream)),
    ];
    let in_headers = headers.iter().filter(|(.., applies)| *applies).map(|(name, about, _)| {
        json!({ "name": name, "in": "header", "description": about, "schema": { "type": "string" } })
    });
    let mut operation = json!({
        "operationId": route.name,
        "summary": route.about,
        "parameters": in_path.chain(in_query).chain(in_headers).collect::<Vec<_>>(),
        "responses": {
            route.status.as_str(): { "description": "Done", "content": content(route.gives) },
            "default": { "$ref": "#/components/responses/Error" },
        },
    });
    if let Some(takes) = route.takes {
        operation["requestBody"] = json!({ "content": content(takes) });
    }
    if matches!(route.handler, Handler::Health) {
        operation["security"] = json!([]);
    }
    operation
}
