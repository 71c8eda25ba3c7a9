//! All that a run's folder says of its search, read for a report.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::{
    Analysis, Explanation, FailedProperty, Failure, Finding, Judgement, Report, STATE_FILE, Saved,
    Scope, SearchError, files,
};

/// A store is a run's folder, with a state for each shard in here.
pub const SHARDS_FOLDER: &str = "shards";

pub struct Run {
    /// Only `explore` leaves one. In a store, it is the sum of the shards.
    pub search: Option<Saved>,
    /// Findings are in the order of their names.
    pub findings: Vec<Kept>,
    /// Files that should have been read and could not.
    pub warnings: Vec<String>,
}

pub struct Kept {
    pub path: PathBuf,
    pub finding: Finding,
    pub analysis: Option<Analysis>,
    pub explanation: Option<Explanation>,
}

impl Run {
    /// One damaged file costs only its own part.
    pub fn read(folder: &Path) -> Result<Self, SearchError> {
        let refuse = |cause: &dyn std::fmt::Display| {
            SearchError::Input(format!("{}: {cause}", folder.display()))
        };
        let paths = list(folder).map_err(|cause| refuse(&cause))?;
        let mut run = Self { search: None, findings: Vec::new(), warnings: Vec::new() };
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let read = match Finding::may_be_named(&name) {
                true => run.add_finding(path),
                false if name == STATE_FILE => {
                    Saved::read(&path).map(|saved| run.search = Some(saved))
                }
                false if name == SHARDS_FOLDER => run.add_shards(&path),
                false => Ok(()),
            };
            run.warnings.extend(read.err().map(|error| format!("left out: {error}")));
        }
        match (&run.search, &run.findings[..], run.warnings.first()) {
            (None, [], Some(warning)) => {
                Err(refuse(&format_args!("it holds no search and no finding ({warning})")))
            }
            (None, [], None) => Err(refuse(&"it holds no search and no finding")),
            _ => Ok(run),
        }
    }

    /// What its search saw. The findings decide what failed, since a shard that was killed may have
    /// delivered one and no state.
    pub fn report(&self) -> Report {
        let mut report = self.search.as_ref().map(|saved| saved.report.clone()).unwrap_or_default();
        let counted = std::mem::take(&mut report.failures);
        let is_original =
            |kept: &&Kept| std::ptr::eq(self.original_of(&kept.finding), &kept.finding);
        for Kept { path, finding, .. } in self.findings.iter().filter(is_original) {
            let FailedProperty { name, kind, sighting } = finding.property.clone();
            let is_same = |it: &&Failure| it.is(&name, &sighting, &finding.fault_kinds);
            if report.failures.iter().any(|it| is_same(&it)) {
                continue;
            }
            let (count, first_seen) = counted
                .iter()
                .find(is_same)
                .map_or((1, Default::default()), |it| (it.count, it.first_seen));
            report.add_violation(&name, kind, &sighting);
            report.failures.push(Failure {
                property: name,
                sighting,
                fault_kinds: finding.fault_kinds.clone(),
                finding: path.canonicalize().unwrap_or_else(|_| path.clone()),
                timeline_index: 0,
                first_seen,
                count,
            });
        }
        report
    }

    /// The finding that this one was shrunk from, if that is here, and otherwise itself.
    pub fn original_of<'a>(&'a self, finding: &'a Finding) -> &'a Finding {
        let mut all = self.findings.iter().map(|kept| &kept.finding);
        let is_original = |it: &&Finding| {
            Some(&it.digest) == finding.shrunk_from.as_ref()
                && it.property.name == finding.property.name
        };
        all.find(is_original).unwrap_or(finding)
    }

    pub fn judgement(&self) -> Judgement {
        let is_shard = self.search.as_ref().is_some_and(|saved| saved.is_sample);
        crate::judge(&self.report(), if is_shard { Scope::Sample } else { Scope::Search })
    }

    fn add_shards(&mut self, folder: &Path) -> Result<(), SearchError> {
        let refuse = |cause| SearchError::Input(format!("{}: {cause}", folder.display()));
        let mut paths = list(folder).map_err(refuse)?;
        paths.retain(|path| path.extension().is_some_and(|it| it == "json"));
        for path in paths {
            match (Saved::read(&path), &mut self.search) {
                (Err(error), _) => self.warnings.push(format!("left out: {error}")),
                (Ok(saved), None) => self.search.insert(saved).is_sample = false,
                (Ok(saved), Some(sum)) => {
                    if !sum.absorb(saved) {
                        let path = path.display();
                        self.warnings.push(format!("left out: {path}: it is another search's"));
                    }
                }
            }
        }
        Ok(())
    }

    fn add_finding(&mut self, path: PathBuf) -> Result<(), SearchError> {
        let finding = match Finding::read(&path) {
            Err(_) if is_other_json(&path) => return Ok(()),
            read => read?,
        };
        let (analysis, explanation) =
            (Analysis::read_beside(&finding, &path), Explanation::read_beside(&finding, &path));
        let errors = [analysis.as_ref().err(), explanation.as_ref().err()].into_iter().flatten();
        self.warnings.extend(errors.map(|error| format!("left out: {error}")));
        self.findings.push(Kept {
            path,
            finding,
            analysis: analysis.ok().flatten(),
            explanation: explanation.ok().flatten(),
        });
        Ok(())
    }
}

fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| entry.map(|it| it.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Such as a summary that was written into the folder.
fn is_other_json(path: &Path) -> bool {
    let value = files::read_text(path).ok().and_then(|text| text.parse::<serde_json::Value>().ok());
    value.is_some_and(|it| it.get("format").is_none())
}
