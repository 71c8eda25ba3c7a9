//! A failure on disk. Every later release must open these files, so a new field needs a default.

mod check;
mod log;

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use elsewhen_faults::Fault;
use elsewhen_inputs::Inputs;
use elsewhen_project::Project;
use elsewhen_world::{LostWrite, Options, Outcome, PropertyKind, Sighting, Timeline};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::SearchError;
use crate::worker::{Halt, Worker};
pub use log::Log;

pub const FORMAT: u32 = 1;
pub const INPUTS_FOLDER: &str = "inputs";
const FILE_BYTES_MAX: u64 = 256 << 20;
const NAME_LENGTH_MAX: usize = 60;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub format: u32,
    /// The digest means something only on this revision.
    pub machine_revision: u32,
    pub property: FailedProperty,
    pub digest: String,
    /// The hash of a manifest, in the folder of inputs beside the finding.
    pub inputs: String,
    pub timeline: Timeline,
    /// The faults that took effect, timed from the start of the timeline.
    pub faults: Vec<Fault>,
    /// What guests wrote before the failure, and faults took away.
    #[serde(default)]
    pub lost_writes: Vec<LostWrite>,
    pub project: Project,
    pub logs: Log,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedProperty {
    pub name: String,
    pub kind: PropertyKind,
    pub sighting: Sighting,
}

/// The host's files, as one timeline's guests saw them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    pub(crate) folder: PathBuf,
    pub(crate) manifest: String,
}

impl Recording {
    pub fn open(&self) -> Result<Inputs, SearchError> {
        Inputs::recorded(&self.folder, &self.manifest).map_err(|error| {
            SearchError::Input(format!(
                "{error}\na finding needs the `{INPUTS_FOLDER}` folder that was written beside it"
            ))
        })
    }
}

/// The lost writes that may explain a failure at `failed_ns`, in the order of their writing.
pub fn lost_before(outcome: &Outcome, failed_ns: u64) -> Vec<LostWrite> {
    let mut writes = outcome.lost_writes.clone();
    writes.retain(|write| write.time_ns <= failed_ns);
    writes.sort_by_key(|write| write.time_ns);
    writes
}

/// Read first, since a later format may differ in everything else.
#[derive(Deserialize)]
#[serde(expecting = "a finding")]
struct Header {
    format: u32,
}

impl Finding {
    pub fn read(path: &Path) -> Result<Self, SearchError> {
        let refuse = |cause: String| SearchError::Input(format!("{}: {cause}", path.display()));
        let text = read_text(path).map_err(|cause| refuse(cause.to_string()))?;
        let text = text.trim_start_matches('\u{feff}');
        let Header { format } = parse(path, text)?;
        if format != FORMAT {
            return Err(refuse(format!(
                "its `format` is {format}, and this version of Elsewhen reads format {FORMAT}"
            )));
        }
        let finding = parse(path, text)?;
        check::consistent(&finding).map_err(refuse)?;
        Ok(finding)
    }

    /// Runs the timeline in a fresh process, from the recorded inputs. `None` if cancelled.
    pub fn rerun(
        &self,
        path: &Path,
        options: &Options,
        cancel: &AtomicBool,
    ) -> Result<Option<(Outcome, Log)>, SearchError> {
        let mut worker = Worker::start(&self.project, options, Some(self.recording(path)))?;
        match worker.run_with_log(&self.timeline, self.property.sighting.time_ns, cancel) {
            Ok(result) => Ok(Some(result)),
            Err(Halt::Cancelled) => Ok(None),
            Err(Halt::Error(error)) => Err(error),
        }
    }

    /// Where this finding, read from `path`, keeps its inputs. A link to it is followed.
    pub fn recording(&self, path: &Path) -> Recording {
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        Recording { folder: path.with_file_name(INPUTS_FOLDER), manifest: self.inputs.clone() }
    }

    /// The file appears whole or not at all, and never in place of another.
    pub(crate) fn write_in(&self, folder: &Path) -> Result<PathBuf, SearchError> {
        self.write_new(folder).map_err(|cause| {
            let folder = folder.display();
            SearchError::Internal(format!("cannot write a finding in {folder}: {cause}"))
        })
    }

    fn write_new(&self, folder: &Path) -> io::Result<PathBuf> {
        let mut builder = tempfile::Builder::new();
        let mut file = builder.permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all((serde_json::to_string_pretty(self)? + "\n").as_bytes())?;
        file.as_file().sync_all()?;
        let stem = file_stem(&self.property.name);
        let (mut path, mut copies) = (folder.join(format!("{stem}.json")), 1);
        while let Err(refused) = file.persist_noclobber(&path) {
            if refused.error.kind() != ErrorKind::AlreadyExists {
                return Err(refused.error);
            }
            copies += 1;
            (file, path) = (refused.file, folder.join(format!("{stem}-{copies}.json")));
        }
        Ok(path)
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    if path.is_dir() {
        return Err(io::Error::other("it is a folder; name one of the .json findings in it"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(io::Error::other(format!("a finding is at most {} MiB", FILE_BYTES_MAX >> 20)));
    }
    String::from_utf8(bytes).map_err(|cause| io::Error::other(format!("it is not UTF-8: {cause}")))
}

fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, SearchError> {
    serde_json::from_str(text).map_err(|cause| {
        SearchError::Input(format!("{}: not a valid finding: {cause}", path.display()))
    })
}

/// Guests name their properties, so only letters and digits may reach a path.
fn file_stem(property: &str) -> String {
    let words = property.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
    let mut stem = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    stem.truncate(NAME_LENGTH_MAX);
    if stem.is_empty() { "finding".into() } else { stem.trim_end_matches('-').into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_after_the_failure_does_not_explain_it() {
        let write = |time_ns| LostWrite {
            time_ns,
            node: "a".into(),
            path: "/f".into(),
            what: "gone".into(),
        };
        let outcome = Outcome { lost_writes: [5, 9, 2].map(write).into(), ..Outcome::default() };
        assert_eq!(lost_before(&outcome, 5), [2, 5].map(write));
    }

    #[test]
    fn a_property_cannot_choose_where_its_finding_goes() {
        assert_eq!(file_stem("No order is lost"), "no-order-is-lost");
        assert_eq!(file_stem("../../$(x)\n"), "x");
        assert_eq!(file_stem("注文"), "finding");
        assert_eq!(file_stem(&"a".repeat(1_000)).len(), NAME_LENGTH_MAX);
    }
}
