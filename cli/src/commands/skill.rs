//! `drover skill`

use ops::board::Result;

use crate::session::Session;

const SKILL: &str = include_str!("../../SKILL.md");

#[derive(clap::Args)]
pub struct Skill {}

impl Skill {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.out.either(&serde_json::json!({ "name": "drover", "skill": SKILL }), SKILL.trim_end())
    }
}
