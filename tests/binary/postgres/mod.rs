//! A board on PostgreSQL. Each test starts a server of its own.

mod connection;
mod fleet;
mod followers;
mod journal;
mod outages;
mod placement;
mod rig;
mod storm;
mod tls;
