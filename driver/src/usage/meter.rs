//! Choosing the source of an agent's usage, and reading it from time to time.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use keeper::agent::Invocation;
use profiles::agent::UsageSource;

use super::database::Database;
use super::files::Files;
use super::tally::Tally;
use super::telemetry;
use crate::events::Event;

const READ_EVERY: Duration = Duration::from_millis(250);
/// A source that is slow to read is read less often, so that it takes no more than this share of the time.
const SHARE: u32 = 20;

enum Source {
    Files(Files),
    Database(Database),
}

pub struct Meter {
    /// The one that has to be asked, if any. Telemetry arrives by itself.
    source: Option<(Source, Arc<Tally>)>,
    conversation: Arc<OnceLock<String>>,
    next_read: Instant,
    has_complained: bool,
}

impl Meter {
    /// It must come before the agent starts, since it notes what earlier launches left. Gives the agent's variables too.
    pub fn start(
        invocation: &Invocation,
        conversation: Arc<OnceLock<String>>,
    ) -> io::Result<(Self, Vec<(String, String)>)> {
        let mut meter = Self { source: None, conversation, next_read: Instant::now(), has_complained: false };
        let Some(usage) = &invocation.agent.usage else { return Ok((meter, Vec::new())) };
        let tally = Arc::new(Tally::new(usage.clone(), invocation.prices.clone()));
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let path = usage.path.iter().find_map(|path| path.fill(variable)).map(PathBuf::from);
        let (mut env, mut collector) = (Vec::new(), None);
        let source = match usage.from {
            UsageSource::Files => path.map(|path| Source::Files(Files::new(path))),
            UsageSource::Sqlite => path.map(|path| {
                Source::Database(Database::new(
                    path,
                    usage.query.clone(),
                    meter.conversation.get().zip(invocation.resumed),
                ))
            }),
            UsageSource::Telemetry => {
                collector = Some(telemetry::listen(tally.clone())?);
                let direct = variable("no_proxy")
                    .or_else(|| variable("NO_PROXY"))
                    .into_iter()
                    .chain(["127.0.0.1".into()]);
                let direct = direct.collect::<Vec<_>>().join(",");
                env.extend(["NO_PROXY", "no_proxy"].map(|name| (name.into(), direct.clone())));
                None
            }
        };
        env.extend(
            usage
                .env
                .iter()
                .filter_map(|(name, value)| Some((name.clone(), value.fill(|_| collector.clone())?))),
        );
        meter.source = source.map(|source| (source, tally));
        Ok((meter, env))
    }

    pub fn next_read(&self) -> Option<Instant> {
        self.source.as_ref().map(|_| self.next_read)
    }

    pub fn read(&mut self) {
        let began = Instant::now();
        if let Some(((source, tally), own)) = self.source.as_mut().zip(self.conversation.get()) {
            match source {
                Source::Files(files) => files.read(|record| tally.add_record(record, Some(own))),
                Source::Database(database) => match database.spent(own) {
                    Ok(spent) => tally.set_total(spent),
                    Err(error) if !std::mem::replace(&mut self.has_complained, true) => {
                        Event::Note {
                            message: format!("cannot read the agent's usage from its database: {error}"),
                        }
                        .tell();
                    }
                    Err(_) => {}
                },
            }
            tally.tell();
        }
        self.next_read = Instant::now() + READ_EVERY.max(began.elapsed() * SHARE);
    }
}
