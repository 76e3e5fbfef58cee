//! What a tool is. One table gives both its schema and the check of its arguments, so they cannot differ.

use board::Result;
use rmcp::model::{JsonObject, ToolAnnotations};
use serde_json::{Value, json};

use super::call::Call;

/// Whom a server speaks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Run,
    Agent,
}

pub struct Tool {
    pub name: &'static str,
    pub about: &'static str,
    pub agents_only: bool,
    pub effect: Effect,
    pub parameters: &'static [Parameter],
    pub act: fn(&mut Call) -> Result<Value>,
}

/// Clients decide by this whether to ask their user first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    Writes,
    Destroys,
}

pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub required: bool,
    agents_only: bool,
    about: &'static str,
}

/// Each has one plain JSON type, since some clients drop a tool whose schema has references or unions.
#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Integer,
    Flag,
    Texts,
    Integers,
    Object,
}

impl Kind {
    pub const fn optional(self, name: &'static str, about: &'static str) -> Parameter {
        Parameter { name, kind: self, required: false, agents_only: false, about }
    }

    pub const fn required(self, name: &'static str, about: &'static str) -> Parameter {
        Parameter { required: true, ..self.optional(name, about) }
    }

    pub const fn for_agents(self, name: &'static str, about: &'static str) -> Parameter {
        Parameter { agents_only: true, ..self.optional(name, about) }
    }

    fn schema(self) -> Value {
        match self {
            Self::Text => json!({ "type": "string" }),
            Self::Integer => json!({ "type": "integer" }),
            Self::Flag => json!({ "type": "boolean" }),
            Self::Texts => json!({ "type": "array", "items": Self::Text.schema() }),
            Self::Integers => json!({ "type": "array", "items": Self::Integer.schema() }),
            Self::Object => json!({ "type": "object", "additionalProperties": true }),
        }
    }
}

impl Tool {
    pub fn serves(&self, role: Role) -> bool {
        role == Role::Agent || !self.agents_only
    }

    pub fn parameters(&self, role: Role) -> impl Iterator<Item = &'static Parameter> + use<> {
        self.parameters.iter().filter(move |parameter| role == Role::Agent || !parameter.agents_only)
    }

    pub fn describe(&self, role: Role) -> rmcp::model::Tool {
        let property = |parameter: &Parameter| {
            let mut schema = parameter.kind.schema();
            schema["description"] = parameter.about.into();
            (parameter.name.to_owned(), schema)
        };
        let required = self.parameters(role).filter(|parameter| parameter.required);
        let schema = JsonObject::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), self.parameters(role).map(property).collect()),
            ("required".into(), required.map(|parameter| parameter.name).collect()),
        ]);
        let hints = ToolAnnotations::new()
            .read_only(self.effect == Effect::Reads)
            .destructive(self.effect == Effect::Destroys)
            .open_world(false);
        rmcp::model::Tool::new(self.name, self.about, schema).with_annotations(hints)
    }
}
