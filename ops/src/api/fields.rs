//! The fields of an operation's input, for the front ends that get them one by one, or as text.

use std::ops::RangeInclusive;

use board::{Code, Result, text};
use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    /// It holds a list of that kind.
    pub many: bool,
    pub required: bool,
    pub about: String,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    Text,
    /// Of an agent, a profile or a schedule.
    Name,
    /// Of a task, a run or the like.
    Id(String),
    Integer(RangeInclusive<i128>),
    Flag,
    /// JSON of the caller's own choosing.
    Data,
}

impl Field {
    pub fn optional(name: &str, kind: Kind, about: &str) -> Self {
        Self { name: name.into(), kind, many: false, required: false, about: about.into() }
    }

    pub(super) fn all_of(input: fn(&mut SchemaGenerator) -> Schema) -> Vec<Self> {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        let input = input(&mut settings.into_generator()).to_value();
        let field = |(name, schema): (&String, &Value)| Self {
            many: schema.get("items").is_some(),
            required: input["required"].as_array().is_some_and(|names| names.contains(&json!(name))),
            ..Self::optional(
                name,
                Kind::of(schema.get("items").unwrap_or(schema)),
                schema["description"].as_str().unwrap_or_default(),
            )
        };
        input["properties"].as_object().into_iter().flatten().map(field).collect()
    }

    /// It has one plain type, since some MCP clients drop a tool whose schema has references or unions.
    pub fn flat_schema(&self) -> Value {
        let one = match self.kind {
            Kind::Text | Kind::Name => json!({ "type": "string" }),
            Kind::Id(_) | Kind::Integer(_) => json!({ "type": "integer" }),
            Kind::Flag => json!({ "type": "boolean" }),
            Kind::Data => json!({ "type": "object", "additionalProperties": true }),
        };
        if self.many { json!({ "type": "array", "items": one }) } else { one }
    }

    /// The value, or one item of the list, that `given` spells.
    pub fn read(&self, given: &str) -> Result<Value> {
        let unfit = |wanted: &str| {
            Code::InvalidInput.error(format!(
                "`{}` cannot be {}; give {wanted}",
                self.name,
                text::quote(given)
            ))
        };
        match &self.kind {
            Kind::Text | Kind::Name | Kind::Data => Ok(given.into()),
            Kind::Id(noun) => board::parse_id(given.trim(), noun)
                .map(Value::from)
                .map_err(|error| error.within(format_args!("`{}`", self.name))),
            Kind::Integer(range) => {
                let number = given.trim().parse().ok().filter(|number| range.contains(number));
                let most =
                    if *range.end() == u64::MAX.into() { "up".into() } else { format!("to {}", range.end()) };
                number
                    .map(|number: i128| json!(number))
                    .ok_or_else(|| unfit(&format!("a whole number from {} {most}", range.start())))
            }
            Kind::Flag => match given {
                "true" | "1" => Ok(true.into()),
                "false" | "0" => Ok(false.into()),
                _ => Err(unfit("true or false")),
            },
        }
    }
}

impl Kind {
    fn of(schema: &Value) -> Self {
        // An enum with a described variant is a choice among strings, and an optional one is a choice between that and null.
        if let Some(first) = schema["oneOf"].get(0).or(schema["anyOf"].get(0))
            && Self::of(first) == Self::Text
        {
            return Self::Text;
        }
        // That of an optional field is a list, which ends in "null".
        let kind = schema["type"].get(0).unwrap_or(&schema["type"]);
        let format = schema["format"].as_str().unwrap_or_default();
        match (kind.as_str(), format.strip_suffix("-id")) {
            (_, Some(noun)) => Self::Id(noun.into()),
            (Some("integer"), None) => {
                let (least, most): (i128, i128) = match format {
                    "int32" => (i32::MIN.into(), i32::MAX.into()),
                    "uint32" => (0, u32::MAX.into()),
                    _ => (0, u64::MAX.into()),
                };
                let stated = |bound: &str| schema[bound].as_i64().map(i128::from);
                Self::Integer(stated("minimum").unwrap_or(least)..=stated("maximum").unwrap_or(most))
            }
            (Some("boolean"), None) => Self::Flag,
            (Some(_), None) if format == "name" => Self::Name,
            (Some(_), None) => Self::Text,
            (None, None) => Self::Data,
        }
    }
}

/// Reads an object. Left to itself, serde would take an array's items for the fields in order.
pub fn from_object<T: DeserializeOwned>(object: Value) -> Result<T> {
    if !object.is_object() {
        return Code::InvalidInput.fail("expected a JSON object");
    }
    serde_path_to_error::deserialize(object).map_err(|error| {
        let problem = Code::InvalidInput.error(profiles::file::explain(&error.inner().to_string()));
        let field = text::quote(&error.path().to_string());
        // The complaint about an unknown field names it already.
        if error.path().iter().len() == 0 || problem.message.contains(&field) {
            problem
        } else {
            problem.within(field)
        }
    })
}
