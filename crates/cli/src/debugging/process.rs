//! One process of a finding, for gdb or for a core file.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use elsewhen_search::{Finding, Rewinder, Setup, StartPoint};

use crate::error::Error;
use crate::terminal::{note, say, time};

pub fn open(
    finding: &Finding,
    path: &Path,
    setup: Setup,
    memory_bytes: u64,
    start: StartPoint,
) -> Result<Rewinder, Error> {
    note("Replaying.");
    let node = &finding.project.services[start.node].name;
    let mut rewinder = Rewinder::open(finding, path, setup, memory_bytes, start)?;
    let (here, program) = (rewinder.here(), rewinder.state()?.program);
    let (pid, program) = (here.target.pid.unwrap_or_default(), String::from_utf8_lossy(&program));
    note(format_args!(
        "This is process {pid} of {node}, {program}, at {}.",
        time(here.position.point.time_ns)
    ));
    let others = rewinder.processes.iter().filter(|it| it.pid != pid);
    let others: Vec<_> = others.map(|it| format!("{} ({})", it.pid, it.name)).collect();
    if !others.is_empty() {
        note(format_args!("--pid can choose another: {}.", others.join(", ")));
    }
    Ok(rewinder)
}

/// The file appears whole or not at all, and never in place of another.
pub fn write_core(
    path: &Path,
    open: impl FnOnce() -> Result<Rewinder, Error>,
) -> Result<(), Error> {
    let refuse =
        |cause: std::io::Error| Error::Input(format!("--core {}: {cause}", path.display()));
    let folder = std::path::absolute(path).map_err(refuse)?.with_file_name("");
    let draft = tempfile::NamedTempFile::new_in(folder).map_err(refuse)?;
    open()?.write_core(draft.path())?;
    draft.persist_noclobber(path).map_err(|refused| refuse(refused.error))?;
    say(path.display());
    Ok(())
}

pub fn serve_gdb(port: u16, open: impl FnOnce() -> Result<Rewinder, Error>) -> Result<(), Error> {
    let refuse = |cause| Error::Input(format!("cannot listen on port {port}: {cause}"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(refuse)?;
    let mut rewinder = open()?;
    note("In another terminal, run:");
    say(format_args!("gdb -ex 'target remote {}'", listener.local_addr().map_err(refuse)?));
    let (connection, _) = listener.accept().map_err(refuse)?;
    drop(listener);
    elsewhen_gdb::serve(&mut rewinder, &connection, &|| note("gdb has come to the failure."))
}
