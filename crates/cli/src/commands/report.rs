//! `elsewhen report`: what a run's folder holds, for people and for CI.

use std::path::PathBuf;

use super::Finished;
use crate::error::HELD;
use crate::report::{self, Baseline, Format, REPORT_FILE};
use crate::summary::Summary;
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Flags {
    /// The folder of a run
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[arg(long, value_enum, default_value_t = Format::Html)]
    format: Format,
    /// Where it goes [default: DIR/report.html for html, and otherwise standard output]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show what is new or gone since the run in this folder
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
}

pub fn run(Flags { folder, format, output, baseline }: &Flags) -> Finished {
    let baseline = baseline.as_deref().map(Baseline::read).transpose()?;
    let text = report::render(folder, baseline.as_ref(), *format)?;
    match output.clone().or((*format == Format::Html).then(|| folder.join(REPORT_FILE))) {
        Some(path) => report::write(&path, &text).map(|()| say(path.display()))?,
        None => text.lines().for_each(say),
    }
    Ok((HELD, Summary::default()))
}
