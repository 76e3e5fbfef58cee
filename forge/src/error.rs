//! How a request to a forge fails.

use std::time::Duration;

pub type Result<T> = std::result::Result<T, Error>;

/// All but `Refused` would meet any other request too.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The token or the settings are wrong.
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Unreachable(String),
    /// With the pause that it asks for, if it says.
    #[error("its rate limit is used up")]
    RateLimited(Option<Duration>),
    #[error("{message} (HTTP {status})")]
    Refused { status: u16, message: String },
}

impl Error {
    /// What this means if the request was about the repository as a whole.
    pub fn for_the_repository(self) -> Self {
        match self {
            Self::Refused { status: 300..400, .. } => {
                Self::Denied(format!("{self}; give the remote its new address with `git remote set-url`"))
            }
            Self::Refused { status: 400..500, .. } => {
                Self::Denied(format!("{self}; check the token's access, and `kind`, `url` and `repository`"))
            }
            Self::Refused { .. } => Self::Unreachable(self.to_string()),
            Self::Denied(_) | Self::Unreachable(_) | Self::RateLimited(_) => self,
        }
    }

    /// Whether the forge has answered that there is no such thing, or no longer.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Refused { status: 301 | 404 | 410, .. })
    }

    /// Whether the forge has understood the request and said no, so that a repeat would fare no better.
    pub fn is_a_no(&self) -> bool {
        matches!(self, Self::Refused { status: 400..500, .. })
    }
}
