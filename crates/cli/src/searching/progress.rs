//! Live progress on standard error: one line redrawn on a terminal, a line now and then in a log.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use elsewhen_search::{Ending, Report};

use crate::terminal::{count, note};

const TERMINAL_PERIOD: Duration = Duration::from_millis(200);
const LOG_PERIOD: Duration = Duration::from_secs(5);

pub struct Progress {
    start: Instant,
    shown_at: Duration,
    on_terminal: bool,
    announced: BTreeSet<String>,
    stopping: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            shown_at: Duration::ZERO,
            on_terminal: io::stderr().is_terminal(),
            announced: BTreeSet::new(),
            stopping: false,
        }
    }

    pub fn update(&mut self, report: &Report) {
        self.announce(report);
        let elapsed = self.start.elapsed();
        if elapsed - self.shown_at < if self.on_terminal { TERMINAL_PERIOD } else { LOG_PERIOD } {
            return;
        }
        self.shown_at = elapsed;
        if self.on_terminal {
            self.redraw(&self.line(report));
        } else {
            note(self.line(report));
        }
    }

    pub fn finish(mut self, report: &Report) {
        self.announce(report);
        self.redraw("");
        note(self.line(report));
    }

    fn announce(&mut self, report: &Report) {
        for (name, failure) in &report.failures {
            if self.announced.insert(name.clone()) {
                self.redraw("");
                note(format_args!("Found a failure of \"{name}\": {}", failure.finding.display()));
            }
        }
        if report.ending == Some(Ending::Interrupted) && !self.stopping {
            self.stopping = true;
            self.redraw("");
            note("Interrupted. Keeping what was found.");
        }
    }

    fn line(&self, report: &Report) -> String {
        let real = self.start.elapsed().as_secs_f64();
        format!(
            "{real:.1}s: {}, {:.0} simulated seconds ({:.0}x), {}",
            count(report.timelines, "timeline"),
            report.simulated_seconds,
            report.simulated_seconds / real,
            count(report.failures.len() as u64, "finding")
        )
    }

    fn redraw(&self, line: &str) {
        if self.on_terminal {
            // With standard error gone there is nobody left to tell.
            let _ = write!(io::stderr(), "\r{line}\x1b[K");
        }
    }
}
