//! `drover inbox`

use ops::board::Result;
use ops::operations;

use crate::print::output::indent;
use crate::session::Session;
use ops::board::view::inbox::ItemKind;

#[derive(clap::Args)]
pub struct Inbox {}

impl Inbox {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let items = session.perform(operations::Inbox {})?;
        if session.out.json {
            return session.out.value(&items);
        }
        if items.is_empty() {
            session.out.note("nothing waits for you");
        }
        for item in items {
            if item.kind == ItemKind::LeftOut {
                session
                    .out
                    .line(format_args!("{} more left out\n  {}\n  $ {}", item.id, item.text, item.command))?;
                continue;
            }
            let task = item
                .task
                .filter(|_| matches!(item.kind, ItemKind::Question | ItemKind::Proposal))
                .map(|task| format!(" on task {task}"));
            let noun = if matches!(item.kind, ItemKind::Review | ItemKind::Blocked) { " task" } else { "" };
            let from = item.from.map(|from| format!(", from {from}")).unwrap_or_default();
            session.out.line(format_args!(
                "{}{noun} {}{}{from}",
                item.kind,
                item.id,
                task.unwrap_or_default()
            ))?;
            session.out.line(format_args!("  {}\n  $ {}", indent(&item.text, 2), item.command))?;
        }
        Ok(())
    }
}
