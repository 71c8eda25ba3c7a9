//! Flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use elsewhen_faults::{Fault, Mix, Scheduled, Unit};
use elsewhen_project::{Loaded, Project};
use elsewhen_search::{Experiments, Resources};
use elsewhen_world::{BaselinePlan, Options};

use crate::date::Start;
use crate::error::Error;
use crate::loading::ProjectChoices;
use crate::{searching, terminal};

const DURATION_MAX: Duration = Duration::from_nanos(elsewhen_search::DURATION_NS_MAX);
pub const JOBS_MAX: i64 = 1024;
const MEMORY_BYTES: u64 = 4_000_000_000;

/// What to simulate.
#[derive(clap::Args)]
pub struct Subject {
    /// A compose file, or its folder
    project: PathBuf,
    /// Simulated time in a timeline, boot included [default: what the project needs]
    #[arg(long = "duration", value_name = "TIME", value_parser = nanoseconds)]
    duration_ns: Option<u64>,
    /// Fault names with commas between them, `default` or `none` [default: the project's]
    #[arg(long, value_name = "LIST", value_parser = Mix::parse_list)]
    faults: Option<Mix>,
    #[command(flatten)]
    choices: ProjectChoices,
}

impl Subject {
    /// Gives the project, the plan for its first timeline, and how its date was chosen.
    pub fn load(&self) -> Result<(Project, BaselinePlan, Start), Error> {
        let (Loaded { mut project, sets_ready, .. }, start) =
            self.choices.load_with(&self.project, Vec::new())?;
        if let Some(listed) = &self.faults {
            project.choose_faults(listed);
        }
        self.warn_of_absent_faults(&project);
        Ok((project, BaselinePlan { duration_ns: self.duration_ns, sets_ready }, start))
    }

    /// A fault that cannot happen would pass for one that the system survived.
    fn warn_of_absent_faults(&self, project: &Project) {
        let duration_ns = self.duration_ns.unwrap_or(u64::MAX);
        let planner = project.planner();
        let obstacles: Vec<_> = (project.faults.iter())
            .filter_map(|(kind, settings)| Some((kind, planner.obstacle(kind, settings, false)?)))
            .collect();
        // Among many kinds, it is usual that some do not apply.
        if obstacles.len() == project.faults.iter().count() {
            if let Some((kind, obstacle)) = obstacles.first() {
                terminal::warn(format_args!("no fault can be drawn; for `{kind}`, {obstacle}"));
            }
        } else if project.quiet_from_ns(duration_ns) == 0 {
            terminal::warn("no fault can be drawn: `quiet` fills the whole --duration");
        }
        let is_late = |entry: &&Scheduled| entry.earliest_start_ns() >= duration_ns;
        if let Some(entry) = project.schedule.iter().find(is_late) {
            let (kind, at) = (entry.kind, Unit::Nanoseconds.show(entry.earliest_start_ns()));
            terminal::warn(format_args!("the scheduled `{kind}` at {at} is past the --duration"));
        }
    }
}

/// What a search may spend, and where its findings go.
#[derive(clap::Args)]
pub struct Budget {
    /// Real time to search for
    #[arg(long = "for", value_name = "TIME", value_parser = duration)]
    time: Option<Duration>,
    /// Stop after this many timelines
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    timelines: Option<u64>,
    #[command(flatten)]
    pub host: Host,
    /// The folder for findings [default: a new one in ./elsewhen-runs]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

impl Budget {
    /// The limits on real time and timelines. A command's own apply only if the user gave neither.
    pub fn limits_or(&self, default: Limits) -> Limits {
        if self.time.is_none() && self.timelines.is_none() {
            default
        } else {
            (self.time, self.timelines)
        }
    }
}

pub type Limits = (Option<Duration>, Option<u64>);

/// What a command may use of this machine.
#[derive(clap::Args)]
pub struct Host {
    /// Timelines to run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=JOBS_MAX))]
    jobs: Option<u16>,
    /// Drop snapshots to stay within this [default: 4GB, or half of this machine's if less]
    #[arg(long, value_name = "SIZE", value_parser = memory_bytes)]
    memory: Option<u64>,
}

impl Host {
    pub fn resources(&self) -> Resources {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let system = rustix::system::sysinfo();
        let default_bytes = MEMORY_BYTES.min(system.totalram * u64::from(system.mem_unit) / 2);
        let jobs = self.jobs.map_or_else(cores, usize::from);
        Resources { jobs, memory_bytes: self.memory.unwrap_or(default_bytes) }
    }
}

/// Work on one finding.
#[derive(clap::Args)]
pub struct Experiment {
    /// A file that `explore` wrote
    pub finding: PathBuf,
    /// The most real time to take
    #[arg(long = "for", value_name = "TIME", default_value = "1m", value_parser = duration)]
    time: Duration,
    #[command(flatten)]
    host: Host,
}

impl Experiment {
    pub fn open(&self, options: Options) -> Result<Experiments, Error> {
        let (resources, interrupt) = (self.host.resources(), searching::catch_interrupts()?);
        Experiments::open(&self.finding, options, resources, self.time, interrupt)
    }
}

/// A finding's faults may name services that another project lacks.
pub fn require_services(project: &Project, place: &str, faults: &[Fault]) -> Result<(), Error> {
    let mut struck = faults.iter().flat_map(Fault::nodes);
    match struck.find(|node| project.services.iter().all(|service| service.name != *node)) {
        Some(node) => Err(Error::Input(format!(
            "{place} has no service `{node}`, which the finding's faults name"
        ))),
        None => Ok(()),
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("it must be longer than zero".into()),
        Ok(duration) if duration > DURATION_MAX => Err("the limit is 365 days".into()),
        Ok(duration) => Ok(duration),
        Err(cause) => Err(format!("{cause} (write a time such as 500ms, 60s or 1m30s)")),
    }
}

pub fn memory_bytes(text: &str) -> Result<u64, String> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() >= 1_000_000 => Ok(size.as_u64()),
        _ => Err("write a size of 1MB or more, such as 500MB or 4GiB".into()),
    }
}

pub fn umask(text: &str) -> Result<rustix::fs::Mode, &'static str> {
    let bits = u32::from_str_radix(text, 8).ok().filter(|&bits| bits <= 0o077);
    bits.map(rustix::fs::Mode::from_raw_mode)
        .ok_or("write an octal mask from 000 to 077, such as 027")
}

pub fn nanoseconds(text: &str) -> Result<u64, String> {
    Ok(duration(text)?.as_nanos() as u64)
}

pub fn time_from_zero(text: &str) -> Result<u64, String> {
    if humantime::parse_duration(text) == Ok(Duration::ZERO) { Ok(0) } else { nanoseconds(text) }
}
