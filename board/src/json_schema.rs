//! The JSON Schemas of the types whose JSON is written by hand, or takes several forms.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::Spread;
use crate::{
    At, Base, Command, CommentId, Dollars, EventData, HostId, MessageId, Name, OneOrMany, Prerequisites,
    QuestionId, RunId, Span, TaskId, Time,
};

macro_rules! schemas {
    ($($($type:ty),+ => $schema:tt)*) => {$($(
        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+)*};
}

schemas! {
    TaskId => { "type": "integer", "format": "task-id" }
    RunId => { "type": "integer", "format": "run-id" }
    CommentId => { "type": "integer", "format": "comment-id" }
    QuestionId => { "type": "integer", "format": "question-id" }
    MessageId => { "type": "integer", "format": "message-id" }
    Name => { "type": "string", "format": "name" }
    HostId, Base, At => { "type": "string" }
    Time => { "type": "string", "format": "date-time" }
    Dollars => { "type": "number" }
    Command, OneOrMany => { "type": ["string", "array"], "items": { "type": "string" } }
    Prerequisites => { "type": ["integer", "string", "array"], "items": { "type": ["integer", "string"] } }
    EventData => {
        "type": "object",
        "required": ["kind", "data"],
        "properties": { "kind": { "type": "string" }, "data": { "type": "object" } },
    }
    Spread => {
        "type": "object",
        "required": ["count", "median", "p95", "max", "total"],
        "properties": {
            "count": { "type": "integer" },
            "median": { "type": ["integer", "null"] },
            "p95": { "type": ["integer", "null"] },
            "max": { "type": ["integer", "null"] },
            "total": { "type": "integer" },
        },
    }
}

impl JsonSchema for Span {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    /// A number of seconds is read, but never written.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        if generator.contract().is_deserialize() {
            json_schema!({ "type": ["string", "number"] })
        } else {
            json_schema!({ "type": "string" })
        }
    }
}
