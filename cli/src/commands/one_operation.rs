//! Commands with no logic of their own.

/// Declares commands whose arguments are the fields of the operation of the same name. Each performs it, and reports
/// the outcome.
macro_rules! one_operation {
    ($($name:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty,)* })*) => {$(
        #[derive(clap::Args)]
        pub struct $name {
            $($(#[$attribute])* $field: $kind,)*
        }

        impl $name {
            pub fn run(self, session: &mut crate::session::Session) -> ops::board::Result<()> {
                session.perform_and_report(ops::operations::$name { $($field: self.$field),* })
            }
        }
    )*};
}
pub(super) use one_operation;
