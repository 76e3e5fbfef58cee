//! What a file of operations needs to declare them.

pub(crate) use schemars::JsonSchema;
pub(crate) use serde::{Deserialize, Serialize};

pub(crate) use super::declaration::Callers::*;
pub(crate) use super::declaration::{Declaration, Operation, Route, Tool};
pub(crate) use crate::client::Access::*;
pub(crate) use crate::client::Client;

/// Declares operations. Each is `Input { fields } -> Output, declaration => function;` and its doc comment is its summary.
/// The comments of its fields describe them to a model, and in the OpenAPI document.
macro_rules! operations {
    ($(
        $(#[$about:meta])* $input:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty,)* } -> $output:ty,
        $declared:expr => $perform:expr;
    )*) => {$(
        $(#[$about])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $input {
            $($(#[$attribute])* pub $field: $kind,)*
        }

        impl Operation for $input {
            type Output = $output;
            const DECLARED: Declaration = $declared;

            fn perform(self, client: &mut Client) -> board::Result<$output> {
                let perform: fn(Self, &mut Client) -> board::Result<$output> = $perform;
                perform(self, client)
            }
        }
    )*};
}
pub(crate) use operations;
