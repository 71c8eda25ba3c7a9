//! What one suite prints and writes as it runs.

use std::collections::VecDeque;

use elsewhen_linux::NodeId;
use elsewhen_runners::{Event, Results, is_test_program, plain};

use crate::features;
use crate::nodes::Nodes;

/// Beyond this, the earliest lines are dropped. Runners sum up at the end.
const OUTPUT_BYTES_MAX: usize = 32 << 20;
const REPORT_BYTES_MAX: u64 = 64 << 20;
const LAST_LINES: usize = 2;
const LAST_CHARACTERS_MAX: usize = 400;

#[derive(Default)]
pub struct Run {
    lines: VecDeque<String>,
    bytes: usize,
    /// When a runner first said that its tests come next.
    pub begin_ns: Option<u64>,
    /// When each test or group passed, with a hash of its name.
    pub passes: Vec<(u64, u64)>,
    has_failure: bool,
    /// A test has failed after an outage, without making one more request.
    pub has_given_up: bool,
    first_end_ns: Option<u64>,
}

impl Run {
    /// Says whether the line shows that a test has failed.
    pub fn read(&mut self, line: &str, now_ns: u64) -> bool {
        let line = plain(line);
        let event = Event::of(&line);
        let is_failure = event.is_some_and(Event::is_failure);
        match event {
            Some(Event::Begin) => _ = self.begin_ns.get_or_insert(now_ns),
            Some(Event::Passed(name) | Event::Group { name, has_passed: true }) => {
                self.passes.push((now_ns, features::name(name)))
            }
            _ => self.has_failure |= is_failure,
        }
        self.bytes += line.len() + 1;
        self.lines.push_back(line.into());
        while self.bytes > OUTPUT_BYTES_MAX {
            self.bytes -= self.lines.pop_front().map_or(0, |line| line.len() + 1);
        }
        is_failure
    }

    pub fn has_failure(&self) -> bool {
        self.has_failure
    }

    pub fn first_end_ns(&self) -> Option<u64> {
        self.first_end_ns
    }

    pub fn passes_since(&self, time_ns: u64) -> usize {
        self.passes.len() - self.passes.partition_point(|pass| pass.0 < time_ns)
    }

    pub(super) fn end(&mut self, now_ns: u64) {
        self.first_end_ns.get_or_insert(now_ns);
        (self.lines, self.bytes, self.has_given_up) = Default::default();
    }

    pub(super) fn last_words(&self) -> String {
        let lines = self.lines.iter().map(|line| line.trim_matches(['=', ' ', '\t']));
        let mut last = Vec::from_iter(lines.filter(|it| !it.is_empty()).rev().take(LAST_LINES));
        last.reverse();
        last.join(" ").replace('\t', " ").chars().take(LAST_CHARACTERS_MAX).collect()
    }

    pub(super) fn has_test_program(&self, node: NodeId, nodes: &mut Nodes) -> bool {
        is_test_program(&nodes.service(node).argv)
            || nodes.kernel_mut().notes(node).starts.iter().any(|it| is_test_program(&it.arguments))
    }

    pub(super) fn printed(&self) -> Results {
        Results::of_output(&Vec::from_iter(self.lines.iter().map(String::as_str)))
    }

    /// JUnit XML counts where the output does not name the tests that pass.
    pub(super) fn results(&self, node: NodeId, nodes: &mut Nodes) -> Results {
        let (printed, kernel) = (self.printed(), nodes.kernel_mut());
        let paths = std::mem::take(&mut kernel.notes(node).reports);
        if printed.names_tests {
            return printed;
        }
        let mut browser = kernel.browse(node);
        let read = |path: &String| {
            let file = browser.find(path).ok()??;
            String::from_utf8(browser.read(&file, 0, REPORT_BYTES_MAX).ok()??).ok()
        };
        let texts = Vec::from_iter(paths.iter().filter_map(read));
        let written = Results::of_reports(texts.iter().map(String::as_str));
        // A runner that has crashed may have written only the reports of the tests before.
        let is_whole =
            written.has_tests && (printed.failed.is_empty() || !written.failed.is_empty());
        if is_whole || !printed.has_runner && written.has_runner { written } else { printed }
    }
}
