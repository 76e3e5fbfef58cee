//! The part of git's settings that holds no credential, and the smaller part that also runs no program.

use std::path::Path;

use crate::git::Git;

/// Without their subsections. None of these names a program, or a file that is read as settings.
const INERT: [&str; 28] = [
    "branch.merge",
    "branch.remote",
    "core.autocrlf",
    "core.bare",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.logallrefupdates",
    "core.precomposeunicode",
    "core.repositoryformatversion",
    "core.safecrlf",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "core.symlinks",
    "core.whitespace",
    "extensions.objectformat",
    "extensions.refstorage",
    "init.defaultbranch",
    "lfs.repositoryformatversion",
    "merge.conflictstyle",
    "pull.rebase",
    "remote.fetch",
    "remote.tagopt",
    "remote.url",
    "submodule.active",
    "submodule.url",
    "user.email",
    "user.name",
];

#[derive(Default, Clone)]
pub struct Settings(Vec<(String, String)>);

impl Settings {
    /// All that are in force in a checkout.
    pub fn of(git: Git<'_>) -> Result<Self, String> {
        git.unguarded().run(&["config", "--list", "-z"]).map(|listed| Self::parse(&listed))
    }

    /// Those of one file, which may be anybody's.
    pub fn in_file(file: &Path) -> Result<Self, String> {
        let git = Git::isolated(Path::new("/")).with_path(file);
        git.run(&["config", "--list", "-z", "--no-includes", "--file"]).map(|listed| Self::parse(&listed))
    }

    fn parse(listed: &str) -> Self {
        let read = |setting: &str| {
            setting
                .split_once('\n')
                .map_or((setting.into(), "true".into()), |(key, value)| (key.into(), value.into()))
        };
        Self(listed.split_terminator('\0').map(read).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(its, _)| its == key).map(|(_, value)| value.as_str())
    }

    pub fn is_inert(&self) -> bool {
        self.0.iter().all(|(key, value)| is_inert(key, value))
    }

    pub fn inert(&self) -> Self {
        Self(self.0.iter().filter(|(key, value)| is_inert(key, value)).cloned().collect())
    }

    /// What a confined git gets of them. Programs may run there, so it keeps the filters.
    pub fn for_a_sandbox(&self) -> Self {
        let is_wanted = |(key, value): &&(String, String)| {
            is_inert(key, value) || key.starts_with("filter.") || key == "core.worktree"
        };
        Self(
            self.0
                .iter()
                .filter(is_wanted)
                .map(|(key, value)| (key.clone(), without_credentials(value)))
                .collect(),
        )
    }

    /// With `value` for `key`, or with none.
    pub fn with(mut self, key: &str, value: Option<&str>) -> Self {
        self.0.retain(|(its, _)| its != key);
        self.0.extend(value.map(|value| (key.into(), value.into())));
        self
    }

    pub fn to_file(&self) -> String {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
        };
        let entry = |(key, value): &(String, String)| {
            let (section, rest) = key.split_once('.')?;
            let (within, name) = rest
                .rsplit_once('.')
                .map_or((String::new(), rest), |(within, name)| (format!(" {}", quoted(within)), name));
            Some(format!("[{section}{within}]\n\t{name} = {}\n", quoted(value)))
        };
        self.0.iter().filter_map(entry).collect()
    }
}

/// A URL such as `ext::COMMAND` names a program too.
fn is_inert(key: &str, value: &str) -> bool {
    let name =
        key.split('.').next().zip(key.rsplit('.').next()).map(|(section, name)| format!("{section}.{name}"));
    name.is_some_and(|name| INERT.contains(&name.as_str()))
        && !(key.starts_with("remote.") && value.contains("::"))
}

/// `text`, with no login or query in the URL that it may be. A token can stand in the place of the user's name.
pub fn without_credentials(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    let rest = rest
        .rsplit_once('@')
        .filter(|(login, _)| !login.contains('/') || login.contains(':'))
        .map_or(rest, |(_, rest)| rest);
    format!("{scheme}://{}", rest.split('?').next().unwrap_or_default())
}

/// A settings file with the user's name and address.
pub fn identity() -> Option<String> {
    let listed =
        Git::isolated(Path::new("/")).ask(&["config", "-z", "--get-regexp", r"^user\.(name|email)$"]);
    Some(Settings::parse(&listed.ok()??).to_file())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(40))]

        #[test]
        fn git_reads_back_what_is_written(within in r#"[a."\\ \]#]{1,6}"#, value in r#"[a"\\ \n#;\[]{0,8}"#) {
            let (file, settings) = (tempfile::NamedTempFile::new().unwrap(), Settings(vec![(format!("remote.{within}.url"), value)]));
            std::fs::write(&file, settings.to_file()).unwrap();
            prop_assert_eq!(Settings::in_file(file.path()).unwrap().0, settings.0);
        }

        #[test]
        fn url_loses_its_login_and_its_query(login in "(S{1,3}(:[S/@]{0,4})?@)?", query in r"(\?t=S)?") {
            prop_assert_eq!(without_credentials(&format!("https://{login}host.test/a.git{query}")), "https://host.test/a.git");
        }
    }
}
