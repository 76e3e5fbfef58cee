//! The profiles and receivers that each host of a shared board has.

use serde::{Deserialize, Serialize};

use crate::model::record::Shelf;
use crate::{Fleet, HostId, record};

/// A host's fleet, as its daemon last read it from that host's files.
#[derive(Serialize, Deserialize)]
pub struct HostFleet {
    pub host: HostId,
    pub fleet: Fleet,
}

record!(HostFleet, Shelf::HostFleet, key: |it| it.host.to_string());

/// Changes whenever an offer does, so that a connection reads the offers only then.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostFleetsVersion(pub u64);

impl HostFleetsVersion {
    pub const KEY: &str = "offers";
}

record!(HostFleetsVersion, Shelf::Fleet, key: |_| Self::KEY.into());
