//! The JSON Schemas of the operations' inputs and outputs, in the plain form that code generators take best.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, ReplaceBoolSchemas, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value};

use super::declaration::Entry;

/// Gives out schemas, and collects the named ones that they refer to.
pub struct Schemas {
    inputs: SchemaGenerator,
    outputs: SchemaGenerator,
}

impl Schemas {
    /// `place` is where in the document the named schemas will stand.
    pub fn new(place: &'static str) -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.definitions_path = place.into());
        Self { inputs: settings.clone().for_deserialize().into(), outputs: settings.for_serialize().into() }
    }

    pub fn input(&mut self, entry: &Entry) -> Value {
        plain((entry.input)(&mut self.inputs))
    }

    pub fn output(&mut self, entry: &Entry) -> Value {
        plain((entry.output)(&mut self.outputs))
    }

    pub fn output_of<T: JsonSchema>(&mut self) -> Value {
        plain(self.outputs.subschema_for::<T>())
    }

    pub fn into_named(mut self) -> Map<String, Value> {
        let named =
            self.inputs.take_definitions(false).into_iter().chain(self.outputs.take_definitions(false));
        named.filter_map(|(name, schema)| Some((name, plain(schema.try_into().ok()?)))).collect()
    }
}

fn plain(mut schema: Schema) -> Value {
    let mut booleans = ReplaceBoolSchemas::default();
    booleans.skip_additional_properties = true;
    booleans.transform(&mut schema);
    RecursiveTransform(simplify).transform(&mut schema);
    schema.to_value()
}

fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    // These follow from Rust's types, and are no part of the interface.
    schema.retain(|keyword, _| {
        !["default", "minimum", "maximum", "minItems", "maxItems", "readOnly"].contains(&keyword.as_str())
    });
    if let Some(tag) = schema.shift_remove("const") {
        schema.insert("enum".into(), vec![tag].into());
    }
    schema.retain(|keyword, value| keyword != "format" || value != "name");
    let Some(Value::Array(variants)) = schema.shift_remove("oneOf") else { return };
    // An enum whose variants have comments comes as a choice of constants.
    let names = |variant: &Value| {
        variant["enum"].as_array().cloned().or_else(|| Some(vec![variant.get("const")?.clone()]))
    };
    match variants.iter().map(names).collect::<Option<Vec<_>>>() {
        Some(names) => {
            schema.extend([("type".into(), "string".into()), ("enum".into(), names.concat().into())])
        }
        None => _ = schema.insert("anyOf".into(), variants.into()),
    }
}
