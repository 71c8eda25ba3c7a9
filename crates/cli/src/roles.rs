//! Runs a project's first timeline, and says what that shows its services to be.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use elsewhen_project::{Lifetime, Service};
use elsewhen_search::Setup;
use elsewhen_world::{Baseline, BaselinePlan};

use crate::error::Error;
use crate::searching::Ticker;
use crate::terminal::note;

const TICK: Duration = Duration::from_millis(20);
/// The first timeline is not part of a search's time, but may take only this much longer.
const PATIENCE: Duration = Duration::from_secs(60);

/// For a search, whose own process may not simulate.
pub fn learn_in_worker(
    setup: &Setup,
    plan: BaselinePlan,
    time_max: Option<Duration>,
    interrupt: &AtomicBool,
) -> Result<Baseline, Error> {
    let (cancel, (done, waiting)) = (Arc::<AtomicBool>::default(), mpsc::channel::<()>());
    let (start, stop) = (Instant::now(), &cancel);
    let is_late = || time_max.is_some_and(|time| start.elapsed() > time + PATIENCE);
    let learned = thread::scope(|scope| {
        scope.spawn(move || {
            let mut ticker = Ticker::new();
            while waiting.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                ticker.show(|| "a first timeline with no faults shows the services' roles".into());
                stop.fetch_or(interrupt.load(Relaxed) || is_late(), Relaxed);
            }
            ticker.clear();
        });
        let _done = done;
        elsewhen_search::baseline(setup, plan, &cancel)
    });
    match learned {
        Err(Error::Internal(_)) if is_late() => Err(Error::Internal(
            "no verdict: no timeline finished in time; search --for longer".into(),
        )),
        learned => learned.inspect(|baseline| note(describe(baseline))),
    }
}

pub fn describe(Baseline { project, unsure, .. }: &Baseline) -> String {
    let role = |service: &Service| {
        let is_spared = project.has_faults()
            && service.lifetime() != Lifetime::Boot
            && (!service.faults || project.spares(service));
        let name = service.role().map_or("unknown", |role| role.name());
        let remark = match service.suite {
            Some(suite) if suite.hides_outages => ", frozen during outages",
            _ if is_spared => ", network faults only",
            _ => "",
        };
        format!("{} ({name}{remark})", service.name)
    };
    let roles: Vec<_> = project.services.iter().map(role).collect();
    let hints = unsure.iter().map(|name| {
        format!(" {name} neither listened nor ended. If it is a long test, give it `role: test`.")
    });
    format!("Roles: {}.{}", roles.join(", "), hints.collect::<String>())
}
