//! `drover export`

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::os::fd::AsFd;
use std::path::Path;

use ops::board::{Code, Error, Result};
use ops::home::Home;
use ops::profiles::Config;
use ops::stores::copy::Contents;

use crate::print::output::{write_failed, write_json};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Export {}

impl Export {
    pub fn run(self, session: &mut Session) -> Result<()> {
        super::backup::require_trust(session, "export the board")?;
        let home = session.home()?;
        let config = home.config();
        let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
        let contents = if stdout.is_ok_and(|stdout| stdout.is_file()) {
            ops::admin::copies::export(&home, &config, &mut |line| session.out.value(line))?
        } else {
            // A reader may stall for ever, and the database could reuse no space while its transaction waited.
            // The home's disk comes second, since filling it would stop the fleet.
            let (contents, mut spooled) = match spool(&home, &config, &std::env::temp_dir()) {
                Err(error) if matches!(error.code, Code::DiskFull | Code::Io) => {
                    spool(&home, &config, home.path())
                }
                spooled => spooled,
            }?;
            io::copy(&mut spooled, session.out.raw()).map_err(write_failed)?;
            contents
        };
        super::backup::note_missing(session, &contents);
        Ok(())
    }
}

/// The whole export, in a file in `folder` that has no name.
fn spool(home: &Home, config: &Config, folder: &Path) -> Result<(Contents, File)> {
    let failed = |error| {
        let doing = format!("hold the export in {} (a file as stdout needs no such room)", folder.display());
        Error::io(doing, error)
    };
    let mut file = BufWriter::new(tempfile::tempfile_in(folder).map_err(failed)?);
    let contents =
        ops::admin::copies::export(home, config, &mut |line| write_json(&mut file, line).map_err(failed))?;
    let mut file = file.into_inner().map_err(|error| failed(error.into_error()))?;
    file.rewind().map_err(failed).map(|()| (contents, file))
}
