//! `elsewhen report`: what a run's folder holds, for people and for CI.

use std::path::{Path, PathBuf};

use elsewhen_search::Run;
use elsewhen_shards::{Address, Store};

use super::Finished;
use crate::error::{Error, HELD};
use crate::report::{self, Baseline, Format, REPORT_FILE};
use crate::searching::RunFolder;
use crate::searching::results::nearby;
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
    let output = output.clone().or((*format == Format::Html).then(|| folder.join(REPORT_FILE)));
    let place = output.as_deref().and_then(Path::parent).unwrap_or("".as_ref());
    let text = report::render(&run, baseline.as_ref(), *format, &Path::new(".").join(place))?;
    match output {
        Some(path) => report::write(&path, &text).map(|()| say(path.display()))?,
        None => text.lines().for_each(say),
    }
    Ok((HELD, Summary::of_search(&run.report(), &run.judgement())))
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
