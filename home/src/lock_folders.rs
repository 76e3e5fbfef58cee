//! The `.agent-tasks/` file protocol, by which agents that know nothing of drover take turns at files.
//!
//! A lock is `.agent-tasks/locks/H.lock` at the root of the main checkout, where H is the first 16
//! hex digits of the SHA-256 of the file's path from that root. It is made by exclusive create.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use board::{File, ForeignLock, Lock, LockFolders, Span, Time, text};
use serde_json::{Value, json};

const TTL_MINUTES: i64 = 120;
const MOST_BYTES: u64 = 64 * 1024;

/// The lock folders, as one home sees them. Its own locks carry its path.
pub struct AgentTasksFolders {
    pub home: String,
}

enum Found {
    Nothing,
    Ours,
    Foreign(ForeignLock),
}

/// Where the lock on `file` would be, if its repository follows the protocol.
fn lock_path(file: &File) -> Option<PathBuf> {
    let File::InRepository { root, path } = file else { return None };
    let folder = Some(Path::new(root).join(".agent-tasks")).filter(|folder| folder.is_dir())?;
    // A confined run could have left a link there, to have drover write elsewhere.
    if folder.join("locks").is_symlink() {
        return None;
    }
    Some(folder.join(format!("locks/{}.lock", &text::digest(path.as_bytes())[..16])))
}

impl AgentTasksFolders {
    /// A lock that cannot be understood, perhaps because it is still being written, counts from the file's own time.
    fn read(&self, path: &Path) -> Found {
        let Ok(found) = path.symlink_metadata() else { return Found::Nothing };
        let mut bytes = Vec::new();
        let file = sys::open_without_waiting(path);
        let _ = file.and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
        let text = profiles::file::decode(bytes).unwrap_or_default();
        let lock: Value = serde_json::from_str(&text).unwrap_or_default();
        if lock["drover_home"] == self.home.as_str() {
            return Found::Ours;
        }
        let word = |key: &str| match &lock[key] {
            Value::String(word) => word.clone(),
            Value::Null => "unknown".into(),
            other => other.to_string(),
        };
        // A time with no zone may be local or UTC. The later reading never breaks a lock early.
        let acquired = word("acquired_at");
        let acquired = [acquired.parse::<Time>(), format!("{acquired}Z").parse()].into_iter().flatten().max();
        let minutes = word("ttl_minutes").parse::<f64>().ok().filter(|&minutes| minutes >= 0.0);
        let ttl = Span::from_millis((minutes.unwrap_or(TTL_MINUTES as f64) * 60_000.0) as i64);
        Found::Foreign(ForeignLock {
            task: word("task_id"),
            agent: word("agent_id"),
            expires_at: acquired.unwrap_or(Time(found.mtime() * 1000)) + ttl,
        })
    }
}

impl LockFolders for AgentTasksFolders {
    fn foreign(&self, file: &File) -> Option<ForeignLock> {
        if let Found::Foreign(lock) = self.read(&lock_path(file)?) { Some(lock) } else { None }
    }

    fn break_stale(&self, file: &File, stale: &ForeignLock) -> bool {
        self.foreign(file).as_ref() == Some(stale)
            && lock_path(file).is_some_and(|path| fs::remove_file(path).is_ok())
    }

    /// Where the folder cannot be written to, the board's own lock still holds, and the work goes on.
    fn post(&self, lock: &Lock, now: Time) -> bool {
        let Some(path) = lock_path(&lock.file) else { return true };
        let content = json!({
            "locked_path": lock.file.to_string(),
            "task_id": lock.task.to_string(),
            "agent_id": lock.actor,
            "acquired_at": now,
            "ttl_minutes": TTL_MINUTES,
            "drover_home": self.home,
        });
        let content = format!("{content:#}\n");
        path.parent().into_iter().for_each(|folder| drop(fs::create_dir(folder)));
        match OpenOptions::new().write(true).create_new(true).open(&path) {
            Ok(mut file) => _ = file.write_all(content.as_bytes()).or_else(|_| fs::remove_file(&path)),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                tracing::warn!("cannot write {}: {error}", path.display())
            }
            Err(_) if matches!(self.read(&path), Found::Ours) => {
                // A rename leaves no instant at which the lock is absent or half written.
                let draft = path.with_extension("draft");
                let _ = fs::write(&draft, content).and_then(|()| fs::rename(&draft, &path));
            }
            Err(_) => return false,
        }
        true
    }

    fn update_registry(&self, root: &str, changed: &[board::TaskId], describe: board::Describe<'_>) {
        if let Err(error) = crate::registry::update(&self.home, root, changed, describe) {
            tracing::warn!("{error}");
        }
    }

    fn withdraw(&self, file: &File) {
        let ours = lock_path(file).filter(|path| matches!(self.read(path), Found::Ours));
        let _ = ours.map(fs::remove_file);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// What a lock file that holds `content` is taken for, and when it was written.
    fn read(content: &[u8]) -> (Option<ForeignLock>, Time) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, content).unwrap();
        let found = AgentTasksFolders { home: "/ours".into() }.read(file.path());
        let written = Time(file.as_file().metadata().unwrap().mtime() * 1000);
        (if let Found::Foreign(lock) = found { Some(lock) } else { None }, written)
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(200))]

        #[test]
        fn lock_lasts_its_ttl_and_half_of_one_lasts_from_when_it_was_written(
            (task, agent) in ("(?s).{0,10}", "(?s).{0,10}"),
            acquired in (0..4_000_000_000_000_i64).prop_map(Time),
            minutes in 0..100_000_i64,
            cut in any::<prop::sample::Index>(),
        ) {
            let content = json!({ "task_id": task, "agent_id": agent, "acquired_at": acquired, "ttl_minutes": minutes });
            let content = content.to_string().into_bytes();
            let expires_at = acquired + Span::minutes(minutes);
            prop_assert_eq!(read(&content).0, Some(ForeignLock { task, agent, expires_at }));
            let (half, written) = read(&content[..cut.index(content.len())]);
            prop_assert_eq!(half.map(|lock| lock.expires_at), Some(written + Span::minutes(TTL_MINUTES)));
        }

        #[test]
        fn ttl_that_makes_no_sense_never_breaks_a_lock_early(ttl in r#"null|true|\[\]|-[1-9][0-9]{0,3}|"(nan|NaN|-inf|[g-z]{0,3})""#) {
            let content = format!(r#"{{ "acquired_at": "1970-01-01T00:00:00Z", "ttl_minutes": {ttl} }}"#);
            let expires_at = read(content.as_bytes()).0.map(|lock| lock.expires_at);
            prop_assert_eq!(expires_at, Some(Time(0) + Span::minutes(TTL_MINUTES)));
        }
    }
}
