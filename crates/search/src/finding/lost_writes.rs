//! The lost writes that may explain a failure.

use elsewhen_world::{LostWrite, Outcome};

pub struct LostWrites {
    /// In the order in which they were written.
    pub listed: Vec<LostWrite>,
    /// Earlier ones, which did not fit.
    pub omitted: u64,
}

impl LostWrites {
    /// The last `count_max` of those that were written by `failed_ns`.
    pub fn before(outcome: &Outcome, failed_ns: u64, count_max: usize) -> Self {
        let mut writes: Vec<_> =
            outcome.lost_writes.iter().filter(|write| write.time_ns <= failed_ns).collect();
        writes.sort_by_key(|write| write.time_ns);
        let omitted = writes.len().saturating_sub(count_max);
        Self {
            listed: writes.into_iter().skip(omitted).cloned().collect(),
            omitted: omitted as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_writes_nearest_before_the_failure_are_kept() {
        let write = |time_ns| LostWrite {
            time_ns,
            node: "a".into(),
            path: "/f".into(),
            what: "gone".into(),
        };
        let outcome =
            Outcome { lost_writes: [5, 1, 9, 4, 2].map(write).into(), ..Outcome::default() };
        let LostWrites { listed, omitted } = LostWrites::before(&outcome, 5, 3);
        assert_eq!((listed, omitted), ([2, 4, 5].map(write).into(), 1));
    }
}
