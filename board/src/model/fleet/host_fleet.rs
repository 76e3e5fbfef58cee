//! The profiles and receivers that each host of a shared board has.

use serde::{Deserialize, Serialize};

use crate::model::record::{Record, Shelf};
use crate::{Fleet, HostId};

/// A host's fleet, as its daemon last read it from that host's files.
#[derive(Serialize, Deserialize)]
pub struct HostFleet {
    pub host: HostId,
    pub fleet: Fleet,
}

impl Record for HostFleet {
    const SHELF: Shelf = Shelf::HostFleet;

    fn key(&self) -> String {
        self.host.to_string()
    }
}

/// Changes whenever an offer does, so that a connection reads the offers only then.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostFleetsVersion(pub u64);

impl HostFleetsVersion {
    pub const KEY: &str = "offers";
}

impl Record for HostFleetsVersion {
    const SHELF: Shelf = Shelf::Fleet;

    fn key(&self) -> String {
        Self::KEY.into()
    }
}
