//! Working through one merge queue: build a batch on the target's tip, check it, and move the target or find who is to blame.
//!
//! Each step starts from the board and from git, so the target may move and tasks may come and go at any time.

mod checking;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use board::rules::landing::outcomes;
use board::rules::landing::queues::{self, Entry};
use board::{
    Arrival, Board, Class, Error, Finding, Intent, MergeQueue, Name, QueuedTask, Stall, StallCause, TaskId,
    Tx, WriteTx, text,
};
use home::repositories::repository_of;
use home::{DaemonCommand, Home};
use logs::Secrets;
use profiles::{Config, ConfigStamp, Profile};
use workspaces::CountSecrets;
use workspaces::landing::{Applied, Builder, Change, TargetBranch, Trouble};

use super::batch::{self, Link, Next};
use super::checks::{Check, Checker, Failure, Outcome};
use super::queue_files::QueueFiles;
use super::refusals::Refusals;
use crate::landing_log::LandingLog;
use crate::launch::launcher::variables_for_git;

/// A queue that waits looks again after a tenth of the time that it has waited, within these bounds. The longer one is
/// for a remote, and for a git that fails.
const SOONEST: Duration = Duration::from_secs(1);
const LATEST: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];
/// A failing target may be the machine's trouble, so it is checked again, less and less often.
const FIRST_RECHECK: Duration = Duration::from_secs(5);
const LAST_RECHECK: Duration = Duration::from_secs(10 * 60);

/// Why a step got no further.
enum Halt {
    Stalled(Trouble),
    Board(Error),
}

impl<T: Into<Trouble>> From<T> for Halt {
    fn from(trouble: T) -> Self {
        Self::Stalled(trouble.into())
    }
}

type Step<T = ()> = Result<T, Halt>;

/// What is known of one tip of the target.
#[derive(Default)]
struct Tip {
    commit: String,
    /// The checks that it fails by itself, when to try them again, and the pause before that.
    failures: BTreeMap<Check, Failure>,
    recheck: Option<(Instant, Duration)>,
    /// The places of the tasks that fail on it, and do not mend it.
    excused: BTreeSet<u64>,
}

pub struct Lander<'a> {
    home: &'a Home,
    key: &'a str,
    files: &'a QueueFiles,
    leaving: &'a AtomicBool,
    config: Config,
    board: Board,
    checker: Checker,
    sought: Option<Secrets>,
    tip: Tip,
    batch: Vec<Link>,
    /// The last move that git said had failed. A remote may have taken it all the same.
    doubted: Option<Intent>,
    refusals: Refusals,
    stamp: ConfigStamp,
}

impl<'a> Lander<'a> {
    /// Returns when the queue has no work for this host, the daemon has gone, or the settings have changed.
    pub fn serve(
        home: &'a Home,
        key: &'a str,
        files: &'a QueueFiles,
        leaving: &'a AtomicBool,
    ) -> board::Result<()> {
        let (stamp, config) = (ConfigStamp::take(home.path()), home.config());
        let secrets = home::known_secrets(home, &config);
        let log = LandingLog::new(home, &config, Secrets::new(secrets.clone()));
        let checker = Checker { checkouts: files.checkouts(), log };
        let (sought, board) = (Secrets::worth_searching_for(&secrets), home.board(&config, secrets)?);
        let mut lander = Self {
            home,
            key,
            files,
            leaving,
            config,
            board,
            checker,
            sought,
            tip: Tip::default(),
            batch: Vec::new(),
            doubted: None,
            refusals: Refusals::default(),
            stamp,
        };
        lander.give_git_its_environment()?;
        let mut stalled_since = None;
        while !leaving.load(Ordering::SeqCst) && lander.has_its_settings() {
            let queue = lander.board.read(|tx| queue_with_work(tx, key))?;
            let step = match &queue {
                Some(queue) => lander.step(queue),
                None if !files.journal().exists() => return Ok(()),
                None => TargetBranch::repair(&files.journal()).map_err(Halt::from),
            };
            match step {
                Ok(()) => stalled_since = None,
                Err(Halt::Stalled(trouble)) => {
                    lander.wait(queue, trouble, stalled_since.get_or_insert_with(Instant::now).elapsed())?
                }
                Err(Halt::Board(error)) if error.code.class() == Class::Failed => std::thread::sleep(SOONEST),
                Err(Halt::Board(error)) => return Err(error),
            }
        }
        Ok(())
    }

    fn has_its_settings(&self) -> bool {
        self.stamp == ConfigStamp::take(self.home.path())
    }

    /// Git's hooks and helpers get what the first profile's workers do.
    fn give_git_its_environment(&mut self) -> board::Result<()> {
        let queue = self.board.read(|tx| tx.record::<MergeQueue>(self.key))?;
        let profile = queue
            .iter()
            .flat_map(|queue| queue.profiles.keys())
            .find_map(|name| self.config.profiles.get(name));
        let mut env = variables_for_git(&self.config, profile);
        env.extend([self.files.mark()]);
        self.checker.log.label = queue.map(|queue| queue.target.to_string()).unwrap_or_default();
        let secrets = self.checker.log.secrets.clone();
        workspaces::git::join_queue(env, move |text| secrets.mask(text));
        Ok(())
    }

    /// Says why the queue waits, and rests until it is time to look again or a task has joined.
    fn wait(
        &mut self,
        queue: Option<MergeQueue>,
        Trouble { cause, detail }: Trouble,
        waited: Duration,
    ) -> board::Result<()> {
        let (key, up_to) = (self.key, queue.as_ref().map_or(0, |queue| queue.last_place));
        let stall = Stall { cause, detail, up_to };
        let stored = self.board.read(|tx| tx.record::<MergeQueue>(key))?;
        if stored.is_some_and(|queue| queue.checking.is_some() || queue.stall.as_ref() != Some(&stall)) {
            if queue
                .as_ref()
                .and_then(|queue| queue.stall.as_ref())
                .is_none_or(|earlier| earlier.cause != cause)
            {
                self.checker.log.say(&format!("waiting: {}", text::line(&stall.detail, 2000)));
            }
            self.board.write_retrying(|tx| outcomes::note_stall(tx, key, stall.clone()))?;
            let _ = DaemonCommand::Poke.send(self.home);
        }
        let is_remote = queue.is_some_and(|queue| queue.target.remote.is_some());
        let latest = LATEST[usize::from(is_remote || cause == StallCause::GitFailed)];
        sys::wait_until((waited / 10).clamp(SOONEST, latest), Duration::from_millis(250), || {
            let now = self.board.read(|tx| queue_with_work(tx, key)).ok().flatten();
            self.leaving.load(Ordering::SeqCst) || now.map_or(0, |queue| queue.last_place) != up_to
        });
        Ok(())
    }

    fn read<T>(&mut self, look: impl FnMut(&Tx) -> board::Result<T>) -> Step<T> {
        self.board.read(look).map_err(Halt::Board)
    }

    fn write<T>(&mut self, change: impl FnMut(&WriteTx) -> board::Result<T>) -> Step<T> {
        let written = self.board.write_retrying(change).map_err(Halt::Board)?;
        let _ = DaemonCommand::Poke.send(self.home);
        Ok(written)
    }

    fn step(&mut self, queue: &MergeQueue) -> Step {
        TargetBranch::repair(&self.files.journal())?;
        let key = self.key;
        let mut line = self.read(|tx| workable(tx, key))?;
        self.refusals.narrow(&mut line);
        let may_mend =
            |queued: &&QueuedTask| !self.tip.failures.is_empty() && !self.tip.excused.contains(&queued.place);
        let first = line.iter().rfind(may_mend).or(line.first()).map(|queued| queued.task);
        let first = queue.intent.as_ref().map(|intent| intent.arrivals[0].task).or(first);
        let Some(first) = self.read(|tx| first.map_or(Ok(None), |task| queues::entry(tx, task)))? else {
            return Ok(());
        };
        let repository = self.repository_of(&first)?;
        let has_a_sandbox =
            |name| self.config.profiles.get(name).is_some_and(|profile| profile.sandbox.is_some());
        let skips_hooks = first.is_confined || queue.profiles.keys().any(has_a_sandbox);
        let target = TargetBranch {
            repository,
            target: queue.target.clone(),
            journal: self.files.journal(),
            skips_hooks,
        };
        if let Some(intent) = &queue.intent {
            return self.carry_out(&target, intent);
        }
        let tip = target.tip()?;
        if tip != self.tip.commit {
            self.tip = Tip { commit: tip.clone(), ..Tip::default() };
        }
        if let Some(intent) = self.doubted.take()
            && target.has(&tip, &intent.to)?
        {
            return self.write(|tx| outcomes::end_move(tx, key, &intent, true));
        }
        self.recheck_the_target(&target.repository)?;
        let mut most = self.profile(&first.landing.profile)?.land_batch;
        if let Some(failure) = self.tip.failures.values().next() {
            // Only a task that mends the target can land now, and that is most likely the newest.
            line.retain(|queued| !self.tip.excused.contains(&queued.place));
            line.reverse();
            most = 1;
            if line.is_empty() {
                let (tip, output) = (text::short_commit(&tip), text::clip(&failure.output, 4000));
                let detail = format!(
                    "its tip, {tip}, fails the check of `{}` by itself: {}\n{output}",
                    failure.check.profile, failure.how
                );
                return Err(
                    Trouble { cause: StallCause::TargetFailing, detail: detail.trim_end().into() }.into()
                );
            }
        }
        self.build(&target.repository, &line, most)?;
        let first_failure = self.batch.iter().position(|link| link.failure.is_some());
        match batch::next(
            self.batch.len(),
            first_failure.map(|place| (place, self.batch[place].failed_alone)),
        ) {
            Next::Try(0) => Ok(()),
            Next::Try(tasks) => self.try_first(&target, tasks),
            Next::Judge => self.judge(&target.repository),
        }
    }

    fn repository_of(&self, Entry { task, landing, repository, .. }: &Entry) -> Step<PathBuf> {
        let found = repository_of(&self.config, &task.spec, &landing.profile, repository.as_deref());
        Ok(found.ok_or_else(|| {
            format!("profile `{}` cannot be read, so its repository is unknown", landing.profile)
        })?)
    }

    fn profile(&self, name: &Name) -> Step<&Profile> {
        Ok(self.config.profiles.get(name).ok_or_else(|| format!("profile `{name}` cannot be read"))?)
    }

    /// Makes the batch of at most `most` tasks of `line`. One that needs no check to be decided is decided here, if it is on the
    /// target's real tip. Otherwise it waits until those before it have landed.
    fn build(&mut self, repository: &Path, line: &[QueuedTask], most: usize) -> Step {
        let sought = self.sought.clone();
        let count = sought.map(|secrets| move |text: &[u8]| secrets.find(text).len());
        let (mut earlier, mut builder) = (std::mem::take(&mut self.batch), None);
        for queued in line.iter().take(most * 2) {
            let Some(entry) = self
                .read(|tx| queues::entry(tx, queued.task))?
                .filter(|entry| entry.landing.queued.is_some())
            else {
                continue;
            };
            // Clones of one remote share its queue.
            if self.repository_of(&entry)? != repository
                || self.batch.iter().any(|link| link.overlaps(&entry))
            {
                break;
            }
            let onto = self.batch.last().map_or(&self.tip.commit, |link| &link.arrival.commit).clone();
            if let Some(place) = earlier.iter().position(|link| link.stands_for(&entry, &onto)) {
                self.batch.push(earlier.swap_remove(place));
            } else {
                let builder = match &builder {
                    Some(builder) => builder,
                    None => builder.insert(Builder::new(
                        repository,
                        count.as_ref().map(|count| count as CountSecrets<'_>),
                    )?),
                };
                let applied = builder.apply(&onto, &Change::from(&entry))?;
                self.take_in(entry, onto, applied)?;
            }
            // Nothing is gained by building on a commit that is known to fail.
            if self.batch.len() == most || self.batch.last().is_some_and(|link| link.failure.is_some()) {
                break;
            }
        }
        Ok(())
    }

    fn take_in(&mut self, entry: Entry, onto: String, applied: Applied) -> Step {
        let (task, source, target) = (entry.task.id, entry.landing.commit.clone(), &entry.landing.target);
        if let Applied::Commit(_, carried) = &applied
            && let Some(cancelled) = self.read(|tx| outcomes::cancelled_among(tx, carried))?
        {
            let reason =
                format!("it cannot land, since it has the commits of task {cancelled}, which is cancelled");
            return self.write(|tx| outcomes::set_aside(tx, &entry, &reason));
        }
        match applied {
            Applied::Commit(commit, carried) => {
                let arrival = Arrival { task, source, commit, onto: Some(onto), carried };
                self.batch.push(Link {
                    entry,
                    arrival,
                    passed: BTreeSet::new(),
                    failure: None,
                    failed_alone: false,
                });
                Ok(())
            }
            _ if !self.batch.is_empty() => Ok(()),
            Applied::AlreadyIn(commit, carried) => {
                self.checker
                    .log
                    .say(&format!("task {task} is there already, in {}", text::short_commit(&commit)));
                let arrival = Arrival { task, source, commit, onto: None, carried };
                self.write(|tx| outcomes::record_arrival(tx, &arrival))
            }
            Applied::Conflict(files) => self.blame(
                &entry,
                Finding::Conflict,
                &format!("it conflicts with {target} in: {files}"),
                None,
            ),
            Applied::Secrets(places) => self.blame(
                &entry,
                Finding::Secret,
                &format!("{places}; rewrite the commits that have it"),
                None,
            ),
            Applied::Impossible(why) => {
                self.write(|tx| outcomes::set_aside(tx, &entry, &format!("it cannot land, since {why}")))
            }
        }
    }

    fn blame(&mut self, entry: &Entry, finding: Finding, reason: &str, output: Option<&str>) -> Step {
        self.checker.log.say(&format!("task {} is sent back: {reason}", entry.task.id));
        self.write(|tx| outcomes::blame(tx, entry, finding, reason, output))
    }

    /// Checks the first `count` tasks of the batch together, and lands them if they pass.
    fn try_first(&mut self, target: &TargetBranch, count: usize) -> Step {
        let (mut checks, last) = (Vec::new(), count - 1);
        for Link { entry, .. } in &self.batch[..count] {
            checks.extend(Check::all_of(self.profile(&entry.landing.profile)?, &entry.task));
        }
        // It may have failed the check of a task that has landed since.
        checks.extend(self.batch[last].failure.as_ref().map(|failure| failure.check.clone()));
        let tasks: Vec<TaskId> = self.batch[..count].iter().map(|link| link.entry.task.id).collect();
        let commit = self.batch[last].arrival.commit.clone();
        for check in checks {
            if self.batch[last].passed.contains(&check) {
                continue;
            }
            match self.check(&target.repository, &commit, &check, &tasks)? {
                Outcome::Passed => drop(self.batch[last].passed.insert(check)),
                Outcome::GivenUp => return Ok(()),
                Outcome::Failed(failure) => {
                    (self.batch[last].failure, self.batch[last].failed_alone) = (Some(failure), count == 1);
                    return Ok(());
                }
            }
        }
        self.batch[last].failure = None;
        let intent = Intent {
            from: self.tip.commit.clone(),
            to: commit,
            arrivals: self.batch[..count].iter().map(|link| link.arrival.clone()).collect(),
        };
        if target.tip()? != intent.from || !self.has_its_settings() {
            return Ok(());
        }
        target.require_free(&intent.to)?;
        let (key, entries) =
            (self.key, Vec::from_iter(self.batch[..count].iter().map(|link| link.entry.clone())));
        let may_move = self.write(|tx| {
            for entry in &entries {
                if outcomes::unchanged(tx, entry)?.is_none() {
                    return Ok(false);
                }
            }
            outcomes::begin_move(tx, key, &intent)
        })?;
        if may_move {
            return self.carry_out(target, &intent);
        }
        self.batch.clear();
        Ok(())
    }

    /// Sees `intent` through, whether it is new or a killed lander's. Repeating a move is safe, since each is only from `intent.from`.
    fn carry_out(&mut self, target: &TargetBranch, intent: &Intent) -> Step {
        let (key, mut refusal) = (self.key, Ok(()));
        let Some(mut tip) = target.find_tip()? else {
            return self.write(|tx| outcomes::end_move(tx, key, intent, false));
        };
        let tasks: Vec<TaskId> = intent.arrivals.iter().map(|arrival| arrival.task).collect();
        // Another host's commit may never have left that host.
        if tip == intent.from && target.knows(&intent.to)? {
            refusal = target.try_to_move(&intent.from, &intent.to)?;
            tip = target.tip()?;
        }
        let has_moved = target.has(&tip, &intent.to)?;
        if has_moved {
            self.refusals.note_success(&tasks);
            self.checker.log.say(&format!(
                "landed task {}, at {}",
                text::list(&tasks, 20),
                text::short_commit(&intent.to)
            ));
            if let Err(trouble) = target.follow_remote(&tip) {
                self.checker.log.say(&format!("the local branch stays behind: {}", trouble.detail));
            }
        }
        self.write(|tx| outcomes::end_move(tx, key, intent, has_moved))?;
        self.doubted = (!has_moved).then(|| intent.clone());
        match refusal {
            Err(Trouble { cause: cause @ StallCause::PushRefused, detail }) if tip == intent.from => {
                let detail = format!("the push of task {} was refused: {detail}", text::list(&tasks, 20));
                if !self.refusals.note_refusal(&tasks) {
                    return Err(Trouble { cause, detail }.into());
                }
                self.checker.log.say(&text::line(&detail, 2000));
                Ok(())
            }
            Err(trouble) if tip == intent.from => Err(trouble.into()),
            Ok(()) | Err(_) => Ok(()),
        }
    }

    /// The first task of the batch has failed on the target's tip. It is to blame unless the tip fails by itself.
    fn judge(&mut self, repository: &Path) -> Step {
        let Link { entry, failure: Some(failure), .. } = &self.batch[0] else { return Ok(()) };
        let (entry, failure) = (entry.clone(), failure.clone());
        let profile = self.profile(&entry.landing.profile)?;
        let is_its_own = Check::all_of(profile, &entry.task).contains(&failure.check);
        let for_the_tip =
            if is_its_own { Check::of_profile(profile, &entry.task) } else { Some(failure.check.clone()) };
        let outcome = match (&for_the_tip, self.tip.commit.clone()) {
            (None, _) => Outcome::Passed,
            (Some(check), _) if self.tip.failures.contains_key(check) => {
                Outcome::Failed(self.tip.failures[check].clone())
            }
            (Some(check), tip) => self.check(repository, &tip, check, &[])?,
        };
        match outcome {
            Outcome::GivenUp => {}
            Outcome::Passed => {
                let reason = format!("on top of {}, {}", entry.landing.target, failure.how);
                self.blame(&entry, Finding::CheckFailed, &reason, Some(&failure.output))?;
            }
            Outcome::Failed(_) if !is_its_own => self.batch[0].failure = None,
            Outcome::Failed(of_the_tip) => {
                self.tip.failures.insert(of_the_tip.check.clone(), of_the_tip);
                self.tip.recheck.get_or_insert((Instant::now() + FIRST_RECHECK, FIRST_RECHECK));
                self.tip.excused.extend(entry.landing.queued.map(|queued| queued.place));
            }
        }
        Ok(())
    }

    /// If the tip no longer fails, all that failed on it is forgotten.
    fn recheck_the_target(&mut self, repository: &Path) -> Step {
        let Some((_, pause)) = self.tip.recheck.filter(|(at, _)| *at <= Instant::now()) else {
            return Ok(());
        };
        let commit = self.tip.commit.clone();
        for check in self.tip.failures.keys().cloned().collect::<Vec<_>>() {
            if matches!(self.check(repository, &commit, &check, &[])?, Outcome::Passed) {
                (self.tip, self.batch) = (Tip { commit, ..Tip::default() }, Vec::new());
                return Ok(());
            }
        }
        let pause = (pause * 2).min(LAST_RECHECK);
        self.tip.recheck = Some((Instant::now() + pause, pause));
        Ok(())
    }
}

/// The queue `key`, if it has work for this host.
fn queue_with_work(tx: &Tx, key: &str) -> board::Result<Option<MergeQueue>> {
    let Some(queue) = tx.record::<MergeQueue>(key)? else { return Ok(None) };
    Ok(queues::has_work_for(tx, tx.here, &queue)?.then_some(queue))
}

/// Its tasks that nothing hinders, oldest first.
fn workable(tx: &Tx, key: &str) -> board::Result<Vec<QueuedTask>> {
    let mut line = queues::tasks_in(tx, key)?;
    for profile in line.iter().map(|queued| queued.profile.clone()).collect::<BTreeSet<_>>() {
        if queues::hindrance(tx, tx.here, &profile)?.is_some() {
            line.retain(|queued| queued.profile != profile);
        }
    }
    Ok(line)
}
