//! Reads the reports that language runtimes print for a panic or an exception.
//!
//! It knows the formats of Go, Rust, Python, Java, Node, the C library and the sanitizers, and no program's own.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::sanitizer::Report;
use crate::features;
use crate::properties::identity::Identity;

const FRAMES_MAX: usize = 64;
/// A signature names this many frames. The rest are in its call path.
const FRAMES_NAMED: usize = 3;
const MESSAGE_CHARACTERS_MAX: usize = 500;
/// A message may have this many lines before its stack starts.
const MESSAGE_LINES_MAX: usize = 24;

/// These say that the runtime or the program has found itself broken, even if they are caught.
const FATAL: [&str; 4] =
    ["AssertionError", "OutOfMemoryError", "StackOverflowError", "InternalError"];
/// Nothing that goes wrong outside a program makes it end with one of these.
const PROGRAMMING_ERRORS: [&str; 17] = [
    "ArithmeticException",
    "ArrayIndexOutOfBoundsException",
    "AttributeError",
    "ClassCastException",
    "ConcurrentModificationException",
    "IndexError",
    "IndexOutOfBoundsException",
    "KeyError",
    "NameError",
    "NullPointerException",
    "RangeError",
    "RecursionError",
    "ReferenceError",
    "StringIndexOutOfBoundsException",
    "TypeError",
    "UnboundLocalError",
    "ZeroDivisionError",
];
/// Programs also wrap a failed request in these, to exit. But no thread should die of one.
const GENERAL_ERRORS: [&str; 6] = [
    "Error",
    "IllegalArgumentException",
    "IllegalStateException",
    "RuntimeError",
    "RuntimeException",
    "ValueError",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Go,
    Rust,
    Python,
    /// Java's and Node's, whose frames start with `at`.
    At,
    OneLine,
    Sanitizer,
}

#[derive(Clone, Debug)]
pub struct Trace {
    format: Format,
    /// The class of an exception. Empty for a panic.
    exception: String,
    /// The line that says what went wrong.
    pub headline: String,
    /// Each function, and its place.
    frames: Vec<(String, String)>,
    report: Option<Report>,
    /// It was uncaught, and ended a thread.
    is_in_thread: bool,
    has_cause: bool,
    /// An uncertain trace is an ordinary line, unless a stack follows.
    is_certain: bool,
    message_lines: usize,
    pub time_ns: u64,
}

#[derive(PartialEq)]
pub enum Reading {
    GoesOn,
    /// This line is the trace's last.
    Ends,
    /// This line is no part of it.
    Ended,
}

impl Trace {
    /// `follows_thread` says that the line before named a thread that an exception has ended.
    pub fn begin(line: &str, follows_thread: bool, time_ns: u64) -> Option<Self> {
        let trace = |format, exception: &str, is_certain| Self {
            format,
            exception: exception.into(),
            headline: brief(line),
            frames: Vec::new(),
            report: None,
            is_in_thread: follows_thread,
            has_cause: false,
            is_certain,
            message_lines: 0,
            time_ns,
        };
        let has = |text| line.contains(text);
        let is_go_signal = line.starts_with("SIG") && has(": ") && !line.starts_with("SIGQUIT");
        Some(if let Some(report) = Report::begin(line) {
            Self {
                headline: report.kind.clone(),
                report: Some(report),
                ..trace(Format::Sanitizer, "", true)
            }
        } else if line.ends_with("Traceback (most recent call last):") {
            trace(Format::Python, "", false)
        } else if let Some((_, place)) =
            line.split_once(" panicked at ").filter(|it| it.0.contains("thread '"))
        {
            let frames = vec![(place.split(':').next().unwrap_or_default().into(), place.into())];
            Self {
                frames,
                headline: format!("panicked at {}", brief(place)),
                ..trace(Format::Rust, "", true)
            }
        } else if line.starts_with("panic: ") || has("panic") && has(" [running]:") {
            trace(Format::Go, "", true)
        } else if has("panic") || line.starts_with("fatal error: ") || is_go_signal {
            trace(Format::Go, "", false)
        } else if has("Assertion `") && line.ends_with("' failed.")
            || ["Assertion failed: ", "Fatal Python error: ", "fatal runtime error: "]
                .iter()
                .any(|it| line.starts_with(it))
            || line.starts_with("FATAL ERROR: ") && has("out of memory")
            || line.starts_with("# A fatal error has been detected by the Java")
        {
            trace(Format::OneLine, "", true)
        } else if let Some((_, rest)) =
            line.strip_prefix("Exception in thread \"").and_then(|it| it.split_once("\" "))
        {
            let is_in_thread = !line.starts_with("Exception in thread \"main\"");
            Self { is_in_thread, headline: brief(rest), ..trace(Format::At, class_in(rest), true) }
        } else {
            let class = class_in(line);
            let is_exception =
                ["Error", "Exception", "Throwable"].iter().any(|it| class.ends_with(it));
            is_exception.then(|| trace(Format::At, class, false))?
        })
    }

    pub fn read(&mut self, line: &str) -> Reading {
        match self.format {
            Format::OneLine => Reading::Ended,
            Format::Sanitizer => self.read_report(line),
            Format::Rust if self.headline.ends_with(':') => {
                self.headline = format!("{} {}", self.headline, brief(line));
                Reading::Ends
            }
            Format::Rust => Reading::Ended,
            Format::Python => self.read_python(line),
            Format::Go => self.read_go(line),
            Format::At => self.read_frames(line),
        }
    }

    fn read_report(&mut self, line: &str) -> Reading {
        let report = self.report.as_mut().expect("this format has one");
        let is_last = report.read(line);
        self.headline = brief(&report.headline());
        if is_last { Reading::Ends } else { Reading::GoesOn }
    }

    /// No test is meant to cause one, and a process may print many and live on.
    pub fn is_sanitizers(&self) -> bool {
        self.report.is_some()
    }

    fn read_python(&mut self, line: &str) -> Reading {
        if let Some((place, function)) =
            line.trim_start().strip_prefix("File ").and_then(|it| it.rsplit_once(", in "))
        {
            // Python prints the innermost call last.
            self.frames.insert(0, (function.into(), place.into()));
            self.frames.truncate(FRAMES_MAX);
        } else if !line.starts_with(' ') {
            let class = class_in(line);
            let is_exception =
                !class.is_empty() && matches!(line[class.len()..].chars().next(), None | Some(':'));
            if !is_exception {
                return self.read_message();
            }
            (self.exception, self.headline, self.is_certain) = (class.into(), brief(line), true);
            return Reading::Ends;
        }
        Reading::GoesOn
    }

    fn read_go(&mut self, line: &str) -> Reading {
        if self.frames.is_empty() {
            if !(line.starts_with("goroutine ") && line.ends_with("]:")) {
                return self.read_message();
            }
            self.is_certain = true;
            self.frames.push(Default::default());
        } else if let Some(place) = line.strip_prefix('\t') {
            let place = place.split(" +0x").next().unwrap_or(place);
            self.frames.last_mut().expect("there is one").1 = place.into();
        } else if let Some((function, _)) =
            line.rsplit_once('(').filter(|_| self.frames.len() < FRAMES_MAX)
        {
            self.frames.push((function.into(), String::new()));
        } else {
            return Reading::Ended;
        }
        Reading::GoesOn
    }

    fn read_frames(&mut self, line: &str) -> Reading {
        let text = line.trim_start();
        if let Some(frame) = text.strip_prefix("at ").filter(|_| text.len() < line.len()) {
            self.is_certain = true;
            if self.frames.len() < FRAMES_MAX {
                let function = frame.split(['(', ':']).next().unwrap_or(frame).trim();
                self.frames.push((function.into(), frame.into()));
            }
        } else if let Some(cause) = line.strip_prefix("Caused by: ") {
            (self.has_cause, self.headline) =
                (true, format!("{}, caused by {}", self.exception, brief(cause)));
        } else if self.frames.is_empty() {
            return self.read_message();
        } else if !text.starts_with("... ") {
            return Reading::Ended;
        }
        Reading::GoesOn
    }

    fn read_message(&mut self) -> Reading {
        self.message_lines += 1;
        if self.message_lines < MESSAGE_LINES_MAX { Reading::GoesOn } else { Reading::Ended }
    }

    /// Whether it is a runtime's report, and not some line that looks like the start of one.
    pub fn is_certain(&self) -> bool {
        self.is_certain
    }

    /// Whether a line that could begin another trace is more likely a part of this one.
    pub fn outranks(&self, other: &Self) -> bool {
        !other.is_certain
            && other.format != Format::Python
            && (self.is_certain || self.format == Format::Python)
    }

    fn is_among(&self, classes: &[&str]) -> bool {
        let (package, class) = self.exception.rsplit_once('.').unwrap_or(("", &self.exception));
        matches!(package, "" | "java.lang" | "java.util") && classes.contains(&class)
    }

    /// Whether to log it is a failure, though the process lives on.
    pub fn is_fatal(&self) -> bool {
        let is_unexplained = self.is_among(&GENERAL_ERRORS) && !self.has_cause;
        self.is_certain
            && (self.exception.is_empty()
                || self.is_among(&FATAL)
                || self.is_in_thread && (self.is_among(&PROGRAMMING_ERRORS) || is_unexplained))
    }

    /// Whether to exit with it is a crash, and no plain error.
    pub fn is_crash(&self) -> bool {
        // Node's `fetch` reports a network error as this.
        self.is_fatal()
            || self.is_among(&PROGRAMMING_ERRORS) && self.headline != "TypeError: fetch failed"
    }

    /// Adds the exception, the message and the stack to a failure's identity.
    pub fn identify(&self, kind: &str) -> Identity {
        if let Some(report) = &self.report {
            let names = |stack: &&[(String, String)]| {
                stack.iter().take(FRAMES_NAMED).map(|it| &it.0).join(" < ")
            };
            let stacks = report.stacks();
            let places = stacks.iter().copied().flatten().map(|it| features::name(&it.1));
            return Identity::new(format!(
                "{kind}: {}: {}",
                report.kind,
                stacks.iter().map(names).join("; ")
            ))
            .with_call_path(places.reduce(u64::wrapping_add));
        }
        let functions = self.frames.iter().map(|it| it.0.as_str()).filter(|it| !it.is_empty());
        // A recursion is the same failure at any depth.
        let mut seen = BTreeSet::new();
        let functions: Vec<_> =
            functions.filter(|it| seen.insert(*it)).take(FRAMES_NAMED).collect();
        let places: BTreeSet<_> = self.frames.iter().map(|it| features::name(&it.1)).collect();
        let parts = [kind, &self.exception, &functions.join(" < ")];
        let identity = Identity::new(
            parts.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(": "),
        );
        let message = self.headline.strip_prefix(&self.exception).unwrap_or(&self.headline);
        identity.with_message(message).with_call_path(places.into_iter().reduce(u64::wrapping_add))
    }
}

/// The dotted name that a line starts with.
fn class_in(line: &str) -> &str {
    line.split(|c: char| !c.is_ascii_alphanumeric() && !"._$".contains(c))
        .next()
        .unwrap_or_default()
}

pub fn brief(line: &str) -> String {
    line.trim().chars().take(MESSAGE_CHARACTERS_MAX).collect()
}
