//! `drover schedule`

use clap::builder::{PossibleValuesParser, TypedValueParser};
use ops::board::schedule::{Cadence, CatchUp, Cron, Overlap, local_zone};
use ops::board::view::schedules::ScheduleView;
use ops::board::{Name, Result, Span, Time, id_ranges, text};
use ops::operations;
use strum::VariantNames;

use super::add::NewTasks;
use crate::print::output::{cell, indent, maybe, state_cell};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Schedule {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Publish a task, or a file's whole graph, at each slot of a cron expression or an interval
    #[command(after_help = "Example:\n  drover schedule add backup --cron '30 2 * * *' -- ./backup.sh\n  \
                            drover schedule add etl --every 15m --overlap queue --from etl.toml")]
    Add(Box<NewSchedule>),
    /// Make a schedule of each job of a crontab
    #[command(after_help = "Example:\n  crontab -l | drover schedule import - --dry-run\n  \
                            drover schedule import --system /etc/cron.d/backup")]
    Import(super::schedule_import::Import),
    /// List the schedules, with the last outcome and the next time of each
    #[command(visible_alias = "ls", after_help = "Example:\n  drover schedule list")]
    List,
    /// Show a schedule, with all that it will run
    #[command(after_help = "Example:\n  drover schedule show backup")]
    Show { name: Name },
    /// Change a schedule's times or its task, and keep its history
    #[command(after_help = "Example:\n  drover schedule edit backup --cron '0 3 * * *' --timeout 2h")]
    Edit(Box<super::schedule_edit::Edit>),
    /// Publish no more slots until `resume`. Tasks that are published carry on
    #[command(after_help = "Example:\n  drover schedule pause backup")]
    Pause { name: Name },
    /// Go on from the next slot. Those of the pause are recorded as skipped
    #[command(after_help = "Example:\n  drover schedule resume backup")]
    Resume { name: Name },
    /// Delete a schedule. The tasks that it published stay
    #[command(after_help = "Example:\n  drover schedule remove backup")]
    Remove { name: Name },
    /// Fire an extra slot now, and print its tasks' ids
    #[command(after_help = "Example:\n  drover wait $(drover schedule trigger backup)")]
    Trigger {
        name: Name,
        /// Publish it beside an earlier slot's tasks, whatever the overlap policy
        #[arg(long)]
        force: bool,
    },
    /// Print the next times of a cron expression
    #[command(after_help = "Example:\n  drover schedule next '0 9 * * MON-FRI' --tz Europe/Berlin")]
    Next(Preview),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("cadence").required(true))]
struct NewSchedule {
    /// The schedule's name
    name: Name,
    /// Minute, hour, day, month and weekday, as in a crontab; or @hourly, @daily, @weekly, @monthly
    #[arg(long, value_name = "EXPR", group = "cadence")]
    cron: Option<String>,
    /// The time zone of --cron, such as Europe/Berlin [default: the local one, as it is now]
    #[arg(long, value_name = "ZONE", conflicts_with = "every")]
    tz: Option<String>,
    /// An interval, counted from now
    #[arg(long, value_name = "DURATION", group = "cadence")]
    every: Option<Span>,
    /// What becomes of a slot while an earlier one's tasks are at work
    #[arg(long, value_name = "POLICY", default_value_t)]
    #[arg(value_parser = PossibleValuesParser::new(Overlap::VARIANTS).try_map(|given| given.parse::<Overlap>()))]
    overlap: Overlap,
    /// Which slots are published late, after the daemon was down
    #[arg(long, value_name = "POLICY", default_value_t)]
    #[arg(value_parser = PossibleValuesParser::new(CatchUp::VARIANTS).try_map(|given| given.parse::<CatchUp>()))]
    catch_up: CatchUp,
    #[command(flatten)]
    tasks: NewTasks,
}

#[derive(clap::Args)]
struct Preview {
    #[arg(value_name = "EXPR")]
    expression: String,
    /// The time zone [default: the local one]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// Start after this time. Without an offset it is in the zone [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// How many to print
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    count: u32,
}

impl Schedule {
    pub fn run(self, session: &mut Session) -> Result<()> {
        match self.action {
            Action::Add(new) => new.add(session),
            Action::Import(import) => import.run(session),
            Action::Show { name } => show(session, name),
            Action::Edit(edit) => edit.run(session),
            Action::List => list(session),
            Action::Pause { name } => session.perform_and_report(operations::PauseSchedule { name }),
            Action::Resume { name } => session.perform_and_report(operations::ResumeSchedule { name }),
            Action::Remove { name } => {
                let removed = session.perform(operations::RemoveSchedule { name })?;
                session.out.either(&removed, format_args!("schedule {} is removed", removed.name))
            }
            Action::Trigger { name, force } => trigger(session, name, force),
            Action::Next(preview) => preview.print(session),
        }
    }
}

impl NewSchedule {
    fn add(self, session: &mut Session) -> Result<()> {
        let Self { name, cron, tz, every, overlap, catch_up, tasks } = self;
        let cadence = match cron {
            Some(expression) => super::schedule_edit::cron(&expression, tz)?,
            None => Cadence::Every(every.unwrap_or_default()),
        };
        let drafts = tasks.into_drafts(ops::board::limits::TASKS_PER_SLOT, session)?;
        session.perform_and_report(operations::AddSchedule { name, cadence, overlap, catch_up, drafts })
    }
}

fn trigger(session: &mut Session, name: Name, force: bool) -> Result<()> {
    let tasks = session.perform(operations::TriggerSchedule { name, force })?;
    if session.out.json {
        session.out.value(&tasks)
    } else {
        tasks.iter().try_for_each(|task| session.out.line(task.id))
    }
}

fn when(schedule: &ScheduleView) -> Option<String> {
    let cron = schedule.cron.as_ref().zip(schedule.tz.as_ref()).map(|(cron, tz)| format!("{cron} ({tz})"));
    cron.or(schedule.every.map(|interval| format!("every {interval}")))
}

fn show(session: &mut Session, name: Name) -> Result<()> {
    let detail = session.perform(operations::ShowSchedule { name })?;
    if session.out.json {
        return session.out.value(&detail);
    }
    let (schedule, out) = (&detail.schedule, &mut session.out);
    out.line(format_args!("schedule {} is {}", schedule.name, schedule.state))?;
    let slots = schedule.recent.iter().map(|slot| {
        let outcome = slot.outcome.map_or("forgotten".into(), |state| {
            format!("{state}, task {}", id_ranges(&slot.tasks).join(" "))
        });
        format!("{}  {outcome}", slot.at.local())
    });
    let fields = [
        ("when", when(schedule)),
        ("next", schedule.next_at.map(Time::local)),
        ("overlap", schedule.overlap.map(|policy| policy.to_string())),
        ("catch-up", schedule.catch_up.map(|policy| policy.to_string())),
        ("error", schedule.error.clone()),
        (
            "skipped",
            schedule
                .last_skip
                .as_ref()
                .map(|skip| format!("{}; the last: {}", schedule.skipped, skip.detail)),
        ),
        ("recent", slots.reduce(|all, slot| format!("{all}\n{slot}"))),
        ("host", detail.host.clone()),
        ("folder", detail.dir.clone()),
        ("PATH", detail.path.clone()),
    ];
    let field = |name: &str, value: &str| format!("  {:10}{}", format!("{name}:"), indent(value, 12));
    fields
        .iter()
        .filter_map(|(name, value)| Some(field(name, value.as_ref()?)))
        .try_for_each(|line| out.line(line))?;
    for (draft, nth) in detail.plan.iter().zip(1..) {
        out.line(format_args!("\ntask {nth} of {}", detail.plan.len()))?;
        for (name, value) in serde_json::json!(draft).as_object().into_iter().flatten() {
            let shown = match name.as_str() {
                "command" => draft.command.iter().map(ToString::to_string).collect(),
                "files" => draft.files.iter().flatten().map(|file| file.key() + "\n").collect(),
                "labels" => draft.labels.clone().unwrap_or_default().join(", "),
                "env" => {
                    draft.env.iter().flatten().map(|(name, value)| format!("{name}={value}\n")).collect()
                }
                _ => value.as_str().map_or_else(|| value.to_string(), str::to_owned),
            };
            out.line(field(name, &shown))?;
        }
    }
    Ok(())
}

fn list(session: &mut Session) -> Result<()> {
    let schedules = session.perform(operations::ListSchedules {})?;
    let now = Time::now();
    let row = |schedule: &ScheduleView| {
        let last = schedule.last.as_ref();
        vec![
            cell(&schedule.name),
            cell(schedule.state),
            maybe(when(schedule)),
            maybe(schedule.next_at.map(Time::local)),
            maybe(last.map(|last| format!("{} ago", now.since(last.at).coarse()))),
            last.and_then(|last| last.outcome).map_or_else(|| cell("-"), state_cell),
            cell(remark(schedule)),
        ]
    };
    let none = "there is no schedule; `drover schedule add --help` shows how to make one";
    session.out.list(&schedules, none, &["NAME", "STATE", "WHEN", "NEXT", "LAST", "OUTCOME", "NOTE"], row)?;
    if session.out.json || schedules.is_empty() {
        return Ok(());
    }
    session.with_client(operations::warn_if_no_daemon)
}

/// What a reader would ask next.
fn remark(schedule: &ScheduleView) -> String {
    if let Some(error) = &schedule.error {
        return text::line(error, 100);
    }
    let tasks = schedule.last.as_ref().and_then(|last| match last.tasks.as_slice() {
        [] => None,
        [only] => Some(format!("task {only}")),
        [first, .., last] => Some(format!("tasks {first}-{last}")),
    });
    let queued = (!schedule.queued.is_empty()).then(|| format!("{} queued", schedule.queued.len()));
    let skip = schedule.last_skip.as_ref();
    let skipped = skip.map(|skip| format!("{} skipped (last: {})", schedule.skipped, skip.reason));
    [tasks, queued, skipped].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl Preview {
    fn print(self, session: &mut Session) -> Result<()> {
        let cron = Cron::new(&self.expression, &self.tz.map_or_else(local_zone, Ok)?)?;
        let from = self.from.map_or_else(|| Ok(Time::now()), |given| cron.read(&given))?;
        let slots = std::iter::successors(Some(cron.first_after(from)?), |&slot| cron.after(slot));
        let mut slots = slots.take(self.count as usize);
        if session.out.json {
            return session.out.value(&slots.collect::<Vec<_>>());
        }
        slots.try_for_each(|slot| session.out.line(cron.write(slot)))
    }
}
