//! `drover init`

use std::io::{self, Write};
use std::path::Path;

use ops::admin::project::Crew;
use ops::board::{Error, Result, text};
use ops::profiles::STARTER_FILES;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Init {
    /// Write a coder and a reviewer for the repository that you are in: claude, codex, gemini, hermes or opencode
    #[arg(long = "agent", value_name = "NAME")]
    preset: Option<String>,
    /// What to run in each new worktree, or "" for nothing [default: by the project's files]
    #[arg(long, value_name = "SCRIPT", requires = "preset")]
    setup: Option<String>,
    /// What a result must pass, or "" for nothing [default: by the project's files]
    #[arg(long, value_name = "SCRIPT", requires = "preset")]
    verify: Option<String>,
}

impl Init {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("set up a home")?;
        let home = session.home()?;
        let propose = |agent: String| {
            let here =
                std::env::current_dir().map_err(|error| Error::io("find the current folder", error))?;
            Crew::propose(&home, &here, &agent, self.setup, self.verify)
        };
        let crew = self.preset.map(propose).transpose()?;
        let starters =
            STARTER_FILES.into_iter().filter(|(name, _)| crew.is_none() || !name.starts_with("profiles/"));
        let crews =
            crew.iter().flat_map(|crew| &crew.files).map(|(name, content)| (name.as_str(), content.as_str()));
        let (mut created, mut kept) = (Vec::new(), Vec::new());
        for (name, content) in starters.chain(crews) {
            let path = home.path().join(name);
            let is_new = create(&path, content)
                .map_err(|error| Error::io(format_args!("write {}", path.display()), error))?;
            if is_new { &mut created } else { &mut kept }.push(path);
        }
        // A coder that was there stays as it is, whatever would be proposed now.
        let is_new = |crew: &&Crew| created.iter().any(|path| path.ends_with(&crew.files[0].0));
        let (written, coder) = (crew.as_ref().filter(is_new), crew.as_ref().map(|crew| &crew.coder));
        if session.out.json {
            let mut answer = serde_json::json!({ "home": home.path(), "created": created, "kept": kept });
            coder.into_iter().for_each(|name| answer["coder"] = serde_json::json!(name));
            written.into_iter().for_each(|crew| answer["crew"] = serde_json::json!(crew));
            return session.out.value(&answer);
        }
        for path in &created {
            session.out.line(format_args!("created {}", path.display()))?;
        }
        for path in &kept {
            session.out.line(format_args!("kept {}, which was already there", path.display()))?;
        }
        written.into_iter().try_for_each(|crew| describe(session, crew))?;
        session.out.line("\nNext:")?;
        if session.globals.home.is_some() {
            let path = text::command_line(&[home.path().display().to_string()]);
            session.out.line(format_args!("  export DROVER_HOME={path}"))?;
        }
        session.out.line(match coder {
            Some(coder) => format!(
                "  drover doctor\n  drover start\n  id=$(drover add 'What you want changed' --profile {coder})\n  \
                 drover wait $id && drover diff $id\n  drover land $id"
            ),
            None => "  drover start\n  id=$(drover add 'Say hello' --profile example)\n  drover wait $id && drover logs $id\n  drover doctor".into(),
        })
    }
}

fn describe(session: &mut Session, crew: &Crew) -> Result<()> {
    let Crew { coder, reviewer, base, .. } = crew;
    let network = Some(crew.network.join(", ")).filter(|hosts| !hosts.is_empty());
    session.out.line(format_args!(
        "\n`{coder}` works on {}, from {base}, and `{reviewer}` reviews its results.\n  setup:   {}\n  verify:  {}\n  network: {}",
        crew.repository.display(),
        crew.setup.as_deref().unwrap_or("none"),
        crew.verify.as_deref().unwrap_or("none, so results are not tested; set `verify` in its file"),
        network.as_deref().unwrap_or("only the agent's provider"),
    ))?;
    for tool in &crew.unknown_registries {
        session.out.note(format_args!(
            "{tool} named no registry, so add its hosts to `network` in profiles/{coder}.toml; `drover show` lists those that a run is refused"
        ));
    }
    Ok(())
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
