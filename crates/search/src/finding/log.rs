//! The logs in a finding, which stay within a size whatever guests print.

use std::collections::VecDeque;

use elsewhen_world::LogLine;
use serde::{Deserialize, Serialize};

const BYTES_MAX: usize = 16 << 20;
/// About what a line's time, node and punctuation take in the file.
const LINE_OVERHEAD_BYTES: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Log {
    /// Lines that did not fit, before and after those kept. A replay shows them all.
    pub omitted_before: u64,
    pub omitted_after: u64,
    pub lines: VecDeque<LogLine>,
    #[serde(skip)]
    bytes: usize,
}

impl Log {
    /// Until the failure, new lines push old ones out. After it they take only what room is left.
    pub(crate) fn push(&mut self, line: LogLine, failed_ns: u64) {
        let size = |line: &LogLine| line.text.len() + LINE_OVERHEAD_BYTES;
        let full = self.omitted_after > 0 || self.bytes + size(&line) > BYTES_MAX;
        if full && line.time_ns > failed_ns {
            self.omitted_after += 1;
            return;
        }
        self.bytes += size(&line);
        self.lines.push_back(line);
        while self.bytes > BYTES_MAX
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= size(&oldest);
            self.omitted_before += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_what_led_to_the_failure() {
        let mut log = Log::default();
        let text = "x".repeat(BYTES_MAX / 4 - LINE_OVERHEAD_BYTES);
        for time_ns in 0..10 {
            log.push(LogLine { time_ns, node: None, text: text.clone() }, 6);
        }
        let kept: Vec<_> = log.lines.iter().map(|line| line.time_ns).collect();
        assert_eq!((log.omitted_before, kept, log.omitted_after), (3, vec![3, 4, 5, 6], 3));
    }
}
