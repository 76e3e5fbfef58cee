//! Keeping a Mac from idle sleep, with its own `caffeinate`. A closed lid still puts it to sleep.

use std::process::{Child, Command, Stdio};

use crate::portable;
use crate::spawn::find_program;

#[derive(Default)]
pub struct Wakefulness(Option<Child>);

impl Wakefulness {
    /// It ends by itself when this process does.
    pub fn keep_awake(&mut self, is_wanted: bool) {
        if let Some(mut child) = self.0.take_if(|_| !is_wanted) {
            let _ = child.kill().and_then(|()| child.wait());
        } else if is_wanted && self.0.is_none() && portable::is_portable() {
            let search = format!("{}:/usr/bin", std::env::var("PATH").unwrap_or_default());
            self.0 = find_program("caffeinate", &search).and_then(|program| {
                let mut command = Command::new(program);
                command.args(["-i", "-w", &std::process::id().to_string()]);
                command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
            });
        }
    }
}
