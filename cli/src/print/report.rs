//! The morning report, for one screen or in Markdown.

use ops::board::view::report::{Finished, Report};
use ops::board::{Spend, text};

const WIDTH: usize = 100;
/// Of one section, on a screen that has room.
const MOST_LINES: usize = 10;
const MARKDOWN_ITEMS: usize = 50;

struct Section {
    heading: String,
    /// Each with the command that settles it.
    items: Vec<(String, Option<String>)>,
    /// How many there are, which may be more than `items` has.
    count: usize,
    /// How many of them fit on one screen, and the command that lists all.
    room: usize,
    all: &'static str,
}

impl Section {
    fn new(heading: String, room: usize, all: &'static str, items: Vec<(String, Option<String>)>) -> Self {
        Self { heading, count: items.len(), items, room, all }
    }

    fn finished(name: &str, room: usize, Finished { count, tasks }: &Finished) -> Self {
        let items = tasks.iter().map(|task| {
            let landed = task.target.as_ref().zip(task.commit.as_ref());
            let landed =
                landed.map(|(target, commit)| format!(" ({target}, {})", text::short_commit(commit)));
            (format!("{} {}{}", task.id, text::line(&task.title, 60), landed.unwrap_or_default()), None)
        });
        Self {
            count: *count,
            ..Self::new(format!("{name}: {count}"), room, "drover list --state done", items.collect())
        }
    }

    /// The first `most`, the last of which gives way to a count if there are more.
    fn shown(&self, most: usize) -> Vec<(String, Option<String>)> {
        let most = if self.count > most { most - 1 } else { most };
        let rest =
            (self.count > most).then(|| (format!("and {} more", self.count - most), Some(self.all.into())));
        self.items.iter().take(most).cloned().chain(rest).collect()
    }
}

fn title(report: &Report) -> String {
    format!("Since {} ({})", report.since.local(), report.until.since(report.since).coarse())
}

fn sections(report: &Report) -> Vec<Section> {
    let failed = report.failed.iter().map(|group| {
        let said = format!("{} × {}, such as {}", group.tasks.len(), group.cause, group.example);
        (said, Some(group.command.clone()))
    });
    let failures: usize = report.failed.iter().map(|group| group.tasks.len()).sum();
    let needs = report.needs_you.iter().map(|need| (need.text.clone(), Some(need.command.clone())));
    let skipped =
        report.skipped.iter().map(|it| (format!("{}: {} ({})", it.schedule, it.count, it.reason), None));
    let slots: u64 = report.skipped.iter().map(|skipped| skipped.count).sum();
    let mut paid: Vec<_> = report.cost.iter().filter(|cost| !cost.spent.is_nothing()).collect();
    paid.sort_by_key(|cost| std::cmp::Reverse((cost.spent.cost_usd, cost.spent.tokens)));
    let total = paid.iter().fold(Spend::default(), |sum, cost| sum + cost.spent);
    let total = if total.is_nothing() { "none reported".into() } else { total.to_string() };
    let paid = paid
        .iter()
        .map(|cost| (format!("{}: {} in {}", cost.profile, cost.spent, text::count(cost.runs, "run")), None));
    let mut finished = Section::finished("Finished", 2, &report.finished);
    finished.heading.extend((report.cancelled > 0).then(|| format!("; cancelled: {}", report.cancelled)));
    finished.heading.extend(report.unfinished.iter().map(|(state, tasks)| format!("; {state}: {tasks}")));
    vec![
        Section::finished("Landed", 3, &report.landed),
        finished,
        Section::new(format!("Failed: {failures}"), 3, "drover report --markdown", failed.collect()),
        Section::new(format!("Needs you: {}", report.needs_you.len()), 4, "drover inbox", needs.collect()),
        Section::new(format!("Skipped slots: {slots}"), 2, "drover schedule list", skipped.collect()),
        Section::new(format!("Cost: {total}"), 3, "drover stats", paid.collect()),
    ]
}

/// At most 24 lines. A command is never cut.
pub fn plain(report: &Report) -> String {
    let mut lines = vec![title(report)];
    let mut sections = sections(report);
    // The lines that one section does not need go to the others, troubles first.
    let mut spare: usize = sections.iter().map(|section| section.room.saturating_sub(section.count)).sum();
    for nth in [2, 3, 0, 5, 4, 1] {
        let more = sections[nth].count.min(MOST_LINES).saturating_sub(sections[nth].room).min(spare);
        (sections[nth].room, spare) = (sections[nth].room + more, spare - more);
    }
    for section in sections {
        lines.push(section.heading.clone());
        for (said, command) in section.shown(section.room) {
            let command = command.map(|command| format!("  → {command}")).unwrap_or_default();
            lines.push(format!(
                "  {}{command}",
                text::line(&said, WIDTH.saturating_sub(command.len()).max(WIDTH * 2 / 3))
            ));
        }
    }
    lines.join("\n")
}

pub fn markdown(report: &Report) -> String {
    let mut page = format!("# {}\n", title(report));
    for section in sections(report) {
        page += &format!("\n## {}\n", escaped(&section.heading));
        page += if section.count > 0 { "\n" } else { "" };
        for (said, command) in section.shown(MARKDOWN_ITEMS) {
            let command = command.map(|command| format!(": {}", code(&command))).unwrap_or_default();
            page += &format!("- {}{command}\n", escaped(&text::line(&said, 400)));
        }
    }
    page.trim_end().into()
}

fn escaped(text: &str) -> String {
    text.chars().flat_map(|c| r"\`*_[]<>#|~&$!".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Its fence is longer than any run of backticks in it.
fn code(command: &str) -> String {
    let command = text::line(command, usize::MAX);
    let fence = "`".repeat(command.matches('`').count() + 1);
    let pad = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{pad}{command}{pad}{fence}")
}
