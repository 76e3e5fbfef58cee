//! A profile's `sandbox`: what its confined runs may reach, beyond what every such run can.

use std::fmt;
use std::path::{Path, PathBuf};

use board::text;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::NetworkRule;
use crate::file::resolve;

const MOST_PATHS: usize = 200;
const MOST_FORWARDS: usize = 32;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxRules {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: Vec<NetworkRule>,
}

/// The key as it is written: `true`, `false` or a table.
pub(crate) struct SandboxKey(pub Option<SandboxRules>);

impl<'de> Deserialize<'de> for SandboxKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = SandboxKey;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("true, false or a table")
            }

            fn visit_bool<E>(self, is_on: bool) -> Result<SandboxKey, E> {
                Ok(SandboxKey(is_on.then(SandboxRules::default)))
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<SandboxKey, A::Error> {
                SandboxRules::deserialize(MapAccessDeserializer::new(table)).map(Some).map(SandboxKey)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

impl SandboxRules {
    /// These, with their relative paths starting at `folder`. An error has the key at fault.
    pub(crate) fn checked(mut self, folder: &Path) -> Result<Self, (&'static str, String)> {
        for (key, paths) in [("read", &mut self.read), ("write", &mut self.write)] {
            if paths.len() > MOST_PATHS {
                return Err((key, format!("`{key}` may have {MOST_PATHS} paths; name a folder above them")));
            }
            for path in paths {
                let given = path.to_string_lossy();
                if given.trim().is_empty() || given.contains('\0') {
                    return Err((key, format!("{} is not a path", text::quote(&given))));
                }
                *path = resolve(folder, &given);
            }
        }
        if self.network.iter().filter(|rule| matches!(rule, NetworkRule::Forward(_))).count() > MOST_FORWARDS
        {
            return Err(("network", format!("`network` may have {MOST_FORWARDS} ports of localhost")));
        }
        Ok(self)
    }

    /// All that any of `rules` allows.
    pub fn union<'a>(rules: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for Self { read, write, network } in rules {
            all.read.extend(read.iter().cloned());
            all.write.extend(write.iter().cloned());
            all.network.extend(network.iter().cloned());
        }
        for paths in [&mut all.read, &mut all.write] {
            paths.sort();
            paths.dedup();
        }
        all.network.sort();
        all.network.dedup();
        all
    }

    /// The part of a brief that says what the worker may touch.
    pub fn for_a_brief(&self) -> String {
        let more =
            |paths: &[PathBuf]| paths.iter().map(|path| format!(", {}", path.display())).collect::<String>();
        let network = match &self.network[..] {
            [] => "Your commands have their own localhost, and no other network".into(),
            hosts => format!(
                "Beyond your own localhost, you can reach only {}, through the proxy in $HTTPS_PROXY",
                text::list(hosts, 100)
            ),
        };
        format!(
            "## Your sandbox\n\n\
             - You can write to your workspace, $DROVER_MEMORY, /tmp and your own empty $HOME{}.\n\
             - You can also read the system, its toolchains and your prerequisites' artifacts{}. The rest is hidden.\n\
             - {network}.\n\
             - In git, only commits on your own `drover/` branch are kept. In any other checkout, git can only read.\n\n\
             Do not try to get round a refusal. If the task needs more, block it and say what.\n\n",
            more(&self.write),
            more(&self.read)
        )
    }
}
