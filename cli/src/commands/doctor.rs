//! `drover doctor`

use ops::admin::doctor::{Found, Report, Status};
use ops::board::{Result, text};
use ops::home::Home;

use crate::print::output::{Output, indent};
use crate::session::Session;

/// Where the text of a line starts.
const MARGIN: usize = 22;

#[derive(clap::Args)]
pub struct Doctor {}

impl Doctor {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let report = ops::admin::doctor::examine(&Home::as_found(&session.home_path()?)?);
        session.out.exit_code = u8::from(!report.ok);
        if session.out.json { session.out.value(&report) } else { print(&mut session.out, &report) }
    }
}

fn print(out: &mut Output, report: &Report) -> Result<()> {
    out.line(format_args!("home: {}\n", report.home.display()))?;
    for check in &report.checks {
        if let Some(detail) = &check.detail {
            out.line(format_args!("{:9}{:13}{detail}", check.status, check.name))?;
        }
        for Found { finding, .. } in report.findings.iter().filter(|found| found.check == check.name) {
            let (message, fix) = (indent(&finding.message, MARGIN), indent(&finding.fix, MARGIN));
            out.line(format_args!("{:9}{:13}{message} [{}]", finding.severity, check.name, finding.code))?;
            out.line(format_args!("{:MARGIN$}next: {fix}", ""))?;
        }
    }
    let count = |status: Status| {
        let found = report.findings.iter().filter(|found| found.finding.severity == status);
        text::count(found.count(), &status.to_string())
    };
    out.line(format_args!("\n{}, {}", count(Status::Failure), count(Status::Warning)))
}
