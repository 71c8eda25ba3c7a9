//! Why a command stopped, and the exit statuses.

use std::fmt;

use elsewhen_project::ProjectError;
use elsewhen_world::WorldError;

pub const HELD: u8 = 0;
pub const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
pub const NO_VERDICT: u8 = 3;
/// Under `exec` the other statuses belong to the program.
pub const EXEC_ERROR: u8 = 125;

#[derive(Debug)]
pub enum Error {
    /// The user can mend it.
    Input(String),
    /// Our own fault, or the host's.
    Internal(String),
}

impl Error {
    pub fn status(&self) -> u8 {
        match self {
            Self::Input(_) => BAD_INPUT,
            Self::Internal(_) => NO_VERDICT,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Input(message) | Self::Internal(message)) = self;
        f.write_str(message)
    }
}

impl From<WorldError> for Error {
    fn from(error: WorldError) -> Self {
        match error {
            WorldError::Input(message) => Self::Input(message),
            WorldError::Host(message) => Self::Internal(message),
        }
    }
}

impl From<ProjectError> for Error {
    fn from(error: ProjectError) -> Self {
        Self::Input(error.to_string())
    }
}
