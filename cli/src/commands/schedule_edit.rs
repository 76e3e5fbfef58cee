//! `drover schedule edit`

use clap::builder::{PossibleValuesParser, TypedValueParser};
use ops::board::schedule::{Cadence, CatchUp, Overlap, PlanChange, local_zone};
use ops::board::view::schedules::schedule_view;
use ops::board::{Code, Draft, Name, Result, Span, limits};
use ops::operations::EditSchedule;
use strum::VariantNames;

use super::add::NewTasks;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Edit {
    /// The schedule's name
    name: Name,
    /// A new cron expression
    #[arg(long, value_name = "EXPR", conflicts_with = "every")]
    cron: Option<String>,
    /// A new time zone for its cron expression
    #[arg(long, value_name = "ZONE", conflicts_with = "every")]
    tz: Option<String>,
    /// A new interval, counted from now
    #[arg(long, value_name = "DURATION")]
    every: Option<Span>,
    /// What becomes of a slot while an earlier one's tasks are at work
    #[arg(long, value_name = "POLICY")]
    #[arg(value_parser = PossibleValuesParser::new(Overlap::VARIANTS).try_map(|given| given.parse::<Overlap>()))]
    overlap: Option<Overlap>,
    /// Which slots are published late, after the daemon was down
    #[arg(long, value_name = "POLICY")]
    #[arg(value_parser = PossibleValuesParser::new(CatchUp::VARIANTS).try_map(|given| given.parse::<CatchUp>()))]
    catch_up: Option<CatchUp>,
    #[command(flatten)]
    tasks: NewTasks,
}

/// With no `zone`, the local one as it is now.
pub fn cron(expression: &str, zone: Option<String>) -> Result<Cadence> {
    let expression = expression.split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(Cadence::Cron { expression, zone: zone.map_or_else(local_zone, Ok)? })
}

impl Edit {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let Self { name, cron: expression, tz, every, overlap, catch_up, tasks } = self;
        let old = session.read(|tx| schedule_view(tx, &name))?;
        let cadence = match (expression.is_some() || tz.is_some(), expression.or(old.cron)) {
            (false, _) => every.map(Cadence::Every),
            (true, Some(expression)) => Some(cron(&expression, tz.or(old.tz))?),
            (true, None) => return Code::Usage.fail("an interval has no time zone; give --cron with --tz"),
        };
        let are_many = tasks.are_many();
        let drafts = tasks.into_drafts(limits::TASKS_PER_SLOT, session)?;
        let tasks = match &drafts[..] {
            [changes] if !are_many && changes.like.is_none() => {
                (*changes != Draft::default()).then(|| PlanChange::Amend(Box::new(changes.clone())))
            }
            _ => Some(PlanChange::Replace(drafts)),
        };
        session.perform_and_report(EditSchedule { name, cadence, overlap, catch_up, tasks })
    }
}
