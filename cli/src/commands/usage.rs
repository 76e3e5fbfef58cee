//! `drover usage`

use ops::board::{Dollars, Result};
use ops::operations;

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
        let run = session.perform(operations::Usage { tokens: self.tokens, cost_usd: self.cost })?;
        if session.worker_is_quiet()? {
            return Ok(());
        }
        session.out.either(&run, format_args!("run {} has spent {}", run.id, run.spent))
    }
}
