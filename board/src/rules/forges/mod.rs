//! Pull requests and issues. Talking to the forge is the daemon's part; what follows for the tasks is decided here.

pub mod issues;
pub mod pulls;
pub mod standing;
