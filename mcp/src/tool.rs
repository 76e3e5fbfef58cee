//! An operation as a tool. One list of parameters gives both its schema and the check of its arguments.

use ops::api::{Access, Callers, Entry, Field, Kind};
use rmcp::model::{JsonObject, ToolAnnotations};
use serde_json::Value;

/// Whom a server speaks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Run,
    Agent,
}

/// The parameters that the server itself takes, and no operation gets.
pub const OWN_TASK: &str = "own task";
pub const OFFSET: &str = "offset";

#[derive(Clone, Copy)]
pub struct Tool {
    pub entry: &'static Entry,
    pub declared: ops::api::Tool,
}

pub struct Parameter {
    /// Under the name that a model knows.
    pub field: Field,
    /// The name of the field that it fills.
    pub fills: String,
}

impl Tool {
    pub fn all() -> impl Iterator<Item = Self> {
        ops::operations::ALL.iter().filter_map(|entry| Some(Self { entry, declared: entry.declared.tool? }))
    }

    pub fn serves(&self, role: Role) -> bool {
        role == Role::Agent || !self.declared.agents_only
    }

    pub fn is_for_a_run(&self) -> bool {
        self.entry.declared.callers == Callers::Runs
    }

    pub fn parameters(&self, role: Role) -> Vec<Parameter> {
        let fields = self.entry.fields();
        let declared = |argument: &&str| {
            let argument = argument
                .strip_suffix('*')
                .map_or(Some(*argument), |rest| (role == Role::Agent).then_some(rest))?;
            let (name, fills) =
                argument.split_once('=').unwrap_or((argument, argument.trim_end_matches("_id")));
            let field = fields
                .iter()
                .find(|field| field.name == fills)
                .expect("a tool's arguments are its operation's fields");
            Some(Parameter { field: Field { name: name.into(), ..field.clone() }, fills: fills.into() })
        };
        let own = |fills: &str, name, kind, about| Parameter {
            field: Field::optional(name, kind, about),
            fills: fills.into(),
        };
        let task = "Your own task. Needed only if you are working on several.";
        let offset = "Only if a result was `truncated`: read all its JSON text in pieces, from 0.";
        (self.declared.arguments.iter().filter_map(declared))
            .chain(self.is_for_a_run().then(|| own(OWN_TASK, "task_id", Kind::Id("task".into()), task)))
            .chain(
                self.declared.paged.then(|| own(OFFSET, OFFSET, Kind::Integer(0..=u64::MAX.into()), offset)),
            )
            .collect()
    }

    pub fn describe(&self, role: Role) -> rmcp::model::Tool {
        let fields: Vec<Field> = self.parameters(role).into_iter().map(|parameter| parameter.field).collect();
        let property = |field: &Field| {
            let mut schema = field.flat_schema();
            schema["description"] = field.about.as_str().into();
            (field.name.clone(), schema)
        };
        let required = fields.iter().filter(|field| field.required).map(|field| field.name.as_str());
        let schema = JsonObject::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), fields.iter().map(property).collect()),
            ("required".into(), required.collect::<Value>()),
        ]);
        // Clients decide by these whether to ask their user first.
        let hints = ToolAnnotations::new()
            .read_only(self.entry.declared.access == Access::Reads)
            .destructive(self.declared.destroys)
            .open_world(false);
        rmcp::model::Tool::new(self.declared.name, self.declared.about, schema).with_annotations(hints)
    }
}
