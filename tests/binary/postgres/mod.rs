//! A board on PostgreSQL. Each test starts a server of its own.

mod rig;
