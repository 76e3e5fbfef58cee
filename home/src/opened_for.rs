//! Who a home is opened for, and what they know of the way to its board.

use std::path::PathBuf;
use std::sync::Arc;

use board::Span;
use serde::{Deserialize, Serialize};
use stores::postgres::Address;

/// Who opens the board, which decides how long an outage is sat out.
#[derive(Debug, Clone, Default)]
pub enum OpenedFor {
    #[default]
    Operator,
    Run,
    /// With the saved address as it was at first, here and below. It goes when its daemon stops.
    WebServer(Option<Arc<SavedAddress>>),
    Stop(Option<Arc<SavedAddress>>),
    /// With the board that it started on. `None` is the home's own.
    Daemon(Option<Arc<SharedBoard>>),
}

#[derive(Debug, Clone)]
pub struct SharedBoard {
    pub address: Address,
    pub lease: Span,
    /// What a process without this one's environment would need to get there.
    pub saved: Option<SavedAddress>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedAddress {
    pub url: Option<String>,
    /// The address that the password is for, so that it is never sent to another.
    pub of: String,
    pub password: Option<String>,
    pub password_list: Option<PathBuf>,
}

impl std::fmt::Debug for SavedAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.of)
    }
}
