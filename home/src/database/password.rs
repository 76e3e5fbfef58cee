//! The files that may hold the password of a PostgreSQL board.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use board::{Code, Result, limits};
use stores::postgres::Address;

/// The text of a plain file in which the mode bits `forbidden` are clear.
fn read_private(path: &Path, forbidden: u32) -> Result<String, String> {
    let shown = path.display();
    match path.metadata() {
        Err(error) => Err(format!("cannot read {shown}: {error}; put the password there, with mode 600")),
        // Opening a named pipe would wait for ever.
        Ok(file) if !file.is_file() => Err(format!("{shown} is not a plain file")),
        Ok(file) if file.mode() & forbidden != 0 => Err(format!("others can read {shown}; `chmod 600` it")),
        Ok(_) => profiles::file::read(path, limits::SETTINGS_FILE).map_err(|error| error.message),
    }
}

/// The first line of `board_password_file`.
pub fn in_file(path: &Path) -> Result<String> {
    let empty = || format!("the first line of {} is empty; put the password there", path.display());
    let first_line = |text: String| text.lines().next().filter(|line| !line.is_empty()).map(str::to_owned);
    let password = read_private(path, 0o044).and_then(|text| first_line(text).ok_or_else(empty));
    password.map_err(|why| Code::InvalidSettings.error(format!("board_password_file: {why}")))
}

/// The password for `address` in a `.pgpass` file. Like libpq, it passes over a file that is not private.
pub fn in_list(path: &Path, address: &Address) -> Option<String> {
    look_up(&read_private(path, 0o077).ok()?, address)
}

fn look_up(list: &str, address: &Address) -> Option<String> {
    address.hosts().find_map(|(host, port)| {
        list.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
            let [hosts, ports, databases, users, password, ..] = &fields(line)[..] else { return None };
            let here = hosts.admits(host) || (host.starts_with('/') && hosts.text == "localhost");
            let fits = here
                && ports.admits(&port.to_string())
                && databases.admits(address.database())
                && users.admits(address.user());
            fits.then(|| password.text.clone())
        })
    })
}

#[derive(Default)]
struct Field {
    text: String,
    escaped: bool,
}

impl Field {
    fn admits(&self, value: &str) -> bool {
        self.text == value || (self.text == "*" && !self.escaped)
    }
}

/// Colons part the fields, and a backslash takes the next character as it is.
fn fields(line: &str) -> Vec<Field> {
    let (mut fields, mut field, mut rest) = (Vec::new(), Field::default(), line.chars());
    while let Some(c) = rest.next() {
        match c {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => {
                field.text.push(rest.next().unwrap_or(c));
                field.escaped = true;
            }
            _ => field.text.push(c),
        }
    }
    fields.push(field);
    fields
}

#[test]
fn list_is_read_as_libpq_reads_it() {
    let list = "#*:*:*:*:no\nshort:line\ndb:1:work:ann:a\\:b\\\\c:rest\r\n\\*:*:*:bob:no\n\\:\\:1:*:*:*:six\n\
                localhost:5432:*:*:local\n*:*:work:*:any\n*:*:work:ann:later\n";
    for (place, password) in [
        ("ann@db:1/work", Some("a:b\\c")),
        ("ann@db:2/work", Some("any")),
        ("bob@db/other", None),
        ("bob@[::1]/other", Some("six")),
        ("bob@%2Frun/other", Some("local")),
        ("bob@db,localhost/other", Some("local")),
    ] {
        let address = Address::parse(&format!("postgres://{place}")).unwrap();
        assert_eq!(look_up(list, &address).as_deref(), password, "{place}");
    }
}
