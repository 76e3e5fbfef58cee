//! A profile's `[agent]` table: how a coding agent is started, and what its events mean.
//!
//! No agent is known to the code. Whatever sets one apart is in its preset.

mod confined;
mod events;
mod field;
mod reset;
mod table;
mod template;

pub use confined::{AgentFolder, AgentNeeds};
pub use events::{ParsedEvent, SpendScope, Verdict};
pub use table::{Agent, SetUp};
pub use template::Template;
