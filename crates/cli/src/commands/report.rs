//! `elsewhen report`: what a run's folder holds, for people and for CI.

use std::path::{Path, PathBuf};
use std::time::Duration;

use elsewhen_search::{FailedProperty, Failure, Kept, Run};
use elsewhen_shards::{Address, Store};
use elsewhen_world::Observation;

use super::Finished;
use crate::error::{Error, HELD};
use crate::report::{self, Baseline, Format, REPORT_FILE};
use crate::searching::RunFolder;
use crate::searching::results::{self, Unmet, nearby};
use crate::summary::Summary;
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Flags {
    /// The folder of a run, or the store of its shards
    #[arg(value_name = "DIR")]
    source: PathBuf,
    /// Copy the store to this folder, where its findings replay [default for a bucket: a new one
    /// in ./elsewhen-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t = Format::Html)]
    format: Format,
    /// Where it goes [default: DIR/report.html for html, and otherwise standard output]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show what is new or gone since the run in this folder
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
}

pub fn run(Flags { source, out, format, output, baseline }: &Flags) -> Finished {
    let baseline = baseline.as_deref().map(Baseline::read).transpose()?;
    let folder = &fetch(source, out.as_deref())?;
    let run = Run::read(folder)?;
    let text = report::render(&run, baseline.as_ref(), *format)?;
    match output.clone().or((*format == Format::Html).then(|| folder.join(REPORT_FILE))) {
        Some(path) => report::write(&path, &text).map(|()| say(path.display()))?,
        None => text.lines().for_each(say),
    }
    Ok((HELD, summary(&run)))
}

fn fetch(source: &Path, out: Option<&Path>) -> Result<PathBuf, Error> {
    let refuse = |cause| Error::Input(format!("{}: {cause}", source.display()));
    let address = source.to_str().map_or(Ok(Address::Folder(source.into())), str::parse);
    match address.map_err(refuse)? {
        Address::Folder(folder) if out.is_none() || !folder.is_dir() => Ok(folder),
        address => {
            let (store, folder) = (Store::open(&address)?, RunFolder::create(out, "store")?);
            store.copy_to(&folder.path).map(|()| nearby(&folder.path).into())
        }
    }
}

/// The findings decide what failed. A shard that was killed may have delivered one and no state.
fn summary(run: &Run) -> Summary {
    let mut report = run.search.as_ref().map(|saved| saved.report.clone()).unwrap_or_default();
    let counted = std::mem::take(&mut report.failures);
    for Kept { path, finding, .. } in &run.findings {
        let FailedProperty { name, kind, sighting } = finding.property.clone();
        let is_same = |it: &&Failure| it.is(&name, &sighting);
        if report.failures.iter().any(|it| is_same(&it)) {
            continue;
        }
        let known = counted.iter().find(is_same);
        let (count, first_seen) = known.map_or((1, Duration::ZERO), |it| (it.count, it.first_seen));
        let finding = path.canonicalize().unwrap_or_else(|_| path.clone());
        report.properties.entry(name.clone()).or_insert(Observation::declared(kind));
        report.failures.push(Failure {
            property: name,
            sighting,
            finding,
            timeline_index: 0,
            first_seen,
            count,
        });
    }
    results::summary(&report, if report.course.is_whole { Unmet::Fails } else { Unmet::IsOpen })
}
