//! A sandbox's own database, on one server that all the tests of a program share.

use std::io::{Read, Write};
use std::process::{ChildStdin, Stdio};
use std::sync::OnceLock;

use super::Server;

/// "drover" in ASCII.
const WRITERS_LOCK: u64 = 0x6472_6f76_6572;
/// SQLite's function of that name, for a path of plain keys and a string.
const JSON_SET: &str =
    "CREATE OR REPLACE FUNCTION public.json_set(doc text, path text, value text) RETURNS text
    RETURN jsonb_set(doc::jsonb, string_to_array(substr(path, 3), '.'), to_jsonb(value))::text";

/// Dropping it deletes it.
pub struct Database {
    pub url: String,
    server: &'static Server,
}

impl Database {
    /// A new database, if `DROVER_TEST_BOARD` is `postgres`.
    pub(crate) fn if_asked_for() -> Option<Self> {
        // It is never dropped. Its warden stops it when the program ends.
        static SHARED: OnceLock<Server> = OnceLock::new();
        match std::env::var("DROVER_TEST_BOARD").unwrap_or_default().as_str() {
            "" | "sqlite" => return None,
            "postgres" => {}
            other => panic!("DROVER_TEST_BOARD is `{other}`, and must be `sqlite` or `postgres`"),
        }
        let start = || {
            Server::builder().setting("max_connections", "1000").setting("shared_buffers", "128MB").start()
        };
        let server = SHARED.get_or_init(|| start().expect("DROVER_TEST_BOARD=postgres needs PostgreSQL"));
        Some(Self { url: server.database(), server })
    }

    /// Runs SQL on the board's tables, as `Server::sql` does. It may call `json_set`.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.server.sql_at(&self.url, &format!("{JSON_SET}; SET search_path = drover, public; {sql}"))
    }

    pub(crate) fn lock(&self) -> ChildStdin {
        self.server.lock(&self.url)
    }

    /// Where psql is, for a test in another language.
    pub fn psql(&self) -> std::path::PathBuf {
        self.server.programs.join("psql")
    }

    /// All that it holds, as text.
    pub fn dump(&self) -> String {
        self.server.dump(&self.url)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let name = self.url.rsplit('/').next().unwrap_or_default();
        let drop = format!("DROP DATABASE {name} WITH (FORCE)");
        let _ = self.server.psql(&self.server.url()).args(["-c", &drop]).output();
    }
}

impl Server {
    /// Takes the writers' lock of the board at `url`, in a session that ends when its input is dropped.
    pub fn lock(&self, url: &str) -> ChildStdin {
        let mut psql = self.psql(url);
        let mut psql = psql.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("psql starts");
        let mut input = psql.stdin.take().expect("piped");
        writeln!(input, "SELECT pg_advisory_lock({WRITERS_LOCK});").expect("psql reads");
        psql.stdout.as_mut().expect("piped").read_exact(&mut [0]).expect("the lock is granted");
        std::thread::spawn(move || psql.wait());
        input
    }
}
