//! A profile's `[agent]` table: how a coding agent is started, and what its events mean.
//!
//! No agent is known to the code. Whatever sets one apart is in its preset.

mod confined;
mod entry;
mod events;
mod field;
mod prices;
mod reset;
mod set_up;
mod table;
mod template;
mod usage;

pub use confined::{AgentFolder, AgentNeeds};
pub use entry::{SpendScope, TranscriptEntry};
pub use events::{ParsedEvent, Verdict};
pub use prices::{Prices, TokenUse};
pub use set_up::{SetUp, value_if_on};
pub use table::{Agent, LoginMethod, Protocol};
pub use template::Template;
pub use usage::{Usage, UsageSource};
