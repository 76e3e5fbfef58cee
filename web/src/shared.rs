//! What all requests share.

use std::sync::Arc;

pub struct Shared {
    pub home: ops::home::Home,
    pub guard: crate::guard::Guard,
    pub boards: crate::boards::Boards,
    pub bodies: crate::bodies::Bodies,
    pub streams: Arc<crate::stream::Streams>,
    pub metrics: crate::metrics::Metrics,
}
