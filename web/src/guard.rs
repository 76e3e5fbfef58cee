//! Who may ask: which hosts and origins are answered, and whose token a request carries.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use ops::board::{Caller, Code, Name, Result, text};
use subtle::ConstantTimeEq;

use crate::reply::Refusal;

pub struct Guard {
    pub token: String,
    loopback: bool,
    names: Vec<String>,
}

/// A header's value. One that is not text is empty, and so matches nothing.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| str::from_utf8(value.as_bytes()).unwrap_or_default())
}

impl Guard {
    pub fn new(token: String, address: SocketAddr, allowed: Vec<String>) -> Result<Self> {
        let loopback = address.ip().to_canonical().is_loopback();
        let mut names = vec!["localhost".to_owned()];
        names.extend((!loopback).then(ops::sys::host_name));
        for given in allowed {
            let Ok(host) = given.parse::<Authority>() else {
                return Code::InvalidInput.fail(format!(
                    "{} is not a host name; give one such as fleet.example.org",
                    text::quote(&given)
                ));
            };
            names.push(host.host().into());
        }
        Ok(Self { token, loopback, names })
    }

    /// Refuses what another site's page made a browser send.
    pub fn check_origin(&self, request: &Parts) -> Result<()> {
        let headers = &request.headers;
        let host = header(headers, HOST.as_str()).unwrap_or_default();
        let target = request.uri.authority().map(Authority::as_str);
        if headers.get_all(HOST).iter().count() != 1
            || !self.answers_to(host)
            || target.is_some_and(|target| target != host)
        {
            return Code::ForeignOrigin.fail(format!(
                "this server does not answer to the host {}; use the address that it printed, or start it with --allow-host",
                text::quote(target.unwrap_or(host))
            ));
        }
        let ours = |origin: &str| {
            let rest = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
            rest.is_some_and(|rest| rest.eq_ignore_ascii_case(host))
        };
        // A link from elsewhere may lead to the page, which holds no data. Nothing else may come from there,
        // not even from another port of this host.
        let followed_link = request.method == Method::GET && request.uri.path() == "/";
        let elsewhere = header(headers, "sec-fetch-site")
            .is_some_and(|shared| shared != "same-origin" && shared != "none");
        if header(headers, ORIGIN.as_str()).is_some_and(|origin| !ours(origin))
            || (elsewhere && !followed_link)
        {
            return Code::ForeignOrigin.fail(
                "requests from other origins are refused; only the dashboard's own pages may call this API",
            );
        }
        Ok(())
    }

    /// Any name could have been pointed here by a stranger's DNS. The port is free, for tunnels.
    fn answers_to(&self, host: &str) -> bool {
        let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else {
            return false;
        };
        let name = authority.host();
        self.names.iter().any(|known| known.eq_ignore_ascii_case(name))
            || name
                .trim_matches(['[', ']'])
                .parse::<IpAddr>()
                .is_ok_and(|ip| ip.to_canonical().is_loopback() || !self.loopback)
    }

    pub fn is_token(&self, given: &str) -> bool {
        given.as_bytes().ct_eq(self.token.as_bytes()).into()
    }

    /// Refuses a wrong token in the page's URL, which the page would keep in place of a good one.
    /// Who the request says that it is. A run's token is yet to be checked, by the board.
    ///
    /// No cookie counts, since a browser sends a host's cookies to the servers on all of its ports.
    pub fn caller(&self, headers: &HeaderMap) -> Result<Caller, Refusal> {
        let missing = || {
            let how = "this needs a token: send `Authorization: Bearer` with the one in the home's web.token, or open the address that `drover web` printed";
            Refusal(StatusCode::UNAUTHORIZED, Code::NoIdentity.error(how))
        };
        let given = header(headers, AUTHORIZATION.as_str()).and_then(|given| given.split_once(' '));
        let bearer = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let token = bearer.ok_or_else(missing)?.1.trim();
        if !self.is_token(token) {
            return Ok(Caller::Run(token.to_owned().into()));
        }
        let name = header(headers, "drover-as").map(str::parse::<Name>).transpose();
        let name = name.map_err(|error| error.within("Drover-As"))?;
        Ok(name.filter(|name| *name != Name::operator()).map_or(Caller::Operator, Caller::Agent))
    }
}

/// Set once a connection has shown a good token. Each of its requests carries it.
#[derive(Clone, Default)]
pub struct Trust(Arc<AtomicBool>);

impl Trust {
    pub fn is_granted(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn grant(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
