//! The secret that gives the operator's rights over HTTP.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

use ops::board::{Code, Error, Result};
use ops::home::Home;

const SHORTEST: usize = 16;

/// The home's token, made if it has none.
pub fn load(home: &Home) -> Result<String> {
    let path = home.web_token();
    let failed = |error| Error::io(format_args!("use {}", path.display()), error);
    if !path.exists() {
        create(home).map_err(failed)?;
    }
    let refuse = |why: &str| {
        Code::InvalidSettings.fail(format!("{} {why}; delete it to get a new token", path.display()))
    };
    let found = path.metadata().map_err(failed)?;
    if !found.is_file() || found.len() > 1024 {
        return refuse("is not a small, plain file");
    }
    if found.permissions().mode() & 0o077 != 0 {
        return refuse("is open to other users, and its mode must be 0600");
    }
    let token = String::from_utf8_lossy(&std::fs::read(&path).map_err(failed)?).trim().to_owned();
    // These stand for themselves in a URL and a header.
    if token.len() < SHORTEST
        || !token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    {
        return refuse(&format!(
            "must hold {SHORTEST} or more letters, digits, dots, dashes and underscores"
        ));
    }
    Ok(token)
}

/// The file appears whole, with mode 0600. Of two servers that start together, both take the first's.
fn create(home: &Home) -> io::Result<()> {
    let mut random = [0_u8; 32];
    getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
    let mut draft = tempfile::NamedTempFile::new_in(home.path())?;
    writeln!(draft, "{}", random.map(|byte| format!("{byte:02x}")).concat())?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(home.web_token()) {
        Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => Err(lost.error),
        Ok(_) | Err(_) => Ok(()),
    }
}
