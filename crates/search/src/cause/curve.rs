//! The probability of a failure against time, and where more samples would tell most.

use elsewhen_world::Point;
use serde::{Deserialize, Serialize};

/// This z-score gives 95% confidence.
const Z: f64 = 1.96;
const FIRST_SAMPLES: u64 = 4;
const SAMPLES_MAX: u64 = 2_000;
/// A rise with no fault in it is narrowed down to this span, and no further.
pub(super) const SPAN_NS_MIN: u64 = 100_000;
const PROBES_MAX: usize = 400;

/// The futures that were tried from one point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    #[serde(flatten)]
    pub point: Point,
    pub samples: u64,
    pub failures: u64,
    /// The faults that became due between the probe before and this one, as indexes into the
    /// timeline's.
    pub faults: Vec<usize>,
}

impl Probe {
    pub fn new(point: Point, faults: Vec<usize>) -> Self {
        Self { point, samples: 0, failures: 0, faults }
    }

    pub fn probability(&self) -> f64 {
        self.failures as f64 / self.samples.max(1) as f64
    }

    /// Wilson's score interval.
    pub fn interval(&self) -> (f64, f64) {
        let (failures, samples) = (self.failures as f64, self.samples as f64);
        let centre = (failures + Z * Z / 2.0) / (samples + Z * Z);
        let variance = failures * (1.0 - self.probability()) + Z * Z / 4.0;
        let radius = Z * variance.sqrt() / (samples + Z * Z);
        ((centre - radius).max(0.0), (centre + radius).min(1.0))
    }

    /// Only a rise that the intervals leave no doubt of counts.
    pub fn rises_to(&self, later: &Self) -> bool {
        later.interval().0 > self.interval().1
    }
}

/// The probes, in order of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Curve(pub Vec<Probe>);

impl Curve {
    /// Up to `count` probes that most need samples, each with how many.
    pub fn wanted(&self, count: usize) -> Vec<(usize, u64)> {
        let mut needs = vec![0f64; self.0.len()];
        for (index, pair) in self.0.windows(2).enumerate() {
            let (low, high) = (pair[0].interval().0, pair[1].interval().1);
            let seen = (pair[1].probability() - pair[0].probability()).max(0.0);
            // A rise that is plain already needs only a better measure, or to be narrowed down.
            let weight = match (pair[0].rises_to(&pair[1]), pair[1].faults.is_empty()) {
                (true, _) => 0.25,
                (false, true) => 1.0,
                (false, false) => 4.0,
            };
            // The ratio counts too, because a step from 0.1% to 3% matters.
            let promise = ((high - low).max(0.0) + 4.0 * seen) / (high + 0.02).sqrt();
            for need in &mut needs[index..index + 2] {
                *need = need.max(promise * weight);
            }
        }
        let urgency = |&index: &usize| match self.0[index].samples {
            0 => f64::INFINITY,
            samples => needs[index] / samples as f64,
        };
        let mut open: Vec<_> =
            (0..needs.len()).filter(|&it| self.0[it].samples < SAMPLES_MAX).collect();
        open.retain(|index| urgency(index) > 0.05 / SAMPLES_MAX as f64);
        open.sort_by(|a, b| urgency(b).total_cmp(&urgency(a)));
        let batch = |index: usize| (index, (self.0[index].samples / 2).clamp(FIRST_SAMPLES, 64));
        open.into_iter().take(count).map(batch).collect()
    }

    /// Puts a new probe in the middle of each rise that no fault explains.
    pub fn split_rises(&mut self) {
        for index in (1..self.0.len()).rev() {
            let (before, after) = (&self.0[index - 1], &self.0[index]);
            let span_ns = after.point.time_ns - before.point.time_ns;
            if before.rises_to(after)
                && after.faults.is_empty()
                && span_ns > SPAN_NS_MIN
                && self.0.len() < PROBES_MAX
            {
                let middle = Point::at(before.point.time_ns + span_ns / 2);
                self.0.insert(index, Probe::new(middle, Vec::new()));
            }
        }
    }

    /// Gives the rises in order of time. A gradual rise spans several probes, and is no fault's.
    pub fn rises(&self) -> Vec<(&Probe, &Probe)> {
        let probes: Vec<_> =
            self.0.iter().filter(|it| it.samples > 0 || !it.faults.is_empty()).collect();
        let (mut rises, mut last_rise) = (Vec::new(), 0);
        for (index, &after) in probes.iter().enumerate().skip(1) {
            let first = if after.faults.is_empty() { last_rise } else { index - 1 };
            if let Some(&before) = probes[first..index].iter().rfind(|it| it.rises_to(after)) {
                rises.push((before, after));
                last_rise = index;
            }
        }
        rises
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn probe(seconds: u64, failures: u64, samples: u64) -> Probe {
        Probe { failures, samples, ..Probe::new(Point::at(seconds * 1_000_000_000), Vec::new()) }
    }

    #[test]
    fn intervals_match_published_ones() {
        // Newcombe (1998), table II.
        for (failures, samples, expected) in [(81, 263, (0.2553, 0.3662)), (0, 20, (0.0, 0.1611))] {
            let (low, high) = probe(0, failures, samples).interval();
            assert!((low - expected.0).abs() < 1e-4 && (high - expected.1).abs() < 1e-4);
        }
    }

    #[test]
    fn noise_is_no_rise() {
        assert!(Curve(vec![probe(0, 2, 20), probe(1, 6, 20)]).rises().is_empty());
        assert_eq!(Curve(vec![probe(0, 20, 200), probe(1, 60, 200)]).rises().len(), 1);
    }

    #[test]
    fn a_gradual_rise_shows_and_blames_no_fault() {
        let mut curve = Curve((0..3).map(|at| probe(at, 10 + 15 * at, 200)).collect());
        assert_eq!(curve.rises(), [(&curve.0[0], &curve.0[2])]);
        curve.0[2].faults.push(0);
        assert!(curve.rises().is_empty());
    }

    #[test]
    fn samples_and_new_probes_go_where_the_curve_rises() {
        let mut curve =
            Curve([0, 0, 0, 20, 20].iter().zip(0..).map(|(&n, at)| probe(2 * at, n, 20)).collect());
        let wanted: Vec<_> = curve.wanted(2).into_iter().map(|(index, _)| index).collect();
        assert_eq!(wanted, [2, 3]);
        curve.split_rises();
        assert_eq!((curve.0.len(), &curve.0[3]), (6, &probe(5, 0, 0)));
    }
}
