//! All of a home's settings and profiles, with the last good version of any that is broken.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use board::{Code, Fleet, Name, Result, limits};

use crate::{Profile, SecretsFile, Settings, file};

pub(crate) const SETTINGS: &str = "drover.toml";
pub(crate) const PROFILES: &str = "profiles";
/// Copies of the files as they last were without an error, under the same names.
const LAST_GOOD: &str = "state/last-good";

/// What is in force in a home.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Config {
    pub settings: Settings,
    pub profiles: BTreeMap<Name, Profile>,
    /// The error in each broken profile's file.
    pub errors: BTreeMap<Name, String>,
    pub settings_error: Option<String>,
    /// `drover.toml` has an error and no good version, so `settings` holds mere defaults.
    pub settings_unknown: bool,
    /// `drover.toml` has an error, and a line that seems meant to set `board`.
    pub broken_settings_name_a_board: bool,
    /// Files that cannot be profiles, because of their names.
    pub misnamed: Vec<String>,
    pub secrets_file: SecretsFile,
    /// The text in force for each file, by its path in the home.
    texts: BTreeMap<PathBuf, String>,
}

impl Config {
    pub fn load(home: &Path, check_url: crate::settings::UrlCheck) -> Self {
        let mut config = Self { secrets_file: SecretsFile::load(home), ..Self::default() };
        let folder = home.join(PROFILES);
        if home.join(SETTINGS).symlink_metadata().is_ok() {
            let (settings, error) =
                config.read(home, SETTINGS.into(), |text| Settings::parse(text, check_url));
            config.settings_unknown = settings.is_none();
            config.settings = settings.unwrap_or_default();
            config.broken_settings_name_a_board = error.is_some() && names_a_board(&home.join(SETTINGS));
            config.settings_error = error;
        }
        let pools = config.settings.pools.clone();
        for path in profile_files(home) {
            let name = match path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .parse()
                .and_then(Name::for_worker)
            {
                Ok(name) => name,
                Err(error) => {
                    config.misnamed.push(error.within(path.display()).message);
                    continue;
                }
            };
            let parse = |text: &str| {
                Profile::parse(name.clone(), text, &folder).and_then(|profile| profile.within(&pools, text))
            };
            let (profile, error) = config.read(home, path, parse);
            config.profiles.extend(profile.map(|profile| (name.clone(), profile)));
            config.errors.extend(error.map(|error| (name, error)));
        }
        if !config.profiles.contains_key(&Name::shell()) && !config.errors.contains_key(&Name::shell()) {
            config
                .profiles
                .extend(Profile::parse(Name::shell(), "", &folder).map(|shell| (Name::shell(), shell)));
        }
        config
    }

    /// Files that an editor seems to have misnamed, such as `w.toml.txt` and `w.TOML`, each with the
    /// path that it should have. One such as `w.toml.bak` was put aside on purpose.
    pub fn near_misses(home: &Path) -> Vec<(PathBuf, PathBuf)> {
        let entries = fs::read_dir(home.join(PROFILES)).into_iter().flatten().flatten();
        let near_miss = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.'))?;
            let lower = name.trim_end().to_ascii_lowercase();
            let stem = [".toml", ".toml.txt", ".toml.rtf"].iter().find_map(|end| lower.strip_suffix(end))?;
            let meant = format!("{}.toml", &name[..stem.len()]);
            (meant != name).then(|| (Path::new(PROFILES).join(name), Path::new(PROFILES).join(meant)))
        };
        let mut found: Vec<_> = entries.filter_map(near_miss).collect();
        found.sort();
        found
    }

    /// What is in force for one file, and the file's error if it has one.
    fn read<T>(
        &mut self,
        home: &Path,
        path: PathBuf,
        parse: impl Fn(&str) -> Result<T>,
    ) -> (Option<T>, Option<String>) {
        let attempt = |whole: PathBuf| {
            // Opening a named pipe would wait for ever.
            if whole.metadata().is_ok_and(|found| !found.is_file()) {
                return Code::InvalidSettings.fail(format!("{} is not a plain file", path.display()));
            }
            let text = file::read(&whole, limits::SETTINGS_FILE)?;
            Ok((parse(&text).map_err(|error| error.within(path.display()))?, text))
        };
        let (good, error) = match attempt(home.join(&path)) {
            Ok(good) => (Some(good), None),
            Err(error) => (attempt(home.join(LAST_GOOD).join(&path)).ok(), Some(error.message)),
        };
        let (value, text) = good.unzip();
        self.texts.extend(text.map(|text| (path, text)));
        (value, error)
    }

    /// Keeps a copy of each file that is in force, and drops the copies of files that have gone.
    pub fn remember(&self, home: &Path) -> io::Result<()> {
        let copies = home.join(LAST_GOOD);
        DirBuilder::new().recursive(true).mode(0o700).create(copies.join(PROFILES))?;
        for path in profile_files(&copies).into_iter().chain([SETTINGS.into()]) {
            if !self.texts.contains_key(&path) && copies.join(&path).exists() {
                fs::remove_file(copies.join(path))?;
            }
        }
        for (path, text) in &self.texts {
            if fs::read(copies.join(path)).is_ok_and(|copy| copy == text.as_bytes()) {
                continue;
            }
            let draft = copies.join("draft");
            OpenOptions::new()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(&draft)?
                .write_all(text.as_bytes())?;
            fs::rename(draft, copies.join(path))?;
        }
        Ok(())
    }

    /// What the board's rules need of this.
    pub fn fleet(&self) -> Fleet {
        Fleet {
            policies: self
                .profiles
                .iter()
                .map(|(name, profile)| (name.clone(), profile.policy.clone()))
                .collect(),
            errors: self.errors.clone(),
            problems: self.problems(),
            receivers: self.settings.notify.iter().map(|receiver| receiver.subscription.clone()).collect(),
            max_workers: self.settings.max_workers,
            pools: self.settings.pools.clone(),
            default_profile: self.settings.default_profile.clone(),
            question_timeout: self.settings.question_timeout,
            agent_ttl: self.settings.agent_ttl,
        }
    }

    /// Every error, as a sentence that also says what is in force meanwhile.
    pub fn problems(&self) -> Vec<String> {
        [self.settings_problems(), self.profile_problems()].concat()
    }

    /// Those of the `problems` that are in drover.toml or secrets.env.
    pub fn settings_problems(&self) -> Vec<String> {
        let settings = self
            .settings_error
            .iter()
            .map(|error| consequence(error, !self.settings_unknown, "the daemon will not start"));
        let known = || self.profiles.keys().chain(self.errors.keys());
        let unknown_default =
            self.settings.default_profile.as_ref().filter(|name| known().all(|known| known != *name)).map(
                |name| {
                    let hint = board::text::suggest(name.as_str(), known().map(Name::as_str));
                    self.at_key(
                        SETTINGS,
                        "default_profile",
                        format!("default_profile is `{name}`, which is not a profile; {hint}"),
                    )
                },
            );
        let secrets = self
            .secrets_file
            .error
            .iter()
            .map(|error| consequence(error, false, "profiles with secrets are held"));
        settings.chain(secrets).chain(unknown_default).collect()
    }

    fn at_key(&self, path: &str, key: &str, problem: String) -> String {
        let text = self.texts.get(Path::new(path)).map_or("", String::as_str);
        file::at_key(text, key, problem).within(path).message
    }

    pub fn profile_problems(&self) -> Vec<String> {
        let known = || self.profiles.keys().chain(self.errors.keys());
        let profiles = self
            .errors
            .iter()
            .map(|(name, error)| consequence(error, self.profiles.contains_key(name), "its tasks wait"));
        let unknown_names = self.profiles.values().flat_map(|profile| {
            let fallback = profile.policy.fallback.iter().map(|name| ("fallback", name));
            let reviewers = profile.policy.delivery.review.iter().filter(|name| **name != Name::operator());
            let named = fallback.chain(reviewers.map(|name| ("review", name)));
            named.filter(move |(_, name)| known().all(|known| known != *name)).map(move |(key, name)| {
                let hint = board::text::suggest(name.as_str(), known().map(Name::as_str));
                self.at_key(
                    &format!("{PROFILES}/{}.toml", profile.name),
                    key,
                    format!("{key} is `{name}`, which is not a profile; {hint}"),
                )
            })
        });
        profiles.chain(unknown_names).chain(self.misnamed.iter().cloned()).collect()
    }
}

fn consequence(error: &str, stands_in: bool, otherwise: &str) -> String {
    format!("{error} ({})", if stands_in { "its last good version stays in force" } else { otherwise })
}

/// Whether a file that does not parse has the key `board`, or a PostgreSQL URL under a misspelt one.
fn names_a_board(path: &Path) -> bool {
    let mut bytes = Vec::new();
    if path.is_file() {
        let most = limits::SETTINGS_FILE.most as u64;
        let _ = fs::File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
    }
    let text = file::decode(bytes.clone()).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
    text.lines().filter(|line| !line.trim_start().starts_with('#')).any(|line| {
        let mut words =
            line.split(|c: char| c.is_whitespace() || "=\"'".contains(c)).filter(|it| !it.is_empty());
        let is_url = |word: &str| word.starts_with("postgres://") || word.starts_with("postgresql://");
        words.next().is_some_and(|key| ["board", "board:", "[board]"].contains(&key))
            || words.next().is_some_and(is_url)
    })
}

/// The profiles' files, by their paths in `home`. Editors' hidden files are not among them.
pub(crate) fn profile_files(home: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(home.join(PROFILES)).into_iter().flatten().flatten();
    let is_profile = |name: &[u8]| name.ends_with(b".toml") && !name.starts_with(b".");
    let names = entries.map(|entry| entry.file_name()).filter(|name| is_profile(name.as_encoded_bytes()));
    let mut paths: Vec<PathBuf> = names.map(|name| Path::new(PROFILES).join(name)).collect();
    paths.sort();
    paths
}

/// A value in the file that no profile lists as a secret is masked from this length. A shorter one is
/// likely a setting, such as `1`, and would mask ordinary words.
const SHORTEST_UNLISTED: usize = 8;

impl Config {
    /// The value that a worker of `profile` gets for a secret, if this process starts it. A blank one is none.
    pub fn secret(&self, profile: &Profile, name: &str) -> Option<String> {
        let in_file = self.secrets_file.get(name).map(str::to_owned);
        let sources = [profile.env.get(name).cloned(), in_file, std::env::var(name).ok()];
        sources.into_iter().flatten().find(|value| !value.trim().is_empty())
    }

    /// Whether the variable `name` holds a forge's token, which no worker gets.
    pub fn is_a_forge_token(&self, name: &str) -> bool {
        self.profiles.values().filter_map(|profile| profile.forge.as_ref()).any(|forge| forge.token == name)
    }

    /// Every secret's value that this process knows, whether or not another source overrides it.
    pub fn secrets(&self) -> Vec<String> {
        let listed =
            |name| self.profiles.values().any(|profile| profile.secret_names().any(|known| known == name));
        let in_file = self.secrets_file.entries.iter();
        let in_file = in_file.filter(|(name, value)| value.len() >= SHORTEST_UNLISTED || listed(name));
        let elsewhere = self.profiles.values().flat_map(Profile::secret_values);
        let mut secrets: Vec<String> = in_file.map(|(_, value)| value.clone()).chain(elsewhere).collect();
        secrets.sort();
        secrets.dedup();
        secrets
    }

    /// Each profile whose workers this process must not start for want of a secret, with the reason.
    pub fn missing_secrets(&self) -> BTreeMap<board::Name, String> {
        let lack = |profile: &Profile| Some((profile.name.clone(), self.missing_secrets_of(profile)?));
        self.profiles.values().filter_map(lack).collect()
    }

    fn missing_secrets_of(&self, profile: &Profile) -> Option<String> {
        if let Some(name) = profile.required_secrets.iter().find(|name| self.is_a_forge_token(name)) {
            return Some(format!(
                "its secret {name} is a forge's token, which no worker gets; give it a secret of its own"
            ));
        }
        let (names, why): (Vec<&String>, _) = match &self.secrets_file.error {
            // There is no telling which values the file was meant to give, or to override.
            Some(error) => (
                (profile.secrets.iter().chain(&profile.pass_env))
                    .filter(|name| profile.env.get(*name).is_none_or(|own| own.trim().is_empty()))
                    .collect(),
                format!(", since {error}"),
            ),
            None => (
                profile.required_secrets.iter().filter(|name| self.secret(profile, name).is_none()).collect(),
                format!(", in {} or in the daemon's environment", SecretsFile::NAME),
            ),
        };
        let what = match names[..] {
            [] => return None,
            [name] => format!("its secret {name} has"),
            _ => format!("its secrets {} have", board::text::list(&names, 10)),
        };
        Some(format!("{what} no value{why}"))
    }
}
