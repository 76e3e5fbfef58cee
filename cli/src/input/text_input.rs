//! Text that a command reads from a file, or from stdin.

use std::path::Path;

use ops::board::Result;
use ops::board::limits::Limit;
use ops::profiles::file::{self, Decoding, Encoding};

// Shared by the commands that read text. A doc comment here would replace their help.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct TextInput {
    /// The encoding of a file or of stdin, such as windows-1250 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
}

impl TextInput {
    /// The text of a file, or of stdin if `path` is `-`.
    pub fn read(self, path: &Path, limit: Limit) -> Result<String> {
        let decoding = Decoding::ByOption(self.encoding);
        if path == "-" {
            file::read_from(std::io::stdin().lock(), limit, decoding).map_err(|error| error.within("stdin"))
        } else {
            file::read_opened(ops::brokered::open_file(path), path, limit, decoding)
        }
    }

    /// A text that was given as an argument, or on stdin if the argument is `-`. One argument holds only 128 KiB.
    pub fn argument(self, given: String, limit: Limit) -> Result<String> {
        if given == "-" { self.read(Path::new("-"), limit) } else { Ok(given) }
    }
}
