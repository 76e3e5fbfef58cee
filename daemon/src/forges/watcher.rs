//! The loop of one forge's watcher. It polls the forge, and between polls it follows what happens on the board.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use board::rules::forges::standing;
use board::store::EventQuery;
use board::{Board, EventData, ForgeState, Name, Span, TaskId, Tx};
use forge::Forge;
use home::{DaemonCommand, Home};
use logs::Secrets;
use profiles::{Config, ConfigStamp, ForgeSettings, Profile};

use super::context::{Context, Halt, Step};
use super::issues::Issues;
use super::pulls::Pulls;
use crate::landing_log::LandingLog;
use crate::launch::launcher::variables_for_git;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// How often it looks at the board.
const GLANCE: Duration = Duration::from_millis(500);
/// One request that is lost is no outage, so it is tried again this soon, and only then reported.
const SECOND_TRY: Duration = Duration::from_secs(5);
/// GitHub asks for a minute where it names no pause, and for more each time.
const FIRST_PAUSE: Span = Span::minutes(1);
const LONGEST_PAUSE: Span = Span::minutes(61);
const EVENTS_AT_ONCE: usize = 1000;

struct Watcher<'a> {
    home: &'a Home,
    config: &'a Config,
    profile: &'a Profile,
    settings: &'a ForgeSettings,
    leaving: &'a AtomicBool,
    board: RefCell<Board>,
    log: LandingLog,
    sought: Option<Secrets>,
    /// The forge, with its name for the repository.
    forge: Option<(Box<dyn Forge>, String)>,
    pulls: Pulls,
    issues: Issues,
    /// The last event that it has seen.
    seq: u64,
    next_poll: Instant,
    /// Passes that have failed in a row.
    failures: u32,
}

/// Returns when the forge is not this host's to watch, the daemon has gone, or the settings have changed. Git and all
/// that it starts get the variable `mark`.
pub fn watch(home: &Home, name: &str, mark: (String, String), leaving: &AtomicBool) -> board::Result<()> {
    let (stamp, config) = (ConfigStamp::take(home.path()), home.config());
    let profile = name.parse::<Name>().ok().and_then(|name| config.profiles.get(&name));
    let Some((profile, settings)) = profile.and_then(|profile| Some((profile, profile.forge.as_ref()?)))
    else {
        // The daemon may be a moment behind with the settings, and would start another at once.
        std::thread::sleep(GLANCE);
        return Ok(());
    };
    let secrets = home::known_secrets(home, &config);
    let log =
        LandingLog { label: name.into(), ..LandingLog::new(home, &config, Secrets::new(secrets.clone())) };
    let (mut env, masked) = (variables_for_git(&config, Some(profile)), log.secrets.clone());
    env.extend([mark]);
    workspaces::git::join_queue(env, move |text| masked.mask(text));
    let mut watcher = Watcher {
        home,
        config: &config,
        profile,
        settings,
        leaving,
        sought: Secrets::worth_searching_for(&secrets),
        board: home.board(&config, secrets)?.into(),
        log,
        forge: None,
        pulls: Pulls::default(),
        issues: Issues::default(),
        seq: 0,
        next_poll: Instant::now(),
        failures: 0,
    };
    watcher.sit_out_the_rate_limit()?;
    loop {
        // It follows the board once more on its way out, so that a daemon which ends when idle leaves nothing unposted.
        let is_leaving = leaving.load(Ordering::SeqCst);
        let server = watcher.board.get_mut().read(|tx| Ok(standing::server(tx, &profile.name)? == tx.here));
        if server == Ok(false) || stamp != ConfigStamp::take(home.path()) {
            return Ok(());
        }
        watcher.turn(is_leaving);
        if is_leaving {
            return Ok(());
        }
        let rest = GLANCE.min(watcher.next_poll.saturating_duration_since(Instant::now()));
        sys::wait_until(rest, Duration::from_millis(100), || leaving.load(Ordering::SeqCst));
    }
}

impl Watcher<'_> {
    /// A restart does not shorten the pause that a forge has asked for.
    fn sit_out_the_rate_limit(&mut self) -> board::Result<()> {
        let name = &self.profile.name;
        let (state, now) = self.board.get_mut().read(|tx| Ok((standing::of(tx, name)?, tx.now)))?;
        let Some(pause) = state.not_before.map(|time| time.since(now).min(LONGEST_PAUSE)) else {
            return Ok(());
        };
        (self.next_poll, self.failures) = (Instant::now() + Duration::from(pause), 1);
        self.store(|_| Ok(ForgeState { is_polled: pause > Span::ZERO, ..state.clone() }))
    }

    fn turn(&mut self, is_leaving: bool) {
        let outcome = match Instant::now() >= self.next_poll && !is_leaving {
            true => self.poll(),
            false if self.failures == 0 => self.follow_the_board(),
            false => return,
        };
        let error = match outcome {
            Ok(()) | Err(Halt::Leaving) => return,
            Err(Halt::Forge(error)) => error,
            Err(Halt::Item(why)) => forge::Error::Unreachable(why),
            // The daemon tells of the board's trouble. A poll makes up for all that was missed.
            Err(Halt::Board) => return self.next_poll = Instant::now() + GLANCE,
        };
        let (poll, name) = (Duration::from(self.settings.poll), &self.profile.name);
        let limit = match error {
            forge::Error::RateLimited(Some(pause)) => {
                Some(Span::from(pause).clamp(Span::seconds(1), LONGEST_PAUSE))
            }
            forge::Error::RateLimited(None) => Some(FIRST_PAUSE.doubled(self.failures, LONGEST_PAUSE)),
            forge::Error::Denied(_) | forge::Error::Unreachable(_) | forge::Error::Refused { .. } => None,
        };
        self.failures += 1;
        if self.failures == 1 && matches!(error, forge::Error::Unreachable(_)) {
            return self.next_poll = Instant::now() + poll.min(SECOND_TRY);
        }
        // The remote's address may be what somebody mends.
        self.forge.take_if(|_| matches!(error, forge::Error::Denied(_)));
        self.next_poll = Instant::now() + limit.map_or(poll, Duration::from);
        let _ = self.store(|tx| {
            standing::after_trouble(tx, name, &error.to_string(), limit.map(|pause| tx.now + pause))
        });
    }

    /// Writes only a change.
    fn store(&self, state: impl Fn(&Tx) -> board::Result<ForgeState>) -> board::Result<()> {
        let mut board = self.board.borrow_mut();
        let (old, new) = board.read(|tx| Ok((standing::of(tx, &self.profile.name)?, state(tx)?)))?;
        if old.trouble != new.trouble {
            self.log.say(
                &new.trouble.as_ref().map_or("the forge answers again".into(), |why| {
                    format!("the forge cannot be used: {why}")
                }),
            );
        }
        if old != new {
            board.write_retrying(|tx| standing::store(tx, &new))?;
            let _ = DaemonCommand::Poke.send(self.home);
        }
        Ok(())
    }

    fn poll(&mut self) -> Step {
        let forge = match self.forge.take() {
            Some((forge, _)) => forge,
            None => home::forges::connect(
                self.config,
                self.profile,
                |name| std::env::var(name).ok(),
                REQUEST_TIMEOUT,
            )?,
        };
        let (forge, repository) = self.forge.insert((forge, String::new()));
        *repository = forge.repository()?.key();
        self.seq = self.board.get_mut().read(|tx| tx.last_seq())?;
        // Pull requests first, since a merge closes its issue, and a closed issue would cancel the task.
        let is_behind = self
            .pass(|context, pulls, issues| pulls.poll(context).and_then(|()| issues.poll(context, pulls)))?;
        (self.next_poll, self.failures) = (Instant::now() + Duration::from(self.settings.poll), 0);
        Ok(self.store(|tx| {
            Ok(ForgeState {
                is_polled: !is_behind,
                ..standing::after_a_poll(tx, &self.profile.name, self.issues.ignored())
            })
        })?)
    }

    /// Does at once what the board's news calls for: a push, a close or a post.
    fn follow_the_board(&mut self) -> Step {
        let mut tasks = BTreeSet::<TaskId>::new();
        loop {
            let query = EventQuery { after: self.seq, task: None, limit: EVENTS_AT_ONCE };
            let events = self.board.get_mut().read(|tx| tx.events(&query))?;
            for event in &events {
                let is_news =
                    event.data.task_state().is_some() || matches!(event.data, EventData::Question { .. });
                tasks.extend(event.task.filter(|_| is_news));
                if matches!(event.data, EventData::Resumed { .. }) {
                    self.next_poll = Instant::now();
                }
                self.seq = event.seq;
            }
            if events.len() < EVENTS_AT_ONCE {
                break;
            }
        }
        self.pass(|context, pulls, issues| {
            tasks
                .iter()
                .try_for_each(|&task| pulls.follow(context, task).and_then(|()| issues.follow(context, task)))
        })
    }

    fn pass<T: Default>(
        &mut self,
        work: impl FnOnce(&Context<'_>, &mut Pulls, &mut Issues) -> Step<T>,
    ) -> Step<T> {
        let (Some((forge, repository)), Some(dir), Some(remote)) =
            (&self.forge, &self.profile.dir, &self.profile.policy.delivery.remote)
        else {
            return Ok(T::default());
        };
        let context = Context {
            home: self.home,
            board: &self.board,
            forge: forge.as_ref(),
            profile: self.profile,
            settings: self.settings,
            repository,
            dir,
            remote,
            log: &self.log,
            sought: self.sought.as_ref(),
            leaving: self.leaving,
            access: RefCell::default(),
            tips: RefCell::default(),
        };
        work(&context, &mut self.pulls, &mut self.issues)
    }
}
