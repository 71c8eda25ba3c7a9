//! Live progress on standard error: one line redrawn on a terminal, a line now and then in a log.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use elsewhen_search::{Ending, Report};

use crate::terminal::{count, note};

const TERMINAL_PERIOD: Duration = Duration::from_millis(200);
const LOG_PERIOD: Duration = Duration::from_secs(5);

pub struct Ticker {
    start: Instant,
    shown_at: Duration,
    on_terminal: bool,
}

impl Ticker {
    pub fn new() -> Self {
        let on_terminal = io::stderr().is_terminal();
        Self { start: Instant::now(), shown_at: Duration::ZERO, on_terminal }
    }

    /// Shows the line if one is due.
    pub fn show(&mut self, line: impl FnOnce() -> String) {
        let elapsed = self.start.elapsed();
        if elapsed - self.shown_at < if self.on_terminal { TERMINAL_PERIOD } else { LOG_PERIOD } {
            return;
        }
        self.shown_at = elapsed;
        let line = self.stamp(&line());
        if self.on_terminal { self.redraw(&line) } else { note(line) }
    }

    pub fn clear(&self) {
        self.redraw("");
    }

    fn stamp(&self, line: &str) -> String {
        format!("{:.1}s: {line}", self.start.elapsed().as_secs_f64())
    }

    fn redraw(&self, line: &str) {
        if self.on_terminal {
            // With standard error gone there is nobody left to tell.
            let _ = write!(io::stderr(), "\r{line}\x1b[K");
        }
    }
}

/// Shows how a search is getting on.
pub struct Progress {
    ticker: Ticker,
    announced: usize,
    stopping: bool,
}

impl Progress {
    /// The first `known` findings are no news.
    pub fn new(known: usize) -> Self {
        Self { ticker: Ticker::new(), announced: known, stopping: false }
    }

    pub fn update(&mut self, report: &Report) {
        self.announce(report);
        self.ticker.show(|| line(report));
    }

    pub fn finish(mut self, report: &Report) {
        self.announce(report);
        self.ticker.clear();
        note(self.ticker.stamp(&line(report)));
    }

    fn announce(&mut self, report: &Report) {
        for failure in &report.failures[self.announced..] {
            self.ticker.clear();
            let (name, path) = (&failure.property, failure.finding.display());
            note(format_args!("Found a failure of \"{name}\": {path}"));
        }
        self.announced = report.failures.len();
        if report.ending == Some(Ending::Interrupted) && !self.stopping {
            self.stopping = true;
            self.ticker.clear();
            note("Interrupted. Keeping what was found.");
        }
    }
}

fn line(report: &Report) -> String {
    format!(
        "{}, {:.0} simulated seconds, {}, {}",
        count(report.timelines, "timeline"),
        report.simulated_seconds,
        count(report.edges, "edge"),
        count(report.failures.len() as u64, "finding")
    )
}
