//! A throwaway PostgreSQL server on loopback, which does not outlive the test that started it.

mod database;
mod pgbouncer;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::port::Port;
use crate::processes::{self, Signal};

pub use database::Database;
pub use pgbouncer::PgBouncer;

/// The role in every URL. It is no superuser, and owns the database of the same name.
pub const USER: &str = "drover";
/// Distinctive, so that a test can look for it where it must not be.
pub const PASSWORD: &str = "w0mbat-Hush-7391";
/// `PASSWORD`, hashed in one round. The usual 4,096 would be most of what an unoptimised command does.
const QUICK_SECRET: &str = "SCRAM-SHA-256$1:ZHJvdmVyLXRlc3Qtc2FsdA==$zMHktFgQutq846o71zAVb3T5PeEl6umplzxa+lJmzMQ=:Z4f/oLYeN2fkfNjYnNvo/4m2OD/dpn+BaOi6VH7ec98=";
/// The user and group of the server, which refuses to run as root.
const NOBODY: u32 = 65534;

/// The server's parent, which sends it the signal named on its stdin. If stdin ends instead, the test
/// program has died, and the folder must go too. A server that has only just begun ignores signals.
const WARDEN: &str = r#"
    "$0" -D data >> log 2>&1 & server=$!
    echo "$server"
    read -r signal
    while kill -"${signal:-QUIT}" "$server"; do sleep 0.01; done
    [ -n "$signal" ] || rm -rf "$1"
"#;

/// A server that is yet to be started.
#[derive(Default)]
pub struct Builder {
    settings: String,
    files: Vec<(String, Vec<u8>)>,
    durable: bool,
}

impl Builder {
    /// Adds a line to postgresql.conf.
    pub fn setting(mut self, name: &str, value: &str) -> Self {
        self.settings += &format!("{name} = '{}'\n", value.replace('\'', "''"));
        self
    }

    /// Puts a private file in the data folder, such as a `pg_hba.conf`.
    pub fn file(mut self, name: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.to_owned(), content.into()));
        self
    }

    /// Offers TLS with this certificate and key, both PEM.
    pub fn tls(self, certificate: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        self.file("server.crt", certificate).file("server.key", key).setting("ssl", "on")
    }

    /// Takes none of the tests' short cuts: it syncs, and has the usual buffers and cost of a login.
    pub fn durable(self) -> Self {
        Self { durable: true, ..self }
    }

    /// Starts the server, or skips the test if PostgreSQL is not installed.
    pub fn start(self) -> Option<Server> {
        let Some(programs) = programs() else {
            crate::skip(std::thread::current().name().unwrap_or("a test"), "PostgreSQL is not installed");
            return None;
        };
        let (folder, port) = (private_folder(), Port::reserve());
        let data = folder.path().join("data");
        succeed(Command::new("cp").arg("-a").arg(template(programs)).arg(&data));
        let short_cuts = "fsync = off\nfull_page_writes = off\nshared_buffers = 16MB\njit = off\n";
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = '{}'\n\
             dynamic_shared_memory_type = mmap\nmax_connections = 200\ntimezone = UTC\n\
             log_line_prefix = '%m [%p] '\n{}{}",
            port.number,
            folder.path().display(),
            if self.durable { "" } else { short_cuts },
            self.settings
        );
        for (name, content) in self.files.into_iter().chain([("postgresql.conf".into(), settings.into())]) {
            let path = data.join(name);
            fs::write(&path, content).expect("a file can be written");
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).expect("it is ours");
            hand_over(&path);
        }
        let server = Server { programs, port, running: Mutex::default(), databases: 0.into(), folder };
        server.start_again();
        if self.durable {
            server.admin(&format!("ALTER ROLE {USER} PASSWORD '{PASSWORD}'"));
        }
        Some(server)
    }
}

/// Dropping it stops the server and deletes its files.
pub struct Server {
    programs: &'static Path,
    port: Port,
    /// The warden, and the server's pid.
    running: Mutex<Option<(Child, u32)>>,
    databases: AtomicUsize,
    folder: TempDir,
}

impl Server {
    /// Starts a server, or skips the test if PostgreSQL is not installed.
    pub fn start() -> Option<Self> {
        Self::builder().start()
    }

    pub fn builder() -> Builder {
        Builder::default()
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// The folder of its Unix socket, which also holds its data and its log.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The URL, with the password, of the empty database that every server begins with.
    pub fn url(&self) -> String {
        url(self.port(), USER)
    }

    /// Makes another empty database, and returns its URL.
    pub fn database(&self) -> String {
        let name = format!("board{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.admin(&format!("CREATE DATABASE {name} OWNER {USER}"));
        url(self.port(), &name)
    }

    /// Runs SQL in the database of `url()`, and returns the rows, a line each, with `|` between columns.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.sql_at(&self.url(), sql)
    }

    /// Like `sql`, in a database that `database` made.
    #[track_caller]
    pub fn sql_at(&self, url: &str, sql: &str) -> String {
        succeed(self.psql(url).args(["-c", sql]))
    }

    /// Like `sql`, as the superuser.
    #[track_caller]
    pub fn admin(&self, sql: &str) -> String {
        self.sql_at(&format!("postgres://postgres:{PASSWORD}@127.0.0.1:{}/{USER}", self.port()), sql)
    }

    /// psql, for a test that keeps a session open.
    pub fn psql(&self, url: &str) -> Command {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.env_clear().current_dir(self.folder()).args(["-XqAtw", "-v", "ON_ERROR_STOP=1", url]);
        psql
    }

    /// The SQL that makes the database at `url` again.
    pub fn dump(&self, url: &str) -> String {
        let mut dump = Command::new(self.programs.join("pg_dump"));
        succeed(dump.env_clear().env("PGOPTIONS", "-c bytea_output=escape").args(["--no-owner", url]))
    }

    /// All that the server has logged.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder().join("log")).unwrap_or_default()).into_owned()
    }

    /// Shuts down cleanly, as `pg_ctl stop` does: clients are told, and their transactions rolled back.
    pub fn stop(&self) {
        self.end("INT");
    }

    /// Kills every process of the server, with no word to its clients.
    pub fn crash(&self) {
        self.end("KILL");
    }

    /// Starts a stopped server on the same port, and waits until it takes connections.
    pub fn start_again(&self) {
        let mut running = self.running.lock().expect("no start has failed");
        assert!(running.is_none(), "the server is running");
        let pid_file = self.folder().join("data/postmaster.pid");
        let _ = fs::remove_file(&pid_file);
        let mut warden = unprivileged("/bin/sh", self.folder());
        warden.args(["-c", WARDEN]).arg(self.programs.join("postgres")).arg(self.folder());
        // In a group of its own, it survives the Ctrl-C that ends the tests.
        warden.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut warden = warden.spawn().expect("sh starts");
        let pid = BufReader::new(warden.stdout.take().expect("piped")).lines().next().and_then(Result::ok);
        let pid = pid.and_then(|pid| pid.parse().ok()).expect("the warden names the server");
        *running = Some((warden, pid));
        drop(running);
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let facts = fs::read_to_string(&pid_file).unwrap_or_default();
            if let [.., memory, "ready"] = facts.lines().map(str::trim).collect::<Vec<_>>()[..] {
                // Its one System V segment would outlive a SIGKILL. Marked now, it goes with its last user.
                succeed(Command::new("ipcrm").arg("-m").args(memory.split_whitespace().last()));
                return;
            }
            let starting = processes::is_alive(pid) && Instant::now() < deadline;
            assert!(starting, "the server did not start:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn end(&self, signal: &str) {
        let running = self.running.lock().unwrap_or_else(std::sync::PoisonError::into_inner).take();
        let Some((mut warden, _)) = running else { return };
        let _ = writeln!(warden.stdin.as_mut().expect("piped"), "{signal}");
        let _ = warden.wait();
        // A killed server leaves its backends, whose working folder is the data's.
        let data = self.folder().join("data");
        while processes::under(&data)
            .iter()
            .filter(|&&pid| processes::signal(&data, pid, Signal::KILL))
            .count()
            > 0
        {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- PostgreSQL's log\n{}", lines[lines.len().saturating_sub(20)..].join("\n"));
        }
        self.end("QUIT");
    }
}

pub(crate) fn url(port: u16, database: &str) -> String {
    format!("postgres://{USER}:{PASSWORD}@127.0.0.1:{port}/{database}")
}

/// The folder of the server's programs.
fn programs() -> Option<&'static Path> {
    static FOUND: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let configured = Command::new("pg_config").arg("--bindir").output().ok();
        let configured = configured.map(|said| String::from_utf8_lossy(&said.stdout).trim().into());
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        std::env::split_paths(&path)
            .chain(configured)
            .chain(versions.map(|version| version.path().join("bin")))
            .find(|folder| ["postgres", "initdb", "psql"].iter().all(|name| folder.join(name).is_file()))
    };
    FOUND.get_or_init(find).as_deref()
}

/// A data folder to copy, since `initdb` takes seconds. It is made once, and kept under target/.
fn template(programs: &Path) -> &'static Path {
    static TEMPLATE: OnceLock<PathBuf> = OnceLock::new();
    TEMPLATE.get_or_init(|| {
        let cache = crate::repository().join("target/postgres");
        fs::create_dir_all(&cache).expect("a folder can be made");
        let turn = File::create(cache.join("lock")).expect("a file can be made");
        turn.lock().expect("it can be locked");
        let version = succeed(Command::new(programs.join("postgres")).arg("--version"));
        let version = version.split(' ').nth(2).unwrap_or_default();
        let template = cache.join(format!("{version}-{}", rustix::process::geteuid().as_raw()));
        if !template.exists() {
            let (folder, draft) = (private_folder(), cache.join("draft"));
            initialise(programs, folder.path());
            let _ = fs::remove_dir_all(&draft);
            succeed(Command::new("cp").arg("-a").arg(folder.path().join("data")).arg(&draft));
            fs::rename(&draft, &template).expect("a folder can be renamed");
        }
        template
    })
}

fn initialise(programs: &Path, folder: &Path) {
    let script = format!(
        "CREATE ROLE {USER} LOGIN PASSWORD '{QUICK_SECRET}'\nCREATE DATABASE {USER} OWNER {USER}\n\
         ALTER ROLE postgres PASSWORD '{QUICK_SECRET}'\n"
    );
    for (name, content) in [("password", PASSWORD), ("roles.sql", &script)] {
        fs::write(folder.join(name), content).expect("a file can be written");
        hand_over(&folder.join(name));
    }
    let options = "-D data -U postgres -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync";
    succeed(unprivileged(programs.join("initdb"), folder).args(options.split(' ')));
    let mut alone = unprivileged(programs.join("postgres"), folder);
    alone.args(["--single", "-F", "-D", "data", "-c", "exit_on_error=on", "postgres"]);
    succeed(alone.stdin(File::open(folder.join("roles.sql")).expect("it was just written")));
}

/// A temporary folder that belongs to the server's user.
fn private_folder() -> TempDir {
    let folder = tempfile::Builder::new().prefix("drover-postgres-").rand_bytes(10).tempdir();
    folder.inspect(|folder| hand_over(folder.path())).expect("a temporary folder")
}

fn hand_over(path: &Path) {
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).expect("root may");
    }
}

fn unprivileged(program: impl AsRef<std::ffi::OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(folder);
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// Runs a program that must succeed, and returns its stdout, trimmed.
#[track_caller]
fn succeed(command: &mut Command) -> String {
    let outcome = crate::Outcome::from(command.output().expect("the program starts"));
    assert_eq!(outcome.code, 0, "{command:?}: {outcome:?}");
    outcome.stdout.trim().to_owned()
}
