//! A board on PostgreSQL. Each test starts a server of its own.

mod connection;
mod desk;
mod fleet;
mod followers;
mod heartbeats;
mod journal;
mod landing;
mod long_writes;
mod moving;
mod other_hosts;
mod outages;
mod placement;
mod poolers;
mod rig;
mod standbys;
mod storm;
mod tls;
