//! The task board: what a task, a run and a profile's seat are, and who may change what.
//!
//! Every front end applies the same rules through [`Board::apply`], and the dispatcher through the
//! methods of [`Tx`]. The rules are written once, in Rust, over the narrow [`store::Store`]
//! interface; a database adds SQL and no rules. This crate must not know about processes, async
//! runtimes or terminals, and it reads the time and draws random numbers only through
//! [`Surroundings`], so that a simulation can replay it exactly.

mod agent;
pub mod alert;
mod artifact;
mod base;
mod block;
mod board;
mod brief;
pub mod bytes;
mod check;
mod comment;
mod date;
mod draft;
mod effect;
mod error;
mod event;
mod exit;
mod fleet;
mod hold;
mod host;
mod ids;
pub mod inbox;
mod json_schema;
pub mod limits;
mod lock;
mod message;
mod narration;
mod offer;
mod outline;
mod question;
mod queue;
mod request;
mod rules;
mod run;
pub mod schedule;
mod spec;
mod spend;
pub mod stats;
mod stopwatch;
pub mod store;
mod task;
pub mod text;
mod time;
mod tx;
pub mod view;

pub use agent::{Agent, Standing};
pub use artifact::Artifact;
pub use base::{Base, Checkout};
pub use block::{Block, BlockCause};
pub use board::{Board, Surroundings};
pub use check::{Check, Verify};
pub use comment::Comment;
pub use draft::{After, Command, Draft};
pub use effect::{Effect, EffectOutcome, EffectState, Printed};
pub use error::{Class, Code, Error, Result};
pub use event::{Ending, Event, What};
pub use exit::{AgentNews, Exit, Fault, Leftover, Status, Trouble};
pub use fleet::{Fleet, Policy, RenewOn, RunLimits, Unroutable};
pub use hold::{Hold, HoldCause, ProfileState};
pub use host::{Host, HostLease, HostStanding, HostState, Tenure};
pub use ids::{CommentId, HostId, LaunchId, MessageId, Name, QuestionId, RunId, TaskId, Token, parse_id};
pub use lock::{Change, File, ForeignLock, Holder, Lock, LockFolders};
pub use message::Message;
pub use outline::Outline;
pub use question::{Question, QuestionState};
pub use queue::Queue;
pub use request::{Answer, Caller, Claimant, HostOrder, Request, Submission};
pub use rules::{Attendance, Line, LogEnd, Parcel, Progress, Purge, Purged, Vigil};
pub use run::{Reason, Run, RunState, Seat};
pub use spec::{Origin, Spec};
pub use spend::{Budget, Cap, Dollars, Spend};
pub use stopwatch::Stopwatch;
pub use task::{Task, TaskState};
pub use time::{Age, At, Span, Time};
pub use tx::Tx;

/// The kinds of record that only the rules use. A copy of the board has to check them too.
pub mod records {
    pub use crate::alert::Cursor;
    pub use crate::hold::FleetPause;
    pub use crate::host::{Departure, Extension};
    pub use crate::lock::Freed;
    pub use crate::message::Unread;
    pub use crate::offer::{Edition, Offer};
    pub use crate::rules::{Chunk, ClockStep, KeptEnd, Key, Outage, Reliance, Underway};
    pub use crate::task::Verdict;
}
