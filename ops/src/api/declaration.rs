//! The one place where an operation says what it is. HTTP's routes, MCP's tools and their schemas follow from it.

use board::{Answer, Error, Request, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::fields::{Field, from_object};
use crate::client::{Access, Client, Receipt};

/// Something that a caller can ask of a home. The type is its input, and the type's doc comment its summary.
pub trait Operation: Sized {
    type Output: Serialize;
    const DECLARED: Declaration;

    fn perform(self, client: &mut Client) -> Result<Self::Output>;

    /// Makes this operation's write, in the way that it has declared.
    fn write(client: &mut Client, request: &Request) -> Result<Answer> {
        client.write(Self::DECLARED.access, request)
    }

    /// Reads the input from JSON.
    fn parse(input: Value) -> Result<Self>
    where
        Self: DeserializeOwned,
    {
        from_object(input)
    }
}

#[derive(Clone, Copy)]
pub struct Declaration {
    /// Its `operationId` in the OpenAPI document.
    pub name: &'static str,
    pub callers: Callers,
    pub access: Access,
    pub route: Option<Route>,
    pub tool: Option<Tool>,
}

/// Who may ask at all. The board's rules enforce this, and narrow it further: to a task's owner, for example.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callers {
    Anyone,
    Operator,
    Agents,
    OperatorAndAgents,
    AgentsAndRuns,
    /// A run, or an agent that speaks for its own.
    Runs,
}

/// Where HTTP serves it. The parameters of the path fill the input's first fields. The rest come from the query of a
/// `GET`, and otherwise from the body.
#[derive(Clone, Copy)]
pub struct Route {
    pub method: &'static str,
    /// Below `/api/v1`.
    pub path: &'static str,
    /// Fields that HTTP does not take.
    pub without: &'static [&'static str],
    /// It is answered with 201.
    pub creates: bool,
    /// The answer is the content of the file at the output's `path`.
    pub downloads: bool,
}

/// How MCP offers it to a model.
#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    /// The fields that it takes, each by its name with or without `_id`, or else as `argument=field`. Those that end
    /// in `*` are for agents alone.
    pub arguments: &'static [&'static str],
    pub about: &'static str,
    pub agents_only: bool,
    /// A result that is too long can be read in pieces.
    pub paged: bool,
    /// A client should ask its user first.
    pub destroys: bool,
}

impl Declaration {
    pub const fn new(name: &'static str, callers: Callers, access: Access) -> Self {
        Self { name, callers, access, route: None, tool: None }
    }

    /// Of an operation that only reads, and that anyone may ask for.
    pub const fn read(name: &'static str) -> Self {
        Self::new(name, Callers::Anyone, Access::Reads)
    }

    pub const fn route(self, route: Route) -> Self {
        Self { route: Some(route), ..self }
    }

    pub const fn get(self, path: &'static str) -> Self {
        self.route(Route::new("GET", path))
    }

    pub const fn post(self, path: &'static str) -> Self {
        self.route(Route::new("POST", path))
    }

    pub const fn tool(self, tool: Tool) -> Self {
        Self { tool: Some(tool), ..self }
    }
}

impl Route {
    pub const fn new(method: &'static str, path: &'static str) -> Self {
        Self { method, path, without: &[], creates: false, downloads: false }
    }
}

impl Tool {
    pub const fn new(name: &'static str, arguments: &'static [&'static str], about: &'static str) -> Self {
        Self { name, arguments, about, agents_only: false, paged: false, destroys: false }
    }

    pub const fn for_agents(
        name: &'static str,
        arguments: &'static [&'static str],
        about: &'static str,
    ) -> Self {
        Self { agents_only: true, ..Self::new(name, arguments, about) }
    }

    pub const fn paged(self) -> Self {
        Self { paged: true, ..self }
    }
}

/// An operation with its types erased, for a front end that speaks JSON.
pub struct Entry {
    pub declared: Declaration,
    pub(super) input: fn(&mut SchemaGenerator) -> Schema,
    pub(super) output: fn(&mut SchemaGenerator) -> Schema,
    perform: fn(&mut Client, Value) -> Result<Value>,
}

impl Entry {
    pub const fn of<O: Operation<Output: JsonSchema> + DeserializeOwned + JsonSchema>() -> Self {
        Self {
            declared: O::DECLARED,
            input: O::json_schema,
            output: SchemaGenerator::subschema_for::<O::Output>,
            perform: |client, input| {
                let output = O::parse(input)?.perform(client)?;
                serde_json::to_value(output).map_err(|error| Error::io("write JSON", error))
            },
        }
    }

    /// The fields of its input, in order.
    pub fn fields(&self) -> Vec<Field> {
        Field::all_of(self.input)
    }

    /// Performs it. A write that was committed succeeds, even if what it changed cannot be read back.
    pub fn call(&self, client: &mut Client, input: Value) -> Result<Value> {
        let outcome = (self.perform)(client, input);
        let receipt = client.receipt.take();
        outcome.or_else(|error| {
            let (receipt, note) = Receipt::in_place_of(error, receipt)?;
            client.notes.push(note);
            Ok(receipt.json)
        })
    }
}
