//! What an agent has in its sandbox of its own: its provider, its login, and a copy of its settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use board::limits::SETTINGS_FILE;
use profiles::NetworkRule;
use profiles::agent::{AgentFolder, Template};

use crate::mounts::{Mount, Mounts};
use crate::plan::AgentAccess;

type Variables = BTreeMap<String, String>;

const LARGEST_COPY: u64 = 64 << 20;

fn fill(template: &Template, env: &Variables) -> Option<PathBuf> {
    template.fill(|name| env.get(name).filter(|value| !value.is_empty()).cloned()).map(PathBuf::from)
}

impl AgentAccess {
    /// Each of its folders, with where the user has that.
    pub(crate) fn folders<'a>(
        &'a self,
        env: &'a Variables,
    ) -> impl Iterator<Item = (PathBuf, &'a AgentFolder)> {
        let place = |folder: &'a AgentFolder| {
            Some((
                folder.path.iter().find_map(|path| fill(path, env)).filter(|path| path.is_absolute())?,
                folder,
            ))
        };
        self.needs.folders.iter().filter_map(place)
    }

    /// Puts a folder below `private` in the place of each, so that its conversations last as long as the task.
    pub(crate) fn add_folders(&self, mounts: &mut Mounts, env: &Variables, private: &Path) {
        for (nth, (place, folder)) in self.folders(env).enumerate() {
            mounts.put(&place, Mount::Private(private.join(format!("agents/{}/{nth}", self.profile))));
            if folder.read_only {
                mounts.seal(&place);
            }
            folder.empty.iter().for_each(|name| mounts.put(place.join(name), Mount::Copy(Vec::new())));
            let real = |names: &'_ [Template]| -> Vec<(PathBuf, PathBuf)> {
                let paths = names.iter().filter_map(|name| Some(place.join(fill(name, env)?)));
                paths.filter_map(|path| Some((path.canonicalize().ok()?, path))).collect()
            };
            for (source, at) in real(&folder.settings) {
                let content = source
                    .metadata()
                    .is_ok_and(|found| found.is_file() && found.len() <= LARGEST_COPY)
                    .then(|| std::fs::read(&source).ok())
                    .flatten();
                // A copy outside its own folder would still be there for `verify`.
                let copy = if at.starts_with(&place) { Mount::Copy } else { Mount::Cover };
                mounts.put(at, content.map_or(Mount::Read(source), copy));
            }
            real(&folder.login)
                .into_iter()
                .filter(|(source, _)| source.is_file())
                .for_each(|(source, at)| mounts.put(at, Mount::Write(source)));
        }
    }

    /// Its provider's hosts, and those that the user has given it as a base URL.
    pub(crate) fn hosts(&self, env: &Variables) -> Vec<NetworkRule> {
        let files = self.folders(env).flat_map(|(place, folder)| {
            folder.settings.iter().filter_map(move |name| Some(place.join(fill(name, env)?)))
        });
        let mut texts: Vec<String> = files
            .filter(|file| file.is_file())
            .filter_map(|file| profiles::file::read(&file, SETTINGS_FILE).ok())
            .collect();
        texts.extend(self.args.iter().cloned());
        texts.extend(env.iter().map(|(name, value)| format!("{name}={value}")));
        let given =
            texts.iter().flat_map(|text| self.needs.base_urls.iter().flat_map(|key| urls_under(key, text)));
        self.needs.hosts.iter().cloned().chain(given.filter_map(NetworkRule::for_url)).collect()
    }
}

/// The URLs that `text` gives as the value of `key`, or of a name that ends in it, in JSON, TOML, YAML or a shell's syntax.
fn urls_under<'a>(key: &'a str, text: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#') && !line.trim_start().starts_with("//"));
    let values = lines
        .flat_map(move |line| line.split(key).skip(1))
        .map(|rest| rest.trim_start_matches(['"', '\'', ':', '=', ' ', '\t']));
    values
        .filter(|value| value.starts_with("http"))
        .filter_map(|value| value.split(['"', '\'', ' ', ',', '}']).next())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn base_url_is_found_in_any_syntax_and_not_in_a_comment(
            (before, between, after) in prop::sample::select(vec![("", " = \"", "\""), ("{\"", "\": \"", "\", \"a\": 1}"), ("  ", ": ", ""), ("MY_", "=", ""), ("x.", "='", "'")]),
            port in 1024..=u16::MAX,
            path in "(/v1)?/?",
        ) {
            let text = format!("# base_url = \"https://no.test\"\n{before}base_url{between}http://api.test:{port}{path}{after}\nother = \"https://no.test\"");
            let found: Vec<_> = urls_under("base_url", &text).filter_map(NetworkRule::for_url).collect();
            prop_assert_eq!(found, [NetworkRule::Exact("api.test".into(), Some(port))]);
        }
    }
}
