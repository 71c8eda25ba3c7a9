//! Ends a timeline whose guests would otherwise keep the host busy, or fill it, without bound.

use elsewhen_linux::NodeId;

use super::Simulation;

/// It is declared only by failing, since no real project comes near it.
const RUNAWAY_PROPERTY: &str = "no program runs away";
const HOUR_NS: u64 = 3_600_000_000_000;
const BYTES_PER_HOUR_MAX: u64 = 1_000_000_000;
const LINES_PER_HOUR_MAX: u64 = 5_000_000;
const PROPERTIES_MAX: usize = 100_000;

/// Of logs, reports and histories together.
#[derive(Default)]
pub struct Output {
    bytes: u64,
    lines: u64,
}

impl Simulation<'_> {
    /// Says whether these bytes may still be taken in.
    pub(super) fn count_output(&mut self, node: NodeId, bytes: &[u8]) -> bool {
        let hours = 1 + self.kernel.now_ns() / HOUR_NS;
        self.output.bytes += bytes.len() as u64;
        self.output.lines += bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
        let counts = [
            (self.output.bytes, hours * BYTES_PER_HOUR_MAX, "bytes of output"),
            (self.output.lines, hours * LINES_PER_HOUR_MAX, "lines of output"),
            (self.properties.len() as u64, PROPERTIES_MAX as u64, "properties"),
        ];
        if let Some((_, limit, what)) = counts.iter().find(|(count, limit, _)| count > limit) {
            self.stop_runaway(node, format!("the services have made over {limit} {what}"), what);
        }
        !self.has_run_away
    }

    pub(super) fn stop_runaway(&mut self, node: NodeId, description: String, how: &str) {
        self.fail(node, RUNAWAY_PROPERTY, description, Some(how.into()));
        self.has_run_away = true;
    }
}
