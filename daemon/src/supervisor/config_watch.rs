//! Noticing an edit to the settings before each tick, at a cost that does not grow with the number of profiles.

use std::path::Path;

use profiles::ConfigStamp;
use sys::{FileSystem, FileWatch};

pub struct ConfigWatch {
    whole: ConfigStamp,
    /// With the stamp of the files that it does not cover.
    watch: Option<(FileWatch, ConfigStamp)>,
}

impl ConfigWatch {
    /// It must come before the files are read.
    pub fn start(home: &Path) -> Self {
        let watch = FileWatch::start().and_then(|watch| {
            // The kernel does not hear of what another machine writes.
            let add = |path: &Path| matches!(sys::file_system(path), FileSystem::Local) && watch.add(path);
            ConfigStamp::beside_a_watch(home, add).map(|rest| (watch, rest))
        });
        Self { watch, whole: ConfigStamp::take(home) }
    }

    /// Whether a file has changed since the last call.
    pub fn take_change(&mut self, home: &Path) -> bool {
        let is_quiet = match &self.watch {
            Some((watch, rest)) => watch.is_quiet() && rest.is_current(),
            None => self.whole == ConfigStamp::take(home),
        };
        !is_quiet && std::mem::replace(self, Self::start(home)).whole != self.whole
    }
}
