//! How a socket call stops short.

/// Why a call gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Linux fails in the same way.
    #[error("errno {0}")]
    Errno(i32),
    /// Repeat the call after the socket's next wakeup.
    #[error("the call would block")]
    WouldBlock,
    /// Linux has this feature and the simulation lacks it.
    #[error("{what} is not supported")]
    Unsupported { what: String, errno: i32 },
}

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn fail<T>(errno: i32) -> Result<T> {
    Err(Error::Errno(errno))
}

pub(crate) fn unsupported<T>(what: impl Into<String>, errno: i32) -> Result<T> {
    Err(Error::Unsupported { what: what.into(), errno })
}
