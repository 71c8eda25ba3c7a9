//! What `explore`, `replay` and `demo` do around a search: its folder, Ctrl-C, progress, results.

mod coverage;
mod folder;
mod progress;
pub mod results;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use elsewhen_search::{Report, Search};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::Error;
pub use coverage::CoverageSummary;
pub use folder::RunFolder;
use progress::Progress;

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
pub fn watch(search: &Search, interrupt: &AtomicBool) -> Report {
    let mut progress = Progress::new();
    let report = search.run(interrupt, &mut |report| progress.update(report));
    progress.finish(&report);
    report
}
