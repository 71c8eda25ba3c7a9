//! `elsewhen debug`: go to a moment of a finding, and look around or take another way from there.

use std::cell::Cell;
use std::path::PathBuf;

use elsewhen_search::{Finding, Setup, StartPoint, require_before_end};
use elsewhen_world::{LogLine, Machine, NodeId, Options, Point};

use super::Finished;
use crate::debugging::what_if::Changes;
use crate::debugging::{copy, process, shell};
use crate::error::{Error, HELD};
use crate::flags::{Host, time_from_zero};
use crate::summary::Summary;
use crate::terminal::{note, time};
use crate::verdicts;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("look").args(["gdb", "core", "copy", "command"]), after_help = "\
With no command and no other action, it opens a shell. The finding never changes.")]
pub struct Flags {
    /// A file that `explore` wrote
    finding: PathBuf,
    /// The moment, in simulated time [default: the failure; or 0s, if only the faults change]
    #[arg(long, value_name = "TIME", value_parser = time_from_zero)]
    at: Option<u64>,
    /// The moment, as a distance before the failure
    #[arg(long, value_name = "TIME", value_parser = time_from_zero, conflicts_with = "at")]
    before: Option<u64>,
    /// The service to look into [default: the one that failed]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Wait for gdb, on loopback
    #[arg(long, conflicts_with = "Changes")]
    gdb: bool,
    /// The port for gdb [default: a free one]
    #[arg(long, value_name = "N", requires = "gdb")]
    port: Option<u16>,
    /// Write a core file
    #[arg(long, value_name = "FILE", conflicts_with = "Changes")]
    core: Option<PathBuf>,
    /// The process for --gdb or --core [default: the one that failed, or else the busiest]
    #[arg(long, value_name = "N", conflicts_with_all = ["copy", "command", "Changes"])]
    pid: Option<i32>,
    /// Copy this file or folder out of the node
    #[arg(long, value_name = "PATH", conflicts_with = "Changes")]
    copy: Option<String>,
    /// Where --copy puts it [default: under its own name, here]
    #[arg(long, value_name = "PATH", requires = "copy")]
    to: Option<PathBuf>,
    /// Do not show what the service itself prints, while a command or a shell runs
    #[arg(long)]
    quiet: bool,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    host: Host,
    /// Run this on the node
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(flags: &Flags, options: Options) -> Finished {
    let finding = Finding::read(&flags.finding)?;
    let setup = finding.setup_for_variations(&flags.finding, Options { wide: true, ..options })?;
    let (node, time_ns) = (flags.node(&finding)?, flags.time_ns(&finding)?);
    if !flags.gdb && flags.core.is_none() {
        return branch(flags, &finding, setup, node, time_ns);
    }
    let (start, memory_bytes) =
        (StartPoint { node: node.0, pid: flags.pid, time_ns }, flags.host.resources().memory_bytes);
    let open = || process::open(&finding, &flags.finding, setup, memory_bytes, start);
    match &flags.core {
        Some(path) => process::write_core(path, open)?,
        None => process::serve_gdb(flags.port.unwrap_or(0), open)?,
    }
    Ok((HELD, Summary::default()))
}

fn branch(
    flags: &Flags,
    finding: &Finding,
    setup: Setup,
    node: NodeId,
    time_ns: Option<u64>,
) -> Finished {
    if flags.pid.is_some() {
        return Err(Error::Input("--pid is for --gdb and --core".into()));
    }
    let is_what_if = flags.changes.are_given() && flags.command.is_empty();
    let time_ns = time_ns.unwrap_or(if is_what_if { 0 } else { finding.before_failure_ns() });
    let (shows_log, print) = (Cell::new(false), verdicts::log_printer(&finding.project));
    let (is_in_shell, name) = (Cell::new(false), &finding.project.services[node.0].name);
    let mut log = |line: LogLine| {
        if shows_log.get() {
            print(line)
        } else if is_in_shell.get() && line.node.as_ref() == Some(name) {
            shell::show_beside(name, &line.text)
        }
    };
    let mut streams = shell::Streams::standard();
    let mut machine =
        Machine::new(setup.recording.expect("a finding has one").open()?, setup.options)?;
    let mut simulation = machine.start(&finding.project, finding.timeline.clone(), &mut log)?;
    simulation.keep_details();
    note(format_args!("Replaying to {}.", time(time_ns)));
    simulation.run_to(Point::at(time_ns))?;
    if simulation.is_over() {
        require_before_end(time_ns, simulation.outcome().simulated_ns.min(time_ns))?;
    }
    shows_log.set(is_what_if);
    is_in_shell.set(!flags.quiet);
    flags.changes.apply(finding, &mut simulation)?;
    let status = match &flags.copy {
        Some(path) => copy::out(&mut simulation, node, path, flags.to.as_deref()).map(|()| HELD)?,
        None if is_what_if => crate::debugging::what_if::conclude(finding, &mut simulation)?,
        None => shell::run(
            &mut simulation,
            node,
            &flags.command,
            flags.changes.are_given(),
            &mut streams,
        )?,
    };
    let outcome = simulation.outcome();
    let summary = Summary::of_timeline(&outcome);
    // A timeline that is only looked at asks for no verdict.
    Ok((status, if is_what_if { summary } else { Summary { no_verdict: Vec::new(), ..summary } }))
}

impl Flags {
    fn node(&self, finding: &Finding) -> Result<NodeId, Error> {
        let name = self.node.as_ref().unwrap_or(&finding.property.sighting.node);
        let names: Vec<_> = finding.project.services.iter().map(|service| &*service.name).collect();
        let unknown =
            || Error::Input(format!("there is no node `{name}`; choose from {}", names.join(", ")));
        names.iter().position(|known| known == name).map(NodeId).ok_or_else(unknown)
    }

    /// `None` stands for the failure.
    fn time_ns(&self, finding: &Finding) -> Result<Option<u64>, Error> {
        let failed_ns = finding.property.sighting.time_ns.0;
        match (self.at, self.before) {
            // Only the replay shows where such a timeline ends.
            (Some(at_ns), _) if finding.project.fits_timelines || at_ns <= failed_ns => {
                Ok(Some(at_ns))
            }
            (Some(at_ns), _) => {
                require_before_end(at_ns, finding.timeline.duration_ns).map(|()| Some(at_ns))
            }
            (_, Some(before_ns)) if before_ns > failed_ns => Err(Error::Input(format!(
                "that is before the start: the failure is at {}",
                time(failed_ns)
            ))),
            (_, Some(0) | None) => Ok(None),
            (_, Some(before_ns)) => {
                Ok(Some(finding.before_failure_ns().min(failed_ns - before_ns)))
            }
        }
    }
}
