//! A board on PostgreSQL. Each test starts a server of its own.

mod afar;
mod connection;
mod desk;
mod fleet;
mod followers;
mod journal;
mod long_writes;
mod moving;
mod outages;
mod placement;
mod poolers;
mod rig;
mod standbys;
mod storm;
mod tls;
