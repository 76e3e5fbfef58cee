//! Choosing the client for a forge.

use std::time::Duration;

use profiles::{ForgeKind, ForgeSettings};

use crate::api::Api;
use crate::gitea::Gitea;
use crate::github::GitHub;
use crate::{Address, Error, Forge, Result};

/// The forge of the git remote whose URL is `remote`. `timeout` is for each request.
pub fn connect(
    settings: &ForgeSettings,
    remote: &str,
    token: &str,
    timeout: Duration,
) -> Result<Box<dyn Forge>> {
    let address = Address::of(settings, remote).ok_or_else(|| {
        Error::Denied("the remote's URL names no forge; give `url` and `repository` under [forge]".into())
    })?;
    if !token.chars().all(|c| c.is_ascii_graphic()) {
        return Err(Error::Denied(format!(
            "the value of {} has a character that no token has",
            settings.token
        )));
    }
    let client = outbound::client(!address.url.starts_with("http:"), Some(timeout)).map_err(Error::Denied)?;
    let kind = settings.kind.map_or_else(|| kind_of(&client, &address), Ok)?;
    let api = Api::new(client, kind, &address, token);
    Ok(match kind {
        ForgeKind::GitHub => Box::new(GitHub(api)),
        ForgeKind::Gitea => Box::new(Gitea(api)),
    })
}

/// GitHub Enterprise names itself in each answer of its API, even to somebody who has not logged in.
fn kind_of(client: &ureq::Agent, address: &Address) -> Result<ForgeKind> {
    if address.hosted_api().is_some() {
        return Ok(ForgeKind::GitHub);
    }
    let unreachable = |why: String| Error::Unreachable(format!("cannot reach {}: {why}", address.url));
    let answer = client.get(format!("{}/meta", address.api(ForgeKind::GitHub))).call();
    let answer = answer.map_err(|error| unreachable(outbound::failure(error)))?;
    if answer.status().is_server_error() {
        return Err(unreachable(format!("HTTP {}", answer.status())));
    }
    let is_github = answer.headers().keys().any(|name| name.as_str().starts_with("x-github-"));
    Ok(if is_github { ForgeKind::GitHub } else { ForgeKind::Gitea })
}
