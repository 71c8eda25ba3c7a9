//! What can be wrong with a project, and where.

use std::{fmt::Display, io, path::PathBuf, rc::Rc};

use crate::files::DEFAULT_NAMES;

/// Each message is complete on its own, cause included.
#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} holds no compose file (looked for {})", folder.display(), DEFAULT_NAMES.join(", "))]
    NoComposeFile { folder: PathBuf },
    #[error("--image {0} names no image and no service of this project")]
    IdleSwap(String),
    /// Lines and columns count from 1.
    #[error("{file}:{line}:{column}: {cause}")]
    Invalid { file: String, line: usize, column: usize, cause: String },
}

pub type Result<T, E = ProjectError> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Place {
    pub file: Rc<str>,
    pub line: usize,
    pub column: usize,
}

impl Place {
    /// The place that follows `text`, the start of a file.
    pub fn after(file: &str, text: &str) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        let line = text.matches('\n').count() + 1;
        Self { file: file.into(), line, column: last_line.chars().count() + 1 }
    }

    pub fn error(&self, cause: impl Display) -> ProjectError {
        ProjectError::Invalid {
            file: self.file.to_string(),
            line: self.line,
            column: self.column,
            cause: printable(&cause.to_string()),
        }
    }
}

/// Messages quote the user's text, which must not steer the terminal.
pub fn printable(message: &str) -> String {
    let show = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    message.chars().map(show).collect()
}

/// Says that `name` is no known `what`, and offers the nearest one that is.
pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match elsewhen_faults::nearest(name, known) {
        Some(nearest) => format!("unknown {what} `{name}`; the nearest is `{nearest}`"),
        None => format!("unknown {what} `{name}`"),
    }
}
