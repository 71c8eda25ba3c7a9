//! `elsewhen explore`: many timelines, judged together.

use std::path::{Path, PathBuf};
use std::time::Duration;

use elsewhen_faults::{AppliedFault, Fault};
use elsewhen_project::Project;
use elsewhen_search::{Analysis, Finding};
use elsewhen_world::Options;

use super::Finished;
use crate::error::Error;
use crate::flags::{self, Limits};
use crate::searching::{SearchFlags, Subject};
use crate::terminal::note;

const LIMITS: Limits = (Some(Duration::from_secs(600)), None);

#[derive(clap::Args)]
#[command(after_help = "\
With neither --for nor --timelines, the search runs for 10 minutes.
To resume a search, give its folder as --out.")]
pub struct Flags {
    #[command(flatten)]
    subject: flags::Subject,
    #[command(flatten)]
    search: SearchFlags,
    /// Favour the faults behind this finding, with their lengths and order
    #[arg(long, value_name = "FINDING")]
    focus: Option<PathBuf>,
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let (project, plan, start) = flags.subject.load()?;
    let focus = flags.focus.as_deref().map_or(Ok(Vec::new()), |path| focus(path, &project))?;
    flags.search.run((project, start, Subject::Cluster { plan, focus }), LIMITS, options)
}

/// The faults that `cause` named, if it has run. Otherwise all that came before the failure.
fn focus(path: &Path, project: &Project) -> Result<Vec<Fault>, Error> {
    let finding = Finding::read(path)?;
    let analysis = Analysis::read_beside(&finding, path)?;
    let causes = analysis.as_ref().map(|it| it.causes(&finding)).unwrap_or_default();
    let is_named = |fault: &&Fault| {
        let was_playing_out = |other: &&AppliedFault| other.effect == fault.effect;
        causes.iter().any(|it| it.faults.contains(fault) || it.during.iter().any(was_playing_out))
    };
    let mut faults: Vec<_> = finding.timeline.faults.iter().filter(is_named).cloned().collect();
    if faults.is_empty() {
        faults = finding.faults_due_by_failure();
    }
    faults.retain(|fault| !fault.fixed && project.faults.weight(fault.effect.kind()) > 0);
    faults.sort_by_key(|fault| fault.start_ns);
    if faults.is_empty() {
        let path = path.display();
        return Err(Error::Input(format!(
            "--focus {path}: it has no fault that this search allows"
        )));
    }
    flags::require_services(project, &project.name, &faults)?;
    let names: Vec<_> = faults.iter().map(|fault| fault.effect.kind().name()).collect();
    note(format_args!("Focusing on {}.", names.join(", then ")));
    Ok(faults)
}
