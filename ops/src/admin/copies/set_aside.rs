//! What an earlier board has left in the home, and must not be taken for the new board's.

use std::cell::{OnceCell, RefCell};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use board::store::{ReadStore, RunQuery, Store};
use board::{Board, Error, Result, Run, RunId, Span, Time, Tx};
use home::{Home, cannot, worker_logs};
use stores::copy::Used;
use stores::sqlite::Sqlite;
use sys::paths_in;
use workspaces::Manifest;

use super::access::IdleHome;
use super::home_files::{DRAFTS, draft_in};
use super::move_files::{move_whole, move_with_manifest};

/// The numbers that the names in `folder` begin with.
fn numbers(folder: &Path) -> impl Iterator<Item = u64> + use<> {
    paths_in(folder).filter_map(|path| path.file_name()?.to_str()?.split(['.', '-']).next()?.parse().ok())
}

/// The folder below `replaced/` whose board is `file`, if it is one of this home's.
pub fn kept_with(home: &Home, file: &Path) -> Option<Home> {
    let kept = Home::as_found(file.parent()?).ok()?;
    (kept.path().parent()? == home.path().join("replaced") && kept.database() == file).then_some(kept)
}

/// Returns what earlier restores moved aside, and belongs to `board`, which has just been filled. `undone` is the
/// folder of that very board, if it has one.
pub fn bring_back(home: &Home, board: &mut Board, undone: Option<&Home>) -> Result<()> {
    board.read(|tx| return_to(home, tx, undone)).map_err(|error| {
        let again = undone.map_or("a new backup of it".into(), |kept| format!("{} again", kept.database().display()));
        error.within(format_args!(
            "the board is in place, but some of its logs or scratch folders are still in replaced/, whole. Before \
             `drover start`, mend this and restore {again}"
        ))
    })
}

fn return_to(home: &Home, tx: &Tx<'_>, undone: Option<&Home>) -> Result<()> {
    let mut folders: Vec<_> = paths_in(&home.path().join("replaced")).collect();
    folders.sort();
    let others = folders.iter().rev().filter_map(|folder| Home::as_found(folder).ok());
    for kept in undone.cloned().into_iter().chain(others) {
        let is_undone = undone.is_some_and(|undone| undone.path() == kept.path());
        for id in numbers(&kept.run_logs()).map(RunId).collect::<Vec<_>>() {
            let (log, place) = (kept.run_log(id), home.run_log(id));
            // A log's time is only a guess, which is not made where a board is there to claim the log.
            let fits = |run: Run| is_undone || (!kept.has_own_board() && could_have_written(&run, &log));
            if !place.exists() && tx.find_run(id)?.is_some_and(fits) {
                move_whole(&log, &place)?;
            }
        }
        for name in scratch_folders(&kept, tx, true)? {
            let (paths, places) = (with_manifest(&kept, &name), with_manifest(home, &name));
            if !places[0].exists() {
                move_with_manifest(&paths, &places)?;
            }
        }
    }
    Ok(())
}

/// Moves aside what is not of `board`, an earlier state of the home's board that `reactivate` then puts back in use.
/// `same` is a second connection to it. Returns the folder, if anything had to be moved.
pub fn go_back_to(
    home: &Home,
    board: &mut Board,
    same: &Sqlite,
    reactivate: impl FnOnce() -> Result<()>,
) -> Result<Option<PathBuf>> {
    let (_idle, aside) = (IdleHome::take(home)?, SetAside::new(home));
    let reactivated = board.read(|tx| aside.take_stale_files(tx, Some(same))).and_then(|()| reactivate());
    reactivated.map_err(|error| aside.undo(error)).map(|()| aside.keep())
}

/// The highest ids that the home's files are named for. The board that gave them out may be beyond reading.
pub fn used(home: &Home) -> Used {
    let runs = numbers(&home.run_logs()).chain(numbers(&home.path().join("artifacts")));
    Used {
        task: numbers(&home.state("workspaces")).max().unwrap_or(0),
        run: runs.max().unwrap_or(0),
        event: worker_logs::position(home),
    }
}

/// A folder below `replaced/`, made when something is first put there. It is laid out as a home.
pub struct SetAside<'a> {
    home: &'a Home,
    folder: OnceCell<PathBuf>,
    /// The stale files that have moved.
    taken: RefCell<Vec<StaleFile>>,
}

/// An earlier board's file, by the paths that it has in the home.
enum StaleFile {
    Plain(PathBuf),
    Scratch([PathBuf; 2]),
}

impl<'a> SetAside<'a> {
    pub fn new(home: &'a Home) -> Self {
        Self { home, folder: OnceCell::new(), taken: RefCell::default() }
    }

    /// Leaves all where it now is, and returns the folder if it was used.
    pub fn keep(self) -> Option<PathBuf> {
        self.folder.into_inner()
    }

    /// Puts the stale files back, since `error` has kept the new board from being committed.
    pub fn undo(&self, error: Error) -> Error {
        let put_back = |stale: &StaleFile| match stale {
            StaleFile::Plain(path) => move_whole(&self.place(path)?, path),
            StaleFile::Scratch(paths) => move_with_manifest(&self.places(paths)?, paths),
        };
        let stuck = self.taken.take().iter().filter(|stale| put_back(stale).is_err()).count();
        match self.folder.get().filter(|_| stuck > 0) {
            Some(folder) => error.within(format_args!(
                "the board is unchanged, but some of its logs or scratch folders could not be put back, and are in {}",
                folder.display()
            )),
            None => error,
        }
    }

    /// Where `path`, which is in the home, is to go.
    fn place(&self, path: &Path) -> Result<PathBuf> {
        let name = || self.home.path().join("replaced").join(Time::now().to_string().replace(':', ""));
        let place = self.folder.get_or_init(name).join(path.strip_prefix(self.home.path()).unwrap_or(path));
        sys::create_parent(&place).map_err(cannot("create", &place))?;
        Ok(place)
    }

    fn places(&self, [folder, manifest]: &[PathBuf; 2]) -> Result<[PathBuf; 2]> {
        Ok([self.place(folder)?, self.place(manifest)?])
    }

    /// Moves `path` here, if it exists.
    pub fn take(&self, path: &Path) -> Result<()> {
        if path.exists() { move_whole(path, &self.place(path)?) } else { Ok(()) }
    }

    fn take_stale(&self, stale: StaleFile) -> Result<()> {
        match &stale {
            StaleFile::Plain(path) if !path.exists() => return Ok(()),
            StaleFile::Plain(path) => self.take(path)?,
            StaleFile::Scratch(paths) => move_with_manifest(paths, &self.places(paths)?)?,
        }
        self.taken.borrow_mut().push(stale);
        Ok(())
    }

    /// Keeps a durable copy of the board, and opens it.
    pub fn keep_board(&self, board: &Sqlite) -> Result<Sqlite> {
        let (draft, place) = (draft_in(&self.home.state(DRAFTS))?, self.place(&self.home.database())?);
        board.copy_into(&draft)?;
        draft.persist(&place).map_err(|failure| cannot("write", &place)(failure.error))?;
        // The file, its folder, `replaced` and the home.
        for path in place.ancestors().take(4) {
            File::open(path).and_then(|file| file.sync_all()).map_err(cannot("sync", path))?;
        }
        self.keep_artifacts()?;
        Sqlite::open_even_if_moved(&place)
    }

    /// Gives each artifact a second name here, since `gc` removes those of runs that the new board lacks.
    pub fn keep_artifacts(&self) -> Result<()> {
        let runs = paths_in(&self.home.path().join("artifacts"));
        for file in runs.flat_map(|run| paths_in(&run)).flat_map(|folder| paths_in(&folder)) {
            let place = self.place(&file)?;
            let copy = |_| fs::copy(&file, &place).map(drop);
            fs::hard_link(&file, &place).or_else(copy).map_err(cannot("write", &place))?;
        }
        Ok(())
    }

    /// Moves the keepers' records, and each log and scratch folder that is not of the board of `tx`. `old` is the
    /// board before it.
    pub fn take_stale_files(&self, tx: &Tx<'_>, old: Option<&Sqlite>) -> Result<()> {
        // A parked run that is started again would be given the exit of a later start.
        self.home.keepers().records().try_for_each(|record| self.take_stale(StaleFile::Plain(record)))?;
        old.map_or(Ok(()), Store::begin_read)?;
        for id in numbers(&self.home.run_logs()).map(RunId).collect::<Vec<_>>() {
            let log = self.home.run_log(id);
            let before = old.and_then(|old| old.runs(&RunQuery::Id(id)).ok()?.pop());
            let belongs = match (tx.find_run(id)?, before) {
                (Some(run), Some(before)) => (run.task, run.started_at) == (before.task, before.started_at),
                (Some(run), None) => could_have_written(&run, &log),
                (None, _) => false,
            };
            if !belongs {
                self.take_stale(StaleFile::Plain(log))?;
            }
        }
        old.iter().for_each(|old| old.rollback());
        for name in scratch_folders(self.home, tx, false)? {
            self.take_stale(StaleFile::Scratch(with_manifest(self.home, &name)))?;
        }
        worker_logs::rewind(self.home, tx.last_seq()?)
    }
}

/// Whether a log began while `run` had processes.
fn could_have_written(run: &Run, log: &Path) -> bool {
    // On a shared board, the run's times are the database's.
    let slack = if run.place.host_id.is_some() { Span::seconds(5) } else { Span::ZERO };
    let last = run
        .ended_at
        .filter(|_| run.checking.check.is_none())
        .map(|end| end + run.limits.exit_grace + run.limits.kill_grace);
    logs::began_at(log)
        .map(Time)
        .is_some_and(|at| at + slack >= run.started_at && last.is_none_or(|last| at <= last + slack))
}

/// The scratch folders that drover made in `home`, for tasks that are `on_board` or for those that are not. A worktree
/// is never taken for another task's, and git knows it by its path, so none is among them.
fn scratch_folders(home: &Home, tx: &Tx<'_>, on_board: bool) -> Result<Vec<String>> {
    let mut folders = Vec::new();
    for name in home::names_in(&home.workspace("")) {
        let manifest = Manifest::read(&home.manifest(&name))
            .filter(|manifest| manifest.worktree.is_none() && !manifest.found);
        if let (Some(manifest), Some(id)) = (manifest, home::task_of_workspace(&name))
            && on_board == tx.find_task(id)?.is_some_and(|task| task.spec.idempotency_key == manifest.task)
        {
            folders.push(name);
        }
    }
    Ok(folders)
}

fn with_manifest(home: &Home, workspace: &str) -> [PathBuf; 2] {
    [home.workspace(workspace), home.manifest(workspace)]
}
