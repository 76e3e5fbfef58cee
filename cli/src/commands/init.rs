//! `drover init`

use std::io::{self, Write};
use std::path::Path;

use ops::board::{Error, Result, text};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Init {}

impl Init {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("set up a home")?;
        let home = session.home()?;
        let (mut created, mut kept) = (Vec::new(), Vec::new());
        for (name, content) in ops::profiles::STARTER_FILES {
            let path = home.path().join(name);
            let is_new = create(&path, content)
                .map_err(|error| Error::io(format_args!("write {}", path.display()), error))?;
            if is_new { &mut created } else { &mut kept }.push(path);
        }
        if session.out.json {
            return session
                .out
                .value(&serde_json::json!({ "home": home.path(), "created": created, "kept": kept }));
        }
        for path in &created {
            session.out.line(format_args!("created {}", path.display()))?;
        }
        for path in &kept {
            session.out.line(format_args!("kept {}, which was already there", path.display()))?;
        }
        session.out.line("\nNext:")?;
        if session.globals.home.is_some() {
            let path = text::command_line(&[home.path().display().to_string()]);
            session.out.line(format_args!("  export DROVER_HOME={path}"))?;
        }
        session.out.line(
            "  drover start\n  \
             id=$(drover add 'Say hello' --profile example)\n  \
             drover wait $id && drover logs $id\n  \
             drover doctor",
        )
    }
}

/// Writes the file unless its name is taken. A running daemon never sees half of it.
fn create(path: &Path, content: &str) -> io::Result<bool> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    let folder = path.parent().unwrap_or(path);
    ops::sys::create_private_dir(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content.as_bytes())?;
    match draft.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(refused) => Err(refused.error),
    }
}
