//! The arguments that choose several tasks.

use ops::board::{Code, Ids, Name, Result, Selection, StateFilter};

// Shared by `list` and the commands that take several tasks. A doc comment here would replace their help.
#[derive(clap::Args, Clone)]
pub struct Filters {
    #[command(flatten)]
    pub common: CommonFilters,
    /// Only tasks of this profile
    #[arg(long, value_name = "NAME")]
    pub profile: Option<Name>,
    /// Only tasks with this label; may be repeated
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    pub labels: Vec<String>,
}

// Those whose names mean nothing else to `edit`.
#[derive(clap::Args, Clone)]
pub struct CommonFilters {
    /// Only tasks in this state: waiting, ready, running, blocked, failed, review, landing, done or cancelled; may be repeated
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',')]
    pub states: Vec<StateFilter>,
    /// Only tasks that this schedule published
    #[arg(long, value_name = "NAME")]
    pub schedule: Option<Name>,
}

impl Filters {
    pub fn select(self, ids: Vec<Ids>) -> Selection {
        let Self { common: CommonFilters { states, schedule }, profile, labels } = self;
        Selection { ids, states, profile, labels, schedule, seen: Vec::new() }
    }
}

/// Reads `ID… [TEXT]`. The last word is the text unless it is an id or a range.
pub fn ids_and_text(words: impl IntoIterator<Item = String>) -> Result<(Vec<Ids>, Option<String>)> {
    let mut words: Vec<String> = words.into_iter().collect();
    let is_text = |word: &mut String| {
        !word.starts_with(|c: char| c.is_ascii_digit())
            || word.contains(|c: char| !c.is_ascii_digit() && !"-,".contains(c))
    };
    let text = words.pop_if(is_text);
    // An empty one is a variable that was never set, which must not leave a filter to choose alone.
    if words.is_empty() && text.as_deref() == Some("") {
        return Code::Usage.fail("an argument is empty");
    }
    Ok((words.iter().flat_map(|word| word.split(',')).map(str::parse).collect::<Result<_>>()?, text))
}
