//! Why the kernel cannot do what its caller asked.

use crate::base::stop::*;

#[derive(Debug, thiserror::Error)]
pub enum KernelError {
    /// What the caller asked for cannot be done with these files.
    #[error("{0}")]
    Refused(String),
    /// The host failed us or a limit of ours was met, so this timeline has no verdict.
    #[error("{0}")]
    Host(String),
}

impl KernelError {
    pub(crate) fn new(doing: &str, stop: Stop) -> Self {
        match stop {
            Stop::Fail(errno) => {
                Self::Refused(format!("{doing}: {}", std::io::Error::from_raw_os_error(errno)))
            }
            Stop::Unsupported(what, _) => Self::Host(format!("{doing}: {what} is not supported")),
            Stop::Host(cause) => Self::Host(cause.into()),
            other => unreachable!("{doing} cannot end in {other:?}"),
        }
    }
}
