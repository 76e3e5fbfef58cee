//! The steps that a person takes once before an agent can work, and how `doctor` tells that they were taken.

use std::collections::BTreeMap;
use std::path::Path;

use board::limits;
use serde::Deserialize;

use super::template::Template;

/// One step, and the signs of it. Any one sign will do.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetUp {
    /// The step is needed only if this variable is set.
    with: Option<String>,
    #[serde(default)]
    variables: Vec<String>,
    /// Its placeholders are the worker's variables, and the first path that has them all is the file.
    #[serde(default)]
    file: Vec<Template>,
    contains: Option<String>,
    /// More files that would do.
    #[serde(default)]
    or: Vec<OtherFile>,
    pub problem: String,
    pub fix: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct OtherFile {
    file: Vec<Template>,
    contains: Option<String>,
}

/// The value of a variable, unless that is blank or switches something off.
pub fn value_if_on<'v>(variables: &'v BTreeMap<String, String>, name: &str) -> Option<&'v String> {
    variables.get(name).filter(|value| !["", "0", "false"].contains(&value.trim()))
}

impl SetUp {
    /// Whether a worker with these `variables` lacks nothing for want of it.
    pub fn is_done(&self, variables: &BTreeMap<String, String>) -> bool {
        let value = |name: &str| value_if_on(variables, name).cloned();
        let shows_it = |paths: &[Template], contains: &Option<String>| {
            let Some(file) = paths.iter().find_map(|path| path.fill(value)) else { return false };
            let holds = |wanted: &String| {
                let text = crate::file::read(Path::new(&file), limits::SETTINGS_FILE).unwrap_or_default();
                text.lines().any(|line| line.contains(wanted) && !line.trim_start().starts_with('#'))
            };
            Path::new(&file).is_file() && contains.as_ref().is_none_or(holds)
        };
        self.with.as_ref().is_some_and(|name| value(name).is_none())
            || self.variables.iter().any(|name| value(name).is_some())
            || shows_it(&self.file, &self.contains)
            || self.or.iter().any(|other| shows_it(&other.file, &other.contains))
    }
}
