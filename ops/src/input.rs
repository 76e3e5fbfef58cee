//! Reading what callers type, where every front end takes the same.

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use board::{Code, Draft, Error, Origin, Result, Span, Time, text};

/// A time, or a duration that means so long ago.
#[derive(Clone, Copy, serde::Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Since(pub Time);

impl From<Span> for Since {
    fn from(ago: Span) -> Self {
        Self(Time::now() - ago)
    }
}

impl TryFrom<String> for Since {
    type Error = Error;

    fn try_from(given: String) -> Result<Self> {
        let ago = given.trim().trim_end_matches(" ago").parse::<Span>().map(Self::from);
        ago.or_else(|_| given.parse().map(Self))
            .map_err(|error| error.code.error(format!("{error}, or a duration such as 8h")))
    }
}

/// This process's folder as its shell names it, through any symbolic links, so that work follows a link that is moved.
/// The first answer stands: a server asks as it starts, since the link may lead elsewhere later.
pub fn shell_folder() -> Option<&'static Path> {
    static NAMED: OnceLock<Option<PathBuf>> = OnceLock::new();
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    // A program that changes folder without a shell leaves `PWD` behind. Bazel sets it to /proc/self/cwd.
    let is_true = |named: &PathBuf| {
        named.is_absolute()
            && !named.starts_with("/proc")
            && named.components().all(|part| part != Component::ParentDir)
            && identity(named).is_some_and(|named| Some(named) == identity(Path::new(".")))
    };
    NAMED.get_or_init(|| std::env::var("PWD").ok().map(PathBuf::from).filter(is_true)).as_deref()
}

/// This process's folder and `PATH`, if any of `drafts` depends on it.
pub(crate) fn origin(drafts: &[Draft]) -> Result<Option<Origin>> {
    if drafts.iter().all(|draft| draft.command.is_none() && draft.dir.is_none()) {
        return Ok(None);
    }
    let dir = shell_folder().map_or_else(std::env::current_dir, |named| Ok(named.to_owned()));
    let dir = dir.map_err(|error| Error::io("tell which folder this is", error))?;
    let dir = dir
        .into_os_string()
        .into_string()
        .map_err(|_| Code::InvalidInput.error("this folder's path is not valid UTF-8"))?;
    Ok(Some(Origin { dir, path: std::env::var("PATH").ok() }))
}

/// Refuses `json` if it has a number that was rounded in `parsed`. Inside a string its digits come back as they were.
pub fn check_numbers(json: &str, parsed: &serde_json::Value) -> Result<()> {
    let kept = parsed.to_string();
    let whole = |word: &&str| {
        word.len() > 18 && word.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
    };
    let words = json.split(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c));
    match words.filter(whole).take(1000).find(|word| !kept.contains(word)) {
        Some(number) => Code::InvalidInput.fail(format!(
            "holds {}, a whole number too large to keep exactly; put it in quotes",
            text::clip(number, 60)
        )),
        None => Ok(()),
    }
}
