//! Usage from an agent's own SQLite database.

use std::path::PathBuf;

use board::{Dollars, Spend};
use rusqlite::{Connection, OpenFlags};

pub struct Database {
    path: PathBuf,
    query: String,
    /// What the conversation had spent before this launch.
    before: Spend,
}

impl Database {
    /// With a conversation that is `resumed` comes what the board has counted of it.
    pub fn new(path: PathBuf, query: String, resumed: Option<(&String, Spend)>) -> Self {
        let database = Self { path, query, before: Spend::default() };
        Self {
            before: resumed.map(|(id, counted)| database.spent(id).unwrap_or(counted)).unwrap_or_default(),
            ..database
        }
    }

    /// It is opened afresh each time, since the agent makes it and may replace it.
    pub fn spent(&self, conversation: &str) -> rusqlite::Result<Spend> {
        if !self.path.is_file() {
            return Ok(Spend::default());
        }
        let connection = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let (tokens, cost): (f64, f64) =
            connection.query_row(&self.query, [conversation], |row| row.try_into())?;
        Ok(Spend { tokens: tokens as u64, cost_usd: Dollars::new(cost).unwrap_or_default() }
            .since(self.before))
    }
}
