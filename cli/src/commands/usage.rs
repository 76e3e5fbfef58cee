//! `drover usage`

use board::{Answer, Dollars, Request, Result, Spend};

use crate::session::Session;

#[derive(clap::Args)]
#[group(required = true)]
pub struct Usage {
    /// The tokens used since the last report
    #[arg(long, value_name = "N")]
    tokens: Option<u64>,
    /// The dollars spent since the last report
    #[arg(long, value_name = "USD")]
    cost: Option<Dollars>,
}

impl Usage {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let spent = Spend { tokens: self.tokens.unwrap_or(0), cost_usd: self.cost.unwrap_or_default() };
        let Answer::Run(id) = session.write(&Request::Usage { spent })? else { return Ok(()) };
        let run = session.read(|tx| tx.run(id))?;
        run.require_live()?;
        if session.worker_is_quiet()? {
            return Ok(());
        }
        let line = format!("run {id} has spent {}", run.spent);
        session.out.either(&board::view::RunView::from(run), line)
    }
}
