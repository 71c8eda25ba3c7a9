//! What commands do around a search: its folder, Ctrl-C, progress, results.

mod conduct;
mod coverage;
mod folder;
mod progress;
pub mod results;
mod sharding;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use elsewhen_search::{Report, Saved, Search};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::Error;
use crate::terminal::warn;
pub use conduct::{SearchFlags, Subject, seed_from_clock};
pub use coverage::CoverageSummary;
pub use folder::RunFolder;
use progress::Progress;
pub use progress::Ticker;
pub use sharding::Sharding;

/// A flag that Ctrl-C sets. From here on this process may not own a machine.
pub fn catch_interrupts() -> Result<Arc<AtomicBool>, Error> {
    let interrupt = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, interrupt.clone())
            .map_err(|cause| Error::Internal(format!("cannot catch Ctrl-C: {cause}")))?;
    }
    Ok(interrupt)
}

/// Runs the search with its progress on standard error.
pub fn watch(search: &Search, earlier: Option<Saved>, interrupt: &AtomicBool) -> Report {
    let mut progress =
        Progress::new(earlier.as_ref().map_or(0, |saved| saved.report.failures.len()));
    let report = search.run(earlier, interrupt, &mut |report| progress.update(report));
    progress.finish(&report);
    if report.snapshots.bytes_max > search.resources.memory_bytes {
        let needed = bytesize::ByteSize(report.snapshots.bytes_max).display().si();
        warn(format_args!("the workers alone may take {needed}: raise --memory or lower --jobs"));
    }
    report
}
