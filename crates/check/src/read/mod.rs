//! Reads histories from files.

mod edn;
mod etcd_report;
mod log;
mod scan;

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::history::{Ending, Entry};
use crate::{History, Malformed, Spec, Stamp};

pub const FILE_BYTES_MAX: u64 = 2 << 30;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct ReadError {
    pub path: PathBuf,
    pub cause: String,
}

impl ReadError {
    fn new(path: &Path, cause: impl ToString) -> Self {
        Self { path: path.into(), cause: cause.to_string() }
    }
}

impl History {
    /// Reads a file in any format that [`parse`](Self::parse) knows, or the folder of one of
    /// etcd's robustness reports.
    pub fn read(path: &Path, spec: &Spec) -> Result<Self, ReadError> {
        if path.is_dir() {
            return etcd_report::read(path, Self::new(spec));
        }
        Self::parse(&text_of(path)?, spec).map_err(|cause| ReadError::new(path, cause))
    }

    /// Takes JSON, EDN or Jepsen's log lines.
    pub fn parse(text: &str, spec: &Spec) -> Result<Self, Malformed> {
        let mut history = Self::new(spec);
        let mut add = |entry: Entry, line| history.add(None, entry, Stamp::Line(line));
        let text = text.trim_start_matches('\u{feff}');
        match scan::syntax_of(text) {
            Some(syntax) => scan::entries(text, syntax, &mut add)?,
            None => log::entries(text, &mut add)?,
        }
        history.finish(Ending::Complete);
        Ok(history)
    }
}

/// Takes an entry and its line.
type Sink<'a> = dyn FnMut(Entry, u64) -> Result<(), Malformed> + 'a;

#[allow(clippy::disallowed_methods, reason = "only `elsewhen check` reads histories from files")]
fn text_of(path: &Path) -> Result<String, ReadError> {
    let too_large = || ReadError::new(path, "a history may have at most 2 GiB");
    let file = std::fs::File::open(path).map_err(|cause| ReadError::new(path, cause))?;
    if file.metadata().is_ok_and(|it| it.len() > FILE_BYTES_MAX) {
        return Err(too_large());
    }
    // A pipe has no size to ask for.
    let mut bytes = Vec::new();
    let read = file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes);
    if read.map_err(|cause| ReadError::new(path, cause))? as u64 > FILE_BYTES_MAX {
        return Err(too_large());
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        ReadError::new(path, format!("line {}: this is not UTF-8 text", 1 + line_ends(valid)))
    })
}

fn line_ends(bytes: &[u8]) -> u64 {
    bytes.iter().filter(|&&byte| byte == b'\n').count() as u64
}
