//! Taking and freeing file locks, on the board and in repositories' lock folders.

use super::actors::{self, Actor};
use super::input;
use crate::store::RecordQuery;
use crate::{
    Answer, Caller, Change, Code, Event, EventData, File, FreedLock, Holder, Lock, Mutation, Name, Result,
    Run, Span, Task, Tx, WriteTx, advice, limits,
};

/// Well inside the two hours for which a posted lock is good.
const REPOST_EVERY: Span = Span::minutes(10);
/// How many files an event names.
const NAMED: usize = 50;

/// How many of `all` do not fit in a list of `most`, if any.
fn left_out(all: usize, most: usize) -> Option<usize> {
    (all > most).then(|| all - most)
}

/// Who holds `file` now. A stale lock holds nothing.
pub fn holder(tx: &Tx, file: &File) -> Result<Option<Holder>> {
    // If ours went stale in the folder and another agent took the file, that is the one to hear of.
    match tx.environment.lock_folders().foreign(file).filter(|lock| lock.expires_at > tx.now) {
        Some(foreign) => Ok(Some(Holder::Foreign(foreign))),
        None => Ok(tx.record(&file.key())?.map(Holder::Ours)),
    }
}

/// Who holds `file`, unless `task` has kept it from an earlier round.
pub fn holder_against(tx: &Tx, task: crate::TaskId, file: &File) -> Result<Option<Holder>> {
    Ok(holder(tx, file)?
        .filter(|holder| !matches!(holder, Holder::Ours(lock) if lock.kept && lock.task == task)))
}

/// Refuses `files` if any is held by somebody other than `caller`.
pub fn guard(tx: &Tx, caller: &Caller, files: &[File]) -> Result<()> {
    let name = actors::name_of(tx, caller)?;
    // Two runs of one profile are different workers; all of an agent's runs are its own.
    let own_run = if let Caller::Run(_) = caller {
        Some(actors::run_of(tx, caller)?).filter(|run| !run.pulled)
    } else {
        None
    };
    let mut held = Vec::new();
    for file in files {
        match holder(tx, file)? {
            Some(Holder::Ours(lock))
                if own_run.as_ref().map_or(lock.actor == name, |run| lock.run == run.id) => {}
            Some(Holder::Foreign(lock)) if lock.agent == name.as_str() => {}
            Some(holder) => held.push((file, holder)),
            None => {}
        }
    }
    let Some((_, first)) = held.first() else { return Ok(()) };
    let mut lines: Vec<String> =
        held.iter().take(NAMED).map(|(file, holder)| holder.describe(file)).collect();
    lines.extend((held.len() > NAMED).then(|| format!("and {} more are locked", held.len() - NAMED)));
    Code::LockHeld.fail(advice!("{}; {}", lines.join(";\n"), first.remedy()))
}

/// Takes all of `files` for `run`, or none. Returns the first that somebody else holds.
pub(super) fn take_locks(tx: &WriteTx, run: &Run, files: &[File]) -> Result<Option<(File, Holder)>> {
    for file in files {
        if let Some(holder) = holder_against(tx, run.task, file)? {
            return Ok(Some((file.clone(), holder)));
        }
    }
    let folders = tx.environment.lock_folders();
    let lock = |file: &File| Lock {
        file: file.clone(),
        task: run.task,
        run: run.id,
        actor: run.actor.clone(),
        acquired_at: tx.now,
        kept: false,
        host: run.place.host_id,
        repost_at: matches!(file, File::InRepository { .. }).then_some(tx.now + REPOST_EVERY),
    };
    for (index, file) in files.iter().enumerate() {
        let stale = || folders.foreign(file).filter(|lock| lock.expires_at <= tx.now);
        if let Some(stale) = stale().filter(|stale| folders.break_stale(file, stale)) {
            let what = EventData::StaleLockRemoved {
                file: file.to_string(),
                agent: stale.agent,
                expired_at: stale.expires_at,
            };
            tx.emit(Event { run: None, ..tx.run_event(&Name::drover(), run, what) })?;
        }
        if matches!(file, File::InRepository { .. }) {
            tx.posted.borrow_mut().push(file.clone());
        }
        // The folder is outside the transaction, so another agent may have got in since the look above.
        // A stale lock that cannot be removed holds nothing, and the board's own lock must do.
        if !folders.post(&lock(file), tx.now) && stale().is_none() {
            files[..index].iter().for_each(|posted| folders.withdraw(posted));
            let unknown = || crate::ForeignLock { task: "?".into(), agent: "?".into(), expires_at: tx.now };
            return Ok(Some((file.clone(), Holder::Foreign(folders.foreign(file).unwrap_or_else(unknown)))));
        }
    }
    files.iter().try_for_each(|file| tx.put(&lock(file))).map(|()| None)
}

/// As `take_locks`, where a held file is a refusal.
pub(super) fn require_locks(tx: &WriteTx, run: &Run, files: &[File]) -> Result<()> {
    match take_locks(tx, run, files)? {
        Some((file, holder)) => {
            Code::LockHeld.fail(advice!("{}; {}", holder.describe(&file), holder.remedy()))
        }
        None => Ok(()),
    }
}

pub(super) fn emit_locked(tx: &WriteTx, run: &Run, files: &[File], added: bool) -> Result<()> {
    let files_left_out = left_out(files.len(), NAMED);
    let files: Vec<String> = files.iter().take(NAMED).map(File::to_string).collect();
    match (files.is_empty(), added) {
        (true, _) => Ok(()),
        (false, true) => tx.emit_run(&run.actor, run, EventData::ScopeChanged { files, files_left_out }),
        (false, false) => tx.emit_run(&run.actor, run, EventData::Locked { files, files_left_out }),
    }
}

/// Adds files to a running task. Later attempts take them too, since this one may have edited them.
pub(super) fn add_files(tx: &WriteTx, actor: &mut Actor, files: &[File]) -> Result<Answer> {
    let run = actor.run("lock")?;
    let mut task = tx.task(run.task)?;
    if run.is_review() {
        return Code::NotAllowed.fail("nothing that a reviewer edits is kept, so it locks no file");
    }
    if task.spec.runs > 1 {
        return Code::NotAllowed
            .fail(format!("task {} wants independent runs, which cannot take turns at a file", task.id));
    }
    let known = task.spec.files.len();
    task.spec.files = input::checked_files(tx, task.spec.files.iter().chain(files))?;
    let added = &task.spec.files[known..];
    require_locks(tx, run, added)?;
    emit_locked(tx, run, added, true)?;
    tx.note_opened(&task);
    tx.store.put_spec(&task, &tx.body(task.id)?)?;
    Ok(Answer::Run(run.id))
}

/// Notes which files a run really changed. A file that another run held meanwhile is that one's to change.
pub(super) fn note_changes(tx: &Tx, run: &mut Run, task: &Task, changed: Option<&[File]>) -> Result<()> {
    let Some(changed) = changed else { return Ok(()) };
    let own: std::collections::BTreeSet<String> = task.spec.files.iter().map(File::key).collect();
    let mut changes = Vec::new();
    for file in changed {
        if changes.len() == limits::FILES.most {
            break;
        }
        let (key, declared) = (file.key(), own.contains(&file.key()));
        let anothers = holder(tx, file)?.is_some()
            || tx.record::<FreedLock>(&key)?.is_some_and(|freed| freed.at > run.started_at);
        changes.extend((declared || !anothers).then(|| Change { path: file.to_string(), declared }));
    }
    (run.result.changed, run.result.changed_left_out) =
        (Some(changes), left_out(changed.len(), limits::FILES.most));
    Ok(())
}

pub(super) fn forget_freed_locks(tx: &WriteTx) -> Result<()> {
    tx.records::<FreedLock>(RecordQuery::Due(tx.now))?.iter().try_for_each(|freed| tx.remove(freed))
}

/// Leaves the locks of a run of which nothing is left with its task.
pub(super) fn keep_locks(tx: &WriteTx, run: &Run, task: &mut Task) -> Result<()> {
    if task.spec.files.is_empty() {
        return Ok(());
    }
    task.locks_kept_by = Some(run.id);
    let locks = tx.records::<Lock>(RecordQuery::Group(&run.id.to_string()))?;
    locks.into_iter().try_for_each(|lock| tx.put(&Lock { kept: true, ..lock }))
}

/// The caller stores `task`.
pub(super) fn free_kept_locks(tx: &WriteTx, task: &mut Task) -> Result<()> {
    task.locks_kept_by.take().map_or(Ok(()), |run| free_locks(tx, &tx.run(run)?, task))
}

/// Frees the locks of a run of which nothing is left.
pub(super) fn free_locks(tx: &WriteTx, run: &Run, task: &Task) -> Result<()> {
    if task.spec.files.is_empty() || Mutation::KeepLocks.is_on() {
        return Ok(());
    }
    for lock in tx.records::<Lock>(RecordQuery::Group(&run.id.to_string()))? {
        tx.freed.borrow_mut().push(lock.file.clone());
        tx.remove(&lock)?;
        tx.put(&FreedLock { file: lock.file, at: tx.now })?;
    }
    let files = task.spec.files.iter().take(NAMED).map(File::to_string).collect();
    let changed = run.result.changed.as_ref().map(|changed| changed.iter().take(NAMED).cloned().collect());
    let all_changed =
        run.result.changed.as_ref().map_or(0, Vec::len) + run.result.changed_left_out.unwrap_or(0);
    let (files_left_out, changed_left_out) =
        (left_out(task.spec.files.len(), NAMED), left_out(all_changed, NAMED));
    tx.emit_run(
        &Name::drover(),
        run,
        EventData::Unlocked { files, files_left_out, changed, changed_left_out },
    )
}

/// Removes the freed locks from the lock folders. A rollback could not put them back, so this comes
/// last, when nothing can refuse the transaction any more.
pub(crate) fn withdraw_freed(tx: &WriteTx) -> Result<()> {
    for file in tx.freed.borrow().iter() {
        if tx.record::<Lock>(&file.key())?.is_none() {
            tx.environment.lock_folders().withdraw(file);
        }
    }
    Ok(())
}

/// Makes the lock folders say of `files` what the board does.
pub(crate) fn mirror_locks<'f>(tx: &Tx, files: impl Iterator<Item = &'f File>) -> Result<()> {
    let folders = tx.environment.lock_folders();
    for file in files {
        match tx.record::<Lock>(&file.key())?.filter(|lock| lock.host == tx.here) {
            Some(lock) => _ = folders.post(&lock, tx.now),
            None => folders.withdraw(file),
        }
    }
    Ok(())
}

/// With no daemon, a run's own writes are all that can keep its posted locks fresh.
pub(super) fn repost_locks_of(tx: &WriteTx, run: &Run) -> Result<()> {
    if run.pulled { repost(tx, RecordQuery::Group(&run.id.to_string())) } else { Ok(()) }
}

pub(super) fn repost_host_locks(tx: &WriteTx) -> Result<()> {
    repost_each(tx, tx.locks()?.into_iter().filter(|lock| lock.repost_at <= Some(tx.now)))
}

pub(super) fn repost(tx: &WriteTx, which: RecordQuery<'_>) -> Result<()> {
    repost_each(tx, tx.records(which)?.into_iter())
}

fn repost_each(tx: &WriteTx, locks: impl Iterator<Item = Lock>) -> Result<()> {
    for lock in locks.filter(|lock| lock.repost_at.is_some() && lock.host == tx.here) {
        tx.environment.lock_folders().post(&lock, tx.now);
        tx.put(&Lock { repost_at: Some(tx.now + REPOST_EVERY), ..lock })?;
    }
    Ok(())
}
