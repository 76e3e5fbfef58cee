//! Where a repository is on its forge, as its git remote and the settings say.

use profiles::{ForgeKind, ForgeSettings, is_a_repository};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// The forge's front page, with no slash at its end.
    pub url: String,
    /// `OWNER/NAME`.
    pub repository: String,
}

impl Address {
    /// What `remote` says, if it is a forge's. Any login in it is dropped. A forge that git reaches by SSH is taken to
    /// serve HTTPS on the usual port.
    pub fn in_remote(remote: &str) -> Option<Self> {
        let (scheme, authority, path) = match remote.split_once("://") {
            Some((scheme, rest)) => {
                rest.split_once('/').map(|(authority, path)| (scheme, authority, path))?
            }
            None => remote.split_once(':').map(|(authority, path)| ("ssh", authority, path))?,
        };
        let place = authority.rsplit('@').next()?.to_ascii_lowercase();
        let path = path.trim_matches('/');
        let segments: Vec<&str> = path.strip_suffix(".git").unwrap_or(path).split('/').collect();
        let (prefix, [owner, name]) = segments.split_last_chunk()?;
        let url = match scheme.to_ascii_lowercase().as_str() {
            scheme @ ("http" | "https") => {
                [&[format!("{scheme}://{place}").as_str()], prefix].concat().join("/")
            }
            "ssh" | "git" | "git+ssh" => {
                let host = place
                    .rsplit_once(':')
                    .filter(|_| !place.ends_with(']'))
                    .map_or(&*place, |(host, _)| host);
                format!("https://{}", if host == "ssh.github.com" { "github.com" } else { host })
            }
            _ => return None,
        };
        let repository = format!("{owner}/{name}");
        (!place.is_empty() && !place.contains('/') && is_a_repository(&repository))
            .then_some(Self { url, repository })
    }

    pub(crate) fn of(settings: &ForgeSettings, remote: &str) -> Option<Self> {
        let (url, repository) = Self::in_remote(remote).map(|found| (found.url, found.repository)).unzip();
        let given = settings.url.as_ref().map(|url| url.reveal().trim_end_matches('/'));
        // People give the address of the API as often as that of the site.
        let given = given.map(|url| url.trim_end_matches("/api/v3").trim_end_matches("/api/v1").to_owned());
        Some(Self { url: given.or(url)?, repository: settings.repository.clone().or(repository)? })
    }

    /// The API's host, if GitHub itself runs the forge.
    pub(crate) fn hosted_api(&self) -> Option<String> {
        let host = self.url.split_once("://")?.1.trim_start_matches("www.").trim_start_matches("api.");
        (host == "github.com" || (host.ends_with(".ghe.com") && !host.contains('/')))
            .then(|| format!("https://api.{host}"))
    }

    /// The root of its API.
    pub fn api(&self, kind: ForgeKind) -> String {
        match kind {
            ForgeKind::GitHub => self.hosted_api().unwrap_or_else(|| format!("{}/api/v3", self.url)),
            ForgeKind::Gitea => format!("{}/api/v1", self.url),
        }
    }
}
