//! Pull requests and issues, against a real Gitea and a scripted GitHub.

mod fleet;
mod gitea;
mod gitea_server;
mod github;
mod github_server;
mod postgres;
mod settings;
