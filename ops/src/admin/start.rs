//! Starting the daemon in the background.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::AsFd;

use board::{Error, Result};

/// Runs this program in the background with `arguments`, and returns its pid and all that it wrote
/// to stderr. A daemon closes stderr once it is ready, and a failed one by exiting.
pub fn start_detached(arguments: &[&str]) -> Result<(u32, String)> {
    sys::close_inherited_on_exec();
    let start = || {
        let null = sys::null_device()?;
        let (mut said, stderr) = io::pipe()?;
        let argv: Vec<OsString> = ["drover"].iter().chain(arguments).map(OsString::from).collect();
        let env: Vec<OsString> = sys::own_environment().collect();
        // By its own path if it still has one, so that `ps` shows its name.
        let program =
            std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or(sys::this_program().into());
        let stdio = [null.as_fd(), null.as_fd(), stderr.as_fd()];
        let pid = sys::spawn(&sys::Spawn { program: &program, argv: &argv, env: &env, stdio })?;
        drop(stderr);
        let mut words = String::new();
        said.read_to_string(&mut words)?;
        io::Result::Ok((pid, words))
    };
    start().map_err(|error| Error::io("start the daemon", error))
}
