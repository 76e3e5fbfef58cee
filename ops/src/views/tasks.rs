//! Reading tasks: a page of them, one's brief, and why it is not running.

use board::rules::agents;
use board::store::{TaskFilter, TaskQuery};
use board::view::{self, TaskView, brief, schedules};
use board::{Name, Result, TaskId, Tx};
use dispatcher::why::{self, Cause, Why, WhyCode};
use home::DaemonStatus;

use crate::client::OpenHome;

/// The newest tasks that pass `filter`, and whether older ones do too. A profile or schedule that never existed is an error.
pub fn page(
    tx: &Tx<'_>,
    filter: &TaskFilter,
    states: &[board::StateFilter],
) -> Result<(Vec<TaskView>, bool)> {
    let one_more = TaskFilter { limit: filter.limit.saturating_add(1), ..filter.clone() };
    let mut newest = Vec::new();
    board::rules::selection::visit_newest(tx, &one_more, states, |task| {
        newest.push(task);
        Ok(newest.len() < one_more.limit)
    })?;
    if let Some(profile) = filter.profile.as_ref().filter(|_| newest.is_empty()) {
        agents::require_worker(tx, profile)?;
    }
    if let Some(schedule) = filter.schedule.as_ref().filter(|_| newest.is_empty()) {
        // A schedule that was removed is still known by its tasks.
        let schedule_only = TaskFilter { schedule: Some(schedule.clone()), ..TaskFilter::default() };
        let ever = TaskFilter { with_archived: true, limit: 1, ..schedule_only };
        if tx.tasks(&TaskQuery::Newest(&ever))?.is_empty() {
            schedules::schedule_view(tx, schedule)?;
        }
    }
    let more = newest.len() > filter.limit;
    let tasks =
        newest.into_iter().take(filter.limit).map(|task| view::task_line(tx, task)).collect::<Result<_>>()?;
    Ok((tasks, more))
}

impl OpenHome {
    /// Why a task, or with `None` anything, is not running.
    pub fn why(&mut self, task: Option<TaskId>) -> Result<Why> {
        let (daemon, of_profiles) = (home::find_daemon(&self.home)?, self.config.profile_problems());
        let code = |it| {
            if of_profiles.contains(&it) {
                (why::WhyCode::ProfileInvalid, it)
            } else {
                (why::WhyCode::SettingsInvalid, it)
            }
        };
        let problems: Vec<_> = self.home.problems(&self.config).into_iter().map(code).collect();
        let (mut why, finished) = self.read(|tx| match task {
            Some(id) => Ok((why::task(tx, id, &daemon.health)?, tx.task(id)?.state.is_final())),
            None => Ok((why::fleet(tx, &daemon.health, &problems)?, false)),
        })?;
        for cause in if finished { Vec::new() } else { self.local_obstacles(&daemon) } {
            match why.reasons.iter_mut().find(|known| known.code == cause.code) {
                Some(known) => known.message += &format!("; {}", cause.message),
                None => {
                    why.reasons.retain(|known| known.code != WhyCode::Starting || task.is_some());
                    why.reasons.insert(0, cause);
                }
            }
        }
        Ok(why)
    }

    /// What holds up all work here, and cannot be seen on the board.
    pub(crate) fn local_obstacles(&mut self, daemon: &DaemonStatus) -> Vec<Cause> {
        let failed = daemon.failure_message().map(|words| WhyCode::DaemonDown.because(words));
        let locked = match self.board.here() {
            None => self.home.lock_holder().map(|holder| holder.cause()),
            Some(_) => {
                self.board.read(|tx| tx.lock_holder()).ok().flatten().as_ref().map(home::held_by_session)
            }
        };
        failed.into_iter().chain(locked).collect()
    }

    /// What a task's worker is told.
    pub fn brief(&mut self, id: TaskId) -> Result<String> {
        let (brief, profile) = self.read(|tx| {
            let task = tx.task(id)?;
            let routed = || tx.fleet.takers(&task.route()).ok()?.first().map(|&name| name.clone());
            let profile: Option<Name> = tx.open_runs(&task)?.pop().map(|run| run.actor).or_else(routed);
            Ok((brief::brief(tx, &task, profile.as_ref())?, profile))
        })?;
        let profile = profile.and_then(|name| self.config.profiles.get(&name));
        Ok(profile.map(|profile| profile.preamble(profile.sandbox.as_ref())).transpose()?.unwrap_or_default()
            + &brief)
    }
}
