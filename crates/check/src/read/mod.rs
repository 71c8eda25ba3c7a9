//! Reads histories from files.

mod edn;
mod etcd_report;
mod log;
mod order;
mod scan;

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::history::{Ending, Entry, without_position};
use crate::{History, Malformed, Spec, Stamp};
use order::{Monotony, Placed};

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

    /// Takes JSON, EDN or Jepsen's log lines. Entries are put in the order of their `index` or
    /// `time`.
    pub fn parse(text: &str, spec: &Spec) -> Result<Self, Malformed> {
        let (mut history, mut monotony) = (Self::new(spec), Monotony::default());
        // An entry that does not fit may only be out of order, which a later line would show.
        let mut outcome = Ok(());
        let scanned = for_each_entry(text, &mut |entry, line| {
            if history.keeps(&entry) {
                monotony.see(&entry, line);
            }
            if outcome.is_ok() && monotony.step_back.is_none() {
                outcome = history.add(None, entry, Stamp::Line(line));
            }
            Ok(())
        });
        match monotony.step_back {
            None => outcome.and(scanned)?,
            Some(step_back) => {
                history = Self::new(spec);
                history.add_sorted(text, step_back)?;
            }
        }
        history.finish(Ending::Complete);
        Ok(history)
    }

    fn add_sorted(&mut self, text: &str, step_back: (u64, &str)) -> Result<(), Malformed> {
        let mut entries = Vec::new();
        for_each_entry(text, &mut |entry, line| {
            entries.extend(self.keeps(&entry).then(|| Placed::new(&entry, line)));
            Ok(())
        })?;
        order::sort(&mut entries, step_back)?;
        entries
            .into_iter()
            .try_for_each(|it| self.add(None, it.entry.as_entry(), Stamp::Line(it.line)))
    }
}

fn for_each_entry(text: &str, add: &mut Sink) -> Result<(), Malformed> {
    let text = text.trim_start_matches('\u{feff}');
    match scan::syntax_of(text) {
        Some(syntax) => scan::entries(text, syntax, add),
        None => log::entries(text, add),
    }
}

/// One value, in JSON or in EDN.
pub(crate) fn value(text: &str) -> Result<serde_json::Value, String> {
    serde_json::from_str(text).or_else(|_| match edn::to_json(text) {
        Ok((json, rest)) if rest.trim().is_empty() => {
            serde_json::from_str(&json).map_err(without_position)
        }
        _ => Err(r#"expected one value in JSON or EDN, such as 0, nil or "two words""#.into()),
    })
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
    // The limit is checked again while reading, since a pipe has no size.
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
