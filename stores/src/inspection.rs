//! Looking a board over without making, migrating or changing it.

use std::fmt;
use std::path::Path;

use board::records::{ClockStep, StoredLogEnd, UploadChunk};
use board::rules::tallies;
use board::store::format::Opener;
use board::store::{RunQuery, Shelf, Store, damaged};
use board::{HostFleet, HostFleetsVersion, HostState, LeaseExtension, Result, Run, Upload};
use serde::de::DeserializeOwned;

use crate::copy::shelves;
use crate::moving::Receipt;
use crate::postgres::{Address, Postgres, Timeouts};
use crate::sqlite::Sqlite;
use crate::stream::{self, Row, RowCounts};

/// A connection that only reads.
pub struct Inspection {
    database: Database,
    name: String,
}

enum Database {
    Sqlite(Box<Sqlite>),
    Postgres(Box<Postgres>),
}

impl Inspection {
    /// `None` if the board has yet to be made. One of an older format is read as it is.
    pub fn of_sqlite(path: &Path) -> Result<Option<Self>> {
        let store = Sqlite::open_to_read(path).map_err(|error| error.within(path.display()))?;
        let name = path.file_name().unwrap_or_default().display().to_string();
        Ok(store.map(|store| Self { database: Database::Sqlite(Box::new(store)), name }))
    }

    /// As `of_sqlite`. It is an error if older hosts keep the board from `opener`.
    pub fn of_postgres(address: Address, timeouts: Timeouts, opener: &Opener) -> Result<Option<Self>> {
        let name = address.to_string();
        let store = Postgres::open_to_read(address, timeouts, opener)?;
        Ok(store.map(|store| Self { database: Database::Postgres(Box::new(store)), name }))
    }

    /// Has SQLite check its pages and indexes, then decodes every row. It stops at the first damage.
    pub fn read_everything(&self) -> Result<RowCounts> {
        self.read(|store| {
            if let Database::Sqlite(file) = &self.database {
                file.check_with_indexes()?;
            }
            let mut counts = RowCounts::default();
            stream::each(store, &mut |row| decodes(&row).and_then(|()| counts.add(&row)))?;
            store.census().map(|_| counts)
        })
    }

    /// Whether anything has ever happened on the board.
    pub fn has_history(&self) -> Result<bool> {
        self.read(|store| store.last_seq()).map(|seq| seq > 0)
    }

    pub fn lock_holder(&self) -> Result<Option<board::store::LockSession>> {
        self.read(|store| store.lock_holder())
    }

    pub fn open_runs(&self) -> Result<Vec<Run>> {
        self.read(|store| store.runs(&RunQuery::Open))
    }

    fn read<T>(&self, look: impl FnOnce(&dyn Store) -> Result<T>) -> Result<T> {
        let store: &dyn Store = match &self.database {
            Database::Sqlite(store) => &**store,
            Database::Postgres(store) => &**store,
        };
        store.begin_read()?;
        let seen = look(store);
        store.rollback();
        seen
    }
}

/// The stream has decoded all but the records.
fn decodes(row: &Row) -> Result<()> {
    fn is<T: DeserializeOwned>(doc: &str) -> Result<(), String> {
        serde_json::from_str::<T>(doc).map(drop).map_err(|error| error.to_string())
    }
    let Row::Record { shelf, key, doc, .. } = row else { return Ok(()) };
    // An import knows the types of the records that copies hold. These are the rest.
    let read = match (shelf, key.as_str()) {
        (Shelf::Counter, _) => is::<u64>(doc),
        (Shelf::Fleet, HostFleetsVersion::KEY) => is::<HostFleetsVersion>(doc),
        (Shelf::Fleet, ClockStep::KEY) => is::<ClockStep>(doc),
        (Shelf::LogEnd, _) => is::<StoredLogEnd>(doc),
        (Shelf::Upload, _) => is::<Upload>(doc),
        (Shelf::UploadChunk, _) => is::<UploadChunk>(doc),
        (Shelf::Receipt, _) => is::<Receipt>(doc),
        (Shelf::Host, _) => is::<HostState>(doc),
        (Shelf::Extension, _) => is::<LeaseExtension>(doc),
        (Shelf::Forge, _) => is::<board::ForgeState>(doc),
        (Shelf::HostFleet, _) => is::<HostFleet>(doc),
        (Shelf::Tally, tallies::EDITION) => is::<tallies::Edition>(doc),
        (Shelf::Tally, _) => is::<tallies::Block>(doc),
        (&copied, _) => serde_json::from_str(doc)
            .map_err(|error| error.to_string())
            .and_then(|fields| shelves::parse(copied, &fields).map(drop).map_err(|error| error.message)),
    };
    read.map_err(|error| damaged(format_args!("{} {key}: {error}", <&str>::from(shelf))))
}

impl fmt::Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
