//! The rest of a repository's `.agent-tasks/` folder: `registry.json` lists the open tasks, and `archive/ID.json` has
//! each one that has ended. Other tools write there too, and what is theirs stays as it is.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use board::{Code, Describe, Error, OpenedTask, Result, TaskId, limits, text};
use profiles::file::{self, Decoding};
use serde_json::value::RawValue;
use serde_json::{Value, json};

const FOLDER: &str = ".agent-tasks";
const REGISTRY: &str = "registry.json";
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// Makes the folder of the repository at `root`, unless it has one. Git is told to ignore all that is in it.
pub fn create_agent_tasks(root: &Path) -> io::Result<()> {
    let folder = root.join(FOLDER);
    match fs::create_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made.and_then(|()| fs::write(folder.join(".gitignore"), "*\n")),
    }?;
    ["locks", "archive"].into_iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))
}

/// What keeps the registry of the repository at `root` from being kept up to date.
pub fn registry_problem(root: &Path) -> Option<String> {
    read(&root.join(FOLDER).join(REGISTRY)).err().map(|error| error.message)
}

/// An entry that a crash has left behind is put right too, since every entry of `home` is described again.
pub(crate) fn update(home: &str, root: &str, changed: &[TaskId], describe: Describe<'_>) -> Result<()> {
    let folder = Path::new(root).join(FOLDER);
    if !folder.is_dir() {
        return Ok(());
    }
    let cannot = |error| Error::io(format_args!("write to {}", folder.display()), error);
    let turn = File::open(&folder).map_err(cannot)?;
    if !sys::lock_within(&turn, LOCK_TIMEOUT, Duration::from_millis(2)).map_err(cannot)? {
        return Err(cannot(ErrorKind::TimedOut.into()));
    }
    let listed = read(&folder.join(REGISTRY));
    let own_id = |entry: &RawValue| {
        let entry: Value = serde_json::from_str(entry.get()).ok()?;
        entry["id"].as_str()?.parse::<TaskId>().ok().filter(|_| entry["drover_home"] == home)
    };
    let mut ids: Vec<TaskId> =
        listed.iter().flatten().filter_map(|entry| own_id(entry)).chain(changed.iter().copied()).collect();
    ids.sort();
    ids.dedup();
    let (ended, open): (Vec<_>, Vec<_>) = describe(&ids)?.into_iter().partition(|task| task.ended.is_some());
    ended.iter().try_for_each(|task| archive(&folder, &entry(home, task))).map_err(cannot)?;
    // Others' entries keep their very text, since a number could be rounded on its way through a parser.
    let others =
        listed?.into_iter().filter(|entry| own_id(entry).is_none()).map(|entry| entry.get().to_owned());
    let all: Vec<String> = others.chain(open.iter().map(|task| entry(home, task).to_string())).collect();
    let array = if all.is_empty() { "[]".into() } else { format!("[\n  {}\n]", all.join(",\n  ")) };
    replace(&folder.join(REGISTRY), &array).map_err(cannot)
}

fn read(path: &Path) -> Result<Vec<Box<RawValue>>> {
    let refuse =
        |why: String| Code::InvalidInput.error(format!("{} is left as it is, since {why}", path.display()));
    // It could lead to a file that is not the repository's.
    if path.is_symlink() {
        return Err(refuse("it is a link".into()));
    }
    let text = match sys::open_without_waiting(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        opened => file::read_opened(opened, path, limits::ROW, Decoding::Utf8)?,
    };
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    serde_json::from_str(&text).map_err(|error| refuse(format!("it is not a JSON array ({error})")))
}

fn entry(home: &str, task: &OpenedTask) -> Value {
    let mut entry = json!({
        "id": task.id.to_string(),
        "agent": task.agent,
        "objective": task.objective,
        "files": task.files,
        "status": "in_progress",
        "opened_at": task.opened_at,
        "drover_home": home,
    });
    if let Some((conclusion, at)) = task.ended {
        (entry["status"], entry["ended_at"]) = (json!(conclusion), json!(at));
        (entry["result"], entry["changed_files"]) = (json!(task.result), json!(task.changed_files));
    }
    entry
}

/// Another tool or another board may have used the same id, and then this one's name gets a suffix.
fn archive(folder: &Path, entry: &Value) -> io::Result<()> {
    let (archive, id) = (folder.join("archive"), entry["id"].as_str().unwrap_or_default());
    if archive.is_symlink() {
        return Err(io::Error::other("its archive is a link"));
    }
    fs::create_dir_all(&archive)?;
    let identity = |entry: &Value| format!("{} {}", entry["drover_home"], entry["opened_at"]);
    let is_anothers = |path: &PathBuf| {
        let found = file::read_opened(sys::open_without_waiting(path), path, limits::ROW, Decoding::Utf8);
        let found: Value = found.ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        path.symlink_metadata().is_ok() && identity(&found) != identity(entry)
    };
    let apart = || archive.join(format!("{id}-{}.json", &text::digest(identity(entry).as_bytes())[..8]));
    replace(
        &Some(archive.join(format!("{id}.json"))).filter(|path| !is_anothers(path)).unwrap_or_else(apart),
        &format!("{entry:#}"),
    )
}

/// A reader finds the whole of the old content or of the new. The caller has the folder's lock.
fn replace(path: &Path, content: &str) -> io::Result<()> {
    let draft = path.with_file_name(".drover-draft");
    let _ = fs::remove_file(&draft);
    let mut file = OpenOptions::new().write(true).create_new(true).open(&draft)?;
    let written = file.write_all(format!("{content}\n").as_bytes()).and_then(|()| file.sync_data());
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}
