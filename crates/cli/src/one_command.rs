//! Makes a project of one command, which runs as the user's shell would run it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use elsewhen_faults::{Mix, Quiet};
use elsewhen_project::{Lifetime, Observed, Project, Role, Service, Source, Suite, Volume};

use crate::date::{DateFlag, Start};
use crate::error::Error;
use crate::host::paths::{current_folder, kept_paths, named_paths};
use crate::terminal::warn;

const SERVICE: &str = "test";
/// Runners and runtimes size their pools by this, and races need threads.
const PROCESSORS: u32 = 4;

pub fn project(
    command: &[String],
    hold_ns_max: u64,
    date: &DateFlag,
) -> Result<(Project, Start), Error> {
    let (folder, environment) = (current_folder()?, environment());
    let words = command.iter().chain(environment.values()).map(OsStr::new);
    let mounted = kept_paths(&folder, &named_paths(words, &folder));
    let mount = |path| text(path).map(|it| Volume::new(Source::Host(it.clone()), it));
    let service = Service {
        environment,
        working_dir: Some(text(&folder)?),
        volumes: mounted.iter().map(|path| mount(path)).collect::<Result<_, _>>()?,
        declared_role: Some(Role::Test),
        observed: Some(Observed { role: Role::Test, lifetime: Lifetime::Finite }),
        suite: Some(Suite::default()),
        processor_count: Some(PROCESSORS),
        ..Service::new(SERVICE, without_cache(command))
    };
    let start = date.choose(None, vec![folder.clone()])?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy().into();
    let project = Project {
        faults: Mix::none(),
        quiet: Quiet::LengthNs(0),
        fits_timelines: true,
        date: Some(start.date),
        hold_ns_max: Some(hold_ns_max),
        ..Project::new(name, vec![service])
    };
    Ok((project, start))
}

fn text(path: &Path) -> Result<String, Error> {
    let text = path.to_str().map(String::from);
    text.ok_or_else(|| Error::Input(format!("{}: its path is not UTF-8", path.display())))
}

fn environment() -> BTreeMap<String, String> {
    let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let pair =
            name.to_str().zip(value.to_str()).map(|(name, value)| (name.into(), value.into()));
        pair.or_else(|| {
            warn(format_args!("the variable {} is left out, as it is not UTF-8", name.display()));
            None
        })
    };
    std::env::vars_os().filter_map(as_text).collect()
}

/// `go test` runs nothing for a package that has passed before. A later `-count` wins over this one.
fn without_cache(command: &[String]) -> Vec<String> {
    match command {
        [go, test, rest @ ..] if Path::new(go).ends_with("go") && test == "test" => {
            [&command[..2], &["-count=1".into()], rest].concat()
        }
        _ => command.into(),
    }
}
