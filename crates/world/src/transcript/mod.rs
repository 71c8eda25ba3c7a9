//! Follows what a node logs, to find its panics and to say why a process of it has failed.

mod delay;
mod sanitizer;
mod severity;
#[cfg(test)]
mod tests;
mod trace;

use std::collections::VecDeque;

pub use delay::Delay;
use elsewhen_runners::Event;
pub use trace::Trace;
use trace::{Reading, brief};

use crate::properties::identity::Identity;

const LINES_KEPT: usize = 12;
/// At most this many fatal traces are kept, and as many failed tests.
const KEPT_MAX: usize = 8;
/// What was logged longer before an exit does not explain it.
const RECENT_NS: u64 = 5_000_000_000;

#[derive(Default)]
pub struct Transcript {
    open: Option<Trace>,
    last: Option<Trace>,
    /// These traces have yet to be judged.
    fatal: Vec<Trace>,
    tests: Vec<FailedTest>,
    lines: VecDeque<Line>,
    /// A runner judges its tests' panics itself, and some tests are meant to panic.
    pub has_runner: bool,
}

struct Line {
    text: String,
    is_error: bool,
    time_ns: u64,
}

struct FailedTest {
    name: String,
    message: String,
    trace: Option<Trace>,
}

/// One reason for a failure, as its log gives it.
pub struct Diagnosis {
    /// Empty if the log says nothing.
    pub message: String,
    pub identity: Identity,
    pub has_trace: bool,
    /// A panic or a programming error, and no plain error.
    pub is_crash: bool,
}

impl Transcript {
    pub fn read(&mut self, line: &str, is_error: bool, time_ns: u64) {
        let event = Event::of(line);
        self.has_runner |= matches!(event, Some(Event::Begin | Event::Total(_)));
        if let Some(Event::Failed(name, message)) = event {
            self.close();
            self.tests.retain(|it| it.name != name || message.is_empty());
            if self.tests.len() < KEPT_MAX && self.tests.iter().all(|it| it.name != name) {
                self.tests.push(FailedTest {
                    name: name.into(),
                    message: brief(message),
                    trace: None,
                });
            }
        } else {
            self.read_trace(line, time_ns);
        }
        if !line.trim().is_empty() {
            self.lines.drain(..self.lines.len().saturating_sub(LINES_KEPT - 1));
            self.lines.push_back(Line { text: brief(line), is_error, time_ns });
        }
    }

    fn read_trace(&mut self, line: &str, time_ns: u64) {
        let follows_thread = self.lines.back().is_some_and(|it| {
            it.text.starts_with("Exception in thread ") && it.text.ends_with(':')
        });
        let new = Trace::begin(line, follows_thread, time_ns);
        let goes_on = |open: &&mut Trace| new.as_ref().is_none_or(|new| open.outranks(new));
        let reading = self.open.as_mut().filter(goes_on).map_or(Reading::Ended, |it| it.read(line));
        if reading != Reading::GoesOn {
            self.close();
            self.open = new.filter(|_| reading == Reading::Ended);
        }
    }

    fn close(&mut self) {
        let Some(trace) = self.open.take().filter(Trace::is_certain) else { return };
        if let Some(test) = self.tests.last_mut().filter(|it| it.message.is_empty()) {
            test.trace.get_or_insert_with(|| trace.clone());
        }
        if trace.is_fatal() && self.fatal.len() < KEPT_MAX {
            self.fatal.push(trace.clone());
        }
        self.last = Some(trace);
    }

    pub fn has_fatal(&self) -> bool {
        !self.fatal.is_empty() || self.is_reading_fatal()
    }

    /// A sanitizer may take long to find its symbols, so its report counts only once it is whole.
    fn is_reading_fatal(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.is_fatal() && !open.is_sanitizers())
    }

    /// The panics and fatal errors since the last call.
    pub fn take_fatal(&mut self) -> Vec<Trace> {
        if self.is_reading_fatal() {
            self.close();
        }
        std::mem::take(&mut self.fatal)
    }

    /// The last lines that were logged from this time on.
    pub fn since(&self, time_ns: u64) -> impl Iterator<Item = &str> {
        let lines =
            self.lines.iter().filter(move |it| it.time_ns >= time_ns).map(|it| it.text.as_str());
        let traces = self.open.iter().chain(&self.last).filter(move |it| it.time_ns >= time_ns);
        lines.chain(traces.map(|it| it.headline.as_str()))
    }

    pub fn last_error(&self) -> &str {
        self.lines.iter().rfind(|it| it.is_error).map_or("", |it| &it.text)
    }

    /// Why a process has just failed in the way that `kind` names: one diagnosis for each report of a
    /// sanitizer, or for each test that failed, or else just one. What they use is used up.
    pub fn take_diagnoses(&mut self, kind: &str, now_ns: u64, delay: &Delay) -> Vec<Diagnosis> {
        self.close();
        let is_recent = |time_ns| time_ns + RECENT_NS >= delay.undelayed_ns(now_ns);
        let reports: Vec<_> = self.fatal.extract_if(.., |it| it.is_sanitizers()).collect();
        if !reports.is_empty() {
            // A runner fails the test for the same reason, and names no stack.
            self.tests.clear();
            return reports.iter().map(|report| Diagnosis::of_trace(kind, report)).collect();
        }
        let (fatal, last) = (std::mem::take(&mut self.fatal).into_iter().next(), self.last.take());
        // A slowed node may have worked on long after an exception. So an old one counts only if
        // little was logged since, and it names the failure without making a crash of it.
        let is_old = |trace: &Trace| trace.time_ns + RECENT_NS < now_ns;
        let is_buried = |trace: &Trace| {
            self.lines.front().is_some_and(|oldest| oldest.time_ns > trace.time_ns + RECENT_NS)
        };
        let last = last.filter(|it| is_recent(it.time_ns) && !is_buried(it));
        let may_be_crash = fatal.is_some() || !last.as_ref().is_some_and(is_old);
        let trace = fatal.or(last);
        let tests = std::mem::take(&mut self.tests);
        if !tests.is_empty() {
            return tests.into_iter().map(|test| test.diagnosis(kind)).collect();
        }
        let latest = |is_error| {
            let lines =
                self.lines.iter().filter(|it| it.is_error == is_error && is_recent(it.time_ns));
            severity::complaint(&Vec::from_iter(lines.map(|it| it.text.as_str())))
        };
        vec![match (trace, latest(true), latest(false)) {
            (Some(trace), ..) => Diagnosis {
                is_crash: may_be_crash && trace.is_crash(),
                ..Diagnosis::of_trace(kind, &trace)
            },
            (_, Some(line), _) => {
                Diagnosis::plain(line.into(), Identity::new(kind).with_message(line))
            }
            // Standard output may hold the complaint, but more often holds routine.
            (.., line) => Diagnosis::plain(
                String::new(),
                Identity::new(kind).with_data(line.unwrap_or_default()),
            ),
        }]
    }
}

impl Diagnosis {
    pub fn appended_to(&self, description: &str) -> String {
        match self.message.is_empty() {
            true => description.into(),
            false => format!("{description}: {}", self.message),
        }
    }

    fn plain(message: String, identity: Identity) -> Self {
        Self { message, identity, has_trace: false, is_crash: false }
    }

    fn of_trace(kind: &str, trace: &Trace) -> Self {
        Self {
            message: trace.headline.clone(),
            identity: trace.identify(kind),
            has_trace: true,
            is_crash: trace.is_crash(),
        }
    }
}

impl FailedTest {
    fn diagnosis(self, kind: &str) -> Diagnosis {
        let kind = format!("{kind}: {}", self.name);
        let diagnosis = match &self.trace {
            Some(trace) => Diagnosis::of_trace(&kind, trace),
            None => Diagnosis::plain(
                self.message.clone(),
                Identity::new(kind).with_message(&self.message),
            ),
        };
        let separator = if diagnosis.message.is_empty() { "" } else { ": " };
        // No restart makes up for a test that has failed.
        Diagnosis {
            message: format!("{} failed{separator}{}", self.name, diagnosis.message),
            is_crash: true,
            ..diagnosis
        }
    }
}
