//! Backups, exports and imports, and the boards of earlier releases.

mod backup;
mod export;
mod fixtures;
mod hermes;
mod restore;
mod rich;
mod upgrade;
