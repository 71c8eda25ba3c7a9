//! Limits what guests may write, so that they cannot fill the host's memory.

const HOUR_NS: u64 = 3_600_000_000_000;
const BYTES_PER_HOUR_MAX: u64 = 1_000_000_000;
const LINES_PER_HOUR_MAX: u64 = 5_000_000;
const PROPERTIES_MAX: usize = 100_000;
/// Antithesis fails a property beyond this rate of logging.
const LOG_BYTES_PER_HOUR_MAX: u64 = 200_000_000;

#[derive(Default)]
pub struct Quota {
    /// Logs, reports and histories all count toward these two.
    bytes: u64,
    lines: u64,
    logged_bytes: u64,
}

fn hours_begun(now_ns: u64) -> u64 {
    1 + now_ns / HOUR_NS
}

impl Quota {
    pub fn has_logged(&self) -> bool {
        self.logged_bytes > 0
    }

    /// Counts a write, and describes the limit that has been passed, if one has.
    pub fn count_write(&mut self, bytes: &[u8], properties: usize, now_ns: u64) -> Option<String> {
        self.bytes += bytes.len() as u64;
        self.lines += bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
        let counts = [
            (self.bytes, hours_begun(now_ns) * BYTES_PER_HOUR_MAX, "bytes of output"),
            (self.lines, hours_begun(now_ns) * LINES_PER_HOUR_MAX, "lines of output"),
            (properties as u64, PROPERTIES_MAX as u64, "properties"),
        ];
        let (_, limit, what) = counts.iter().find(|(count, limit, _)| count > limit)?;
        Some(format!("the services have made over {limit} {what}"))
    }

    /// Counts a line of the log, and gives the allowance if this is the line that passes it.
    pub fn count_logged(&mut self, bytes: usize, now_ns: u64) -> Option<u64> {
        let allowed = hours_begun(now_ns) * LOG_BYTES_PER_HOUR_MAX;
        let was_within = self.logged_bytes <= allowed;
        self.logged_bytes += bytes as u64 + 1;
        (was_within && self.logged_bytes > allowed).then_some(allowed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_passes_its_allowance_once_in_each_hour() {
        let (mut quota, most) = (Quota::default(), LOG_BYTES_PER_HOUR_MAX);
        let lines = [(most - 1, 0), (0, 0), (0, 0), (0, HOUR_NS), (most, HOUR_NS)];
        let passed = lines.map(|(bytes, now_ns)| quota.count_logged(bytes as usize, now_ns));
        assert_eq!(passed, [None, Some(most), None, None, Some(2 * most)]);
    }
}
