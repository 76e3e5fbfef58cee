//! `drover move`

use ops::board::{Code, Result, text};
use ops::home::Home;
use ops::stores::moving::Moved;
use ops::stores::postgres::{Address, is_secret_option};
use ops::stores::sqlite::MoveMarker;
use serde_json::json;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Move {
    /// An empty PostgreSQL database, as postgres://USER@HOST/DATABASE [default: the `board` that is configured]
    url: Option<String>,
    /// Put the SQLite board back in use, as it was when it moved. Nothing comes back from PostgreSQL
    #[arg(long, conflicts_with = "url")]
    undo: bool,
}

impl Move {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("move the board")?;
        let home = session.home()?;
        if self.undo {
            return undo(session, &home);
        }
        let config = home.config();
        // It may be the password's file that is named there.
        if let Some(error) = &config.settings_error {
            return Code::InvalidSettings.fail(format!("{error}; mend that first"));
        }
        let address = match &self.url {
            Some(url) => home.address_of(&config, url)?,
            None => home.shared_address(&config)?.ok_or_else(|| {
                Code::Usage.error(
                    "where to? Give the URL of an empty PostgreSQL database, or set `board` in drover.toml",
                )
            })?,
        };
        let to = address.to_string();
        let configured =
            home.shared_address(&config).ok().flatten().is_some_and(|board| board.to_string() == to);

        let bar = session.out.progress("{msg}: {human_pos} rows after {elapsed}");
        let moved = ops::admin::copies::move_board(&home, &config, address, &|stage, rows| {
            if rows % 64 == 0 || rows < 64 {
                bar.set_position(rows);
                bar.set_message(<&str>::from(stage));
            }
        });
        bar.finish_and_clear();
        let moved = moved?;
        session.out.receipt = Some(ops::client::Receipt::default());

        let url = self.url.as_deref().filter(|_| !configured);
        let setting = url.map(|url| format!("board = {}", json!(without_password(url))));
        if session.out.json {
            let mut view = json!(moved);
            (view["to"], view["configured"], view["setting"]) =
                (to.into(), configured.into(), setting.into());
            return session.out.value(&view);
        }
        let next = match setting {
            None => "This home names that board already, so `drover start` goes on there.".into(),
            Some(setting) => {
                let password = if url.is_some_and(has_password) {
                    "\n  board_password_file = \"board.password\"\n\nPut the password in that file, beside drover.toml, with mode 600."
                } else {
                    "\n"
                };
                let settings = home.path().join("drover.toml");
                format!(
                    "Put this in {}, above any [table]:\n\n  {setting}{password}\nThen `drover start` goes on there.",
                    settings.display()
                )
            }
        };
        let (summary, database) = (summary(&moved, &to), home.database());
        let database = database.display();
        session
            .out
            .line(format_args!("{summary}\n{database} stays as a backup, and refuses all use.\n\n{next}"))
    }
}

fn summary(moved: &Moved, to: &str) -> String {
    let Moved { tally, files, resumed, .. } = moved;
    let done = if *resumed { "An earlier try had moved" } else { "Moved" };
    let mut summary = format!(
        "{done} {tally} to {to}, and the copy matched.\nWith them went {} and the ends of {}.",
        text::count(files.artifacts, "artifact"),
        text::count(files.logs, "log")
    );
    if files.artifacts_missing > 0 {
        let missing = text::count(files.artifacts_missing, "artifact");
        summary += &format!("\nLeft out: {missing}, whose copies in this home were removed or changed.");
    }
    summary
}

fn undo(session: &mut Session, home: &Home) -> Result<()> {
    let config = home.config();
    let (mark, replaced) = ops::admin::copies::undo_move(home, &config)?;
    session.out.receipt = Some(ops::client::Receipt::default());
    if let Some(folder) = &replaced {
        let folder = folder.display();
        session
            .out
            .note(format_args!("the run logs and scratch folders from after the move are in {folder}"));
    }
    if let Ok(Some(board)) = home.shared_address(&config) {
        session.out.note(format_args!(
            "this home still names {board}; take `board` out of drover.toml, and unset DROVER_BOARD"
        ));
    }
    let (database, MoveMarker { to, at, .. }) = (home.database(), mark);
    let line = format!(
        "{} can be used again, as it was at {at}.\n{to} is untouched: stop every daemon that uses it, or its tasks will run twice.",
        database.display()
    );
    session.out.either(&json!({ "to": to, "moved_at": at, "replaced": replaced }), line)
}

fn has_password(url: &str) -> bool {
    Address::parse(url).is_ok_and(|address| address.reveal_password().is_some())
}

/// `url` with all its options, which an address does not show. It has been parsed, so it has one reading.
fn without_password(url: &str) -> String {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
    let (user, place) = match rest.split_once('@') {
        Some((login, place)) => (format!("{}@", login.split(':').next().unwrap_or_default()), place),
        None => (String::new(), rest),
    };
    let (path, query) = place.split_once('?').unwrap_or((place, ""));
    let harmless = |option: &&str| {
        option.split_once('=').is_some_and(|(key, _)| !is_secret_option(key))
            && !has_password(&format!("postgres://u@h/d?{option}"))
    };
    let options = query.split('&').filter(harmless).collect::<Vec<_>>().join("&");
    format!("{scheme}://{user}{path}{}{options}", if options.is_empty() { "" } else { "?" })
}
