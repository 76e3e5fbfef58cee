//! What drover prints about itself: completions, man pages and the skill.

use std::io;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use ops::board::{Error, Result, text};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, session: &mut Session) -> Result<()> {
        // Not straight to stdout: the generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "drover", &mut script);
        let script = String::from_utf8_lossy(&script);
        let whole = serde_json::json!({ "shell": self.shell.to_string(), "script": script });
        session.out.either(&whole, script.trim_end())
    }
}

#[derive(clap::Args)]
pub struct Man {
    /// The folder for the pages, which is made if need be. Older pages in it are replaced
    dir: PathBuf,
}

impl Man {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let mut drover = crate::Cli::command().disable_help_subcommand(true);
        // Until now, no command has its options.
        drover.build();
        let mut pages = Vec::new();
        std::fs::create_dir_all(&self.dir)
            .and_then(|()| write(&drover, &self.dir, &mut pages))
            .map_err(|error| Error::io(format_args!("write man pages in {}", self.dir.display()), error))?;
        let line = format!("wrote {} in {}", text::count(pages.len(), "man page"), self.dir.display());
        session.out.either(&serde_json::json!({ "pages": pages }), line)
    }
}

fn write(command: &clap::Command, dir: &Path, pages: &mut Vec<String>) -> io::Result<()> {
    let page = clap_mangen::Man::new(command.clone()).source(concat!("drover ", env!("CARGO_PKG_VERSION")));
    pages.push(page.generate_to(dir)?.display().to_string());
    command.get_subcommands().try_for_each(|command| write(command, dir, pages))
}

const SKILL: &str = include_str!("../../SKILL.md");

#[derive(clap::Args)]
pub struct Skill {}

impl Skill {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.out.either(&serde_json::json!({ "name": "drover", "skill": SKILL }), SKILL.trim_end())
    }
}
