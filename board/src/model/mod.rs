//! What a board holds: plain data, which knows nothing of transactions. Most of it is stored as JSON, so a
//! field's name is part of the board's format.

mod agent;
mod comment;
mod effect;
mod event;
mod event_text;
mod fleet;
mod forge;
mod host;
mod ids;
mod landing;
mod lock;
mod message;
mod opened;
mod question;
pub(crate) mod record;
mod request;
mod review;
mod run;
pub mod schedule;
mod search;
mod selection;
mod spend;
mod task;

pub use agent::*;
pub use comment::*;
pub use effect::*;
pub use event::*;
pub use fleet::*;
pub use forge::*;
pub use host::*;
pub use ids::*;
pub use landing::*;
pub use lock::*;
pub use message::*;
pub use opened::*;
pub use question::*;
pub use request::*;
pub use review::*;
pub use run::*;
pub use search::Search;
pub use selection::*;
pub use spend::*;
pub use task::*;
