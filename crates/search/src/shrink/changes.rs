//! Smaller timelines to try, and the luck that each may get.

use std::collections::BTreeSet;

use elsewhen_faults::{Effect, Fault, Mix, SinceReady, SinceStart};
use elsewhen_project::Project;
use elsewhen_world::{Point, Timeline, Turn};

use super::subsets::Subset;

/// A fault is short enough once an eighth off its length is too much.
const CUTS: [(u64, u64); 4] = [(1, 1_000), (1, 16), (1, 2), (7, 8)];
const LENGTH_NS_MIN: u64 = 1_000;
const GAIN_NS_MIN: u64 = 1_000_000_000;
/// A failure may need state that takes a while to build up, so hastened faults are tried at several times.
const DELAY_NS_MAX: u64 = 8_000_000_000;
/// Programs take about this long to notice that a fault has ended.
const REACTION_NS: u64 = 500_000_000;
/// A costly timeline becomes an episode, which ends this long after its failure or its last fault.
pub const EPISODE_TAIL_NS: u64 = 1_000_000_000;

pub struct Change {
    pub timeline: Timeline,
    /// It is the same as the larger timeline until then.
    changed_ns: u64,
    /// The first fault that starts after the change, with its time.
    next: Option<(usize, u64)>,
    /// A try may put that fault, and all after it, off by up to this long.
    slack_ns: u64,
}

fn last_end_ns(timeline: &Timeline) -> Option<SinceReady> {
    timeline.faults.iter().map(Fault::latest_end_ns).max()
}

/// When programs are told that faults are over.
pub fn overtime_ns(timeline: &Timeline) -> SinceReady {
    let duration_ns = SinceReady(timeline.duration_ns);
    let end_ns = timeline.end_ns.unwrap_or(duration_ns);
    end_ns.max(last_end_ns(timeline).unwrap_or_default()).min(duration_ns)
}

pub fn due_ns(fault: &Fault, ready_ns: SinceStart) -> u64 {
    if fault.at_boot { 0 } else { fault.start_ns.since_start(ready_ns).0 }
}

impl Change {
    /// The turns stay, so that each fault which is left meets the same luck if the state is the same.
    pub fn keeping(larger: &Timeline, kept: &Subset, ready_ns: SinceStart) -> Self {
        let first = (0..).find(|index| !kept.contains(index)).expect("some index is not kept");
        let keep = |&index: &usize| {
            let has_leader = index.checked_sub(1).is_some_and(|leader| kept.contains(&leader));
            Fault {
                follows: larger.faults[index].follows && has_leader,
                ..larger.faults[index].clone()
            }
        };
        let timeline = Timeline { faults: kept.iter().map(keep).collect(), ..larger.clone() };
        let next = timeline.faults.get(first).map(|fault| (first, due_ns(fault, ready_ns)));
        Self { next, ..Self::at(timeline, due_ns(&larger.faults[first], ready_ns)) }
    }

    /// The first `count` faults, and then the end. Those meet the very same luck as before.
    pub fn prefix(larger: &Timeline, count: usize, ready_ns: SinceStart) -> Self {
        let mut change = Self::keeping(larger, &Subset::from_iter(0..count), ready_ns);
        let end_ns = larger.faults[count].start_ns.saturating_add(EPISODE_TAIL_NS);
        change.timeline.end_ns = Some(end_ns.min(overtime_ns(larger)));
        change.timeline.turns.retain(|turn| turn.at.time_ns <= change.changed_ns);
        change
    }

    /// It ends as soon after its last fault as `larger` does.
    pub fn ending_sooner(mut self, larger: &Timeline) -> Self {
        let ends = last_end_ns(larger).zip(last_end_ns(&self.timeline));
        if let Some((was, is)) = ends.filter(|(was, is)| is < was) {
            self.timeline.end_ns = Some(overtime_ns(larger).saturating_sub(was - is));
        }
        self
    }

    /// The faults that follow the change move up to it. That spares each try the way to them.
    pub fn hastened(mut self) -> Option<Self> {
        let (index, next_ns) = self.next?;
        let gain_ns = next_ns.checked_sub(self.changed_ns).filter(|&ns| ns >= GAIN_NS_MIN)?;
        let Timeline { faults, turns, .. } = &mut self.timeline;
        if self.changed_ns == 0 || faults[index..].iter().any(|fault| fault.fixed) {
            return None;
        }
        for fault in &mut faults[index..] {
            *fault = fault.clone().moved_to(fault.start_ns.saturating_sub(gain_ns));
        }
        turns.retain(|turn| turn.at.time_ns <= self.changed_ns);
        let (next, slack_ns) = (Some((index, self.changed_ns)), gain_ns.min(DELAY_NS_MAX));
        Some(Self { next, slack_ns, ..self })
    }

    /// Only its luck can differ, from the first fault on.
    pub fn none(timeline: &Timeline, ready_ns: SinceStart) -> Self {
        Self::at(
            timeline.clone(),
            timeline.faults.first().map_or(0, |fault| due_ns(fault, ready_ns)),
        )
    }

    pub fn without_turn(larger: &Timeline, index: usize) -> Self {
        let mut timeline = larger.clone();
        let changed_ns = timeline.turns.remove(index).at.time_ns;
        Self::at(timeline, changed_ns)
    }

    pub fn at(timeline: Timeline, changed_ns: u64) -> Self {
        Self { timeline, changed_ns, next: None, slack_ns: 0 }
    }

    /// Two faults in a row may only add up to one long outage, or a kill or a hold may only set the
    /// time for a crash. So the first takes the span of both, and the effect of the second.
    pub fn joinings(larger: &Timeline, mix: &Mix, ready_ns: SinceStart) -> Vec<Self> {
        let join = |(index, pair): (usize, &[Fault])| {
            let (first, second) = (&pair[0], &pair[1]);
            let is_alike = first.effect.kind() == second.effect.kind()
                || first.effect.takes_down() && second.effect.takes_down()
                || second.follows && second.effect.takes_down();
            let [first_nodes, second_nodes] =
                [first, second].map(|it| BTreeSet::from_iter(it.effect.nodes()));
            let joined = Fault {
                effect: second.effect.clone(),
                end_ns: first.end_ns.max(second.end_ns),
                ..first.clone()
            };
            let is_allowed =
                !first.fixed && !second.fixed && joined.length_ns() <= mix.length_ns_max(second);
            let mut timeline = larger.clone();
            timeline.faults.splice(index..index + 2, [joined]);
            (is_alike && first_nodes == second_nodes && is_allowed)
                .then(|| Self::at(timeline, due_ns(first, ready_ns)))
        };
        larger.faults.windows(2).enumerate().rev().filter_map(join).collect()
    }

    /// A fault may only put off the moment at which the next one matters. So it goes, and the rest
    /// come at some time soon after the ones before it have ended.
    pub fn closings(larger: &Timeline, ready_ns: SinceStart) -> Vec<Self> {
        let faults = &larger.faults;
        let close = |index: usize| {
            let (dropped, next) = (&faults[index], &faults[index + 1]);
            let last = faults[..index].iter().max_by_key(|it| it.end_ns)?;
            if faults[index..].iter().any(|it| it.fixed) || last.at_boot {
                return None;
            }
            let kept = Subset::from_iter((0..faults.len()).filter(|&it| it != index));
            let mut timeline = Self::keeping(larger, &kept, ready_ns).timeline;
            for fault in &mut timeline.faults[index..] {
                *fault = fault.clone().moved_to(last.end_ns + (fault.start_ns - next.start_ns));
            }
            let next_ns = last.end_ns.since_start(ready_ns).0;
            let gap_ns = next.start_ns.ns_since(dropped.end_ns).min(DELAY_NS_MAX);
            let slack_ns = last.latest_end_ns() - last.end_ns + gap_ns + REACTION_NS;
            let change = Self::at(timeline, due_ns(dropped, ready_ns).min(next_ns));
            Some(Self { next: Some((index, next_ns)), slack_ns, ..change })
        };
        (1..faults.len().saturating_sub(1)).rev().filter_map(close).collect()
    }

    /// Jitter that holds threads at only one of its addresses, for each of those.
    pub fn narrowings(larger: &Timeline, ready_ns: SinceStart) -> Vec<Self> {
        let mut changes = Vec::new();
        for (index, fault) in larger.faults.iter().enumerate().rev() {
            let Effect::ThreadPause { jitter: Some(wide), .. } = &fault.effect else { continue };
            for &address in wide.addresses.iter().filter(|_| wide.addresses.len() > 1) {
                let mut timeline = larger.clone();
                if let Effect::ThreadPause { jitter: Some(jitter), .. } =
                    &mut timeline.faults[index].effect
                {
                    jitter.addresses = [address].into();
                }
                changes.push(Self::at(timeline, due_ns(fault, ready_ns)));
            }
        }
        changes
    }

    /// The shortest comes first.
    pub fn shortenings(larger: &Timeline, index: usize, ready_ns: SinceStart) -> Vec<Self> {
        let fault = &larger.faults[index];
        let lengths = CUTS.map(|(kept, whole)| fault.length_ns() / whole * kept).into_iter();
        let shorter = |length_ns| {
            let mut timeline = larger.clone();
            timeline.faults[index].end_ns = fault.start_ns + length_ns;
            Self::at(timeline, due_ns(fault, ready_ns) + length_ns)
        };
        lengths.filter(|&ns| ns >= LENGTH_NS_MIN).map(shorter).collect()
    }

    /// One try, and the point from which it is its own. The first has no new luck. Others take a new
    /// seed at the change or at the next fault, and may aim at a replica that now has the role.
    pub fn attempt(&self, project: &Project, number: u64, seed: u64) -> (Timeline, Point) {
        let mut timeline = self.timeline.clone();
        let is_at_next = number == 0 || self.slack_ns > 0 || !number.is_multiple_of(4);
        let next = self.next.filter(|_| is_at_next);
        let (index, from_ns) = next.unwrap_or((timeline.faults.len(), self.changed_ns));
        if number == 0 {
            return (timeline, Point::at(from_ns));
        }
        rotate(project, &mut timeline.faults[index..], number as usize);
        // This gives a half, a quarter, three quarters and so on, so any number of tries is spread evenly.
        let delay_ns = self.slack_ns / 256 * u64::from((number as u8).reverse_bits());
        for fault in &mut timeline.faults[index..] {
            *fault = fault.clone().moved_to(fault.start_ns + delay_ns);
        }
        timeline.end_ns = timeline.end_ns.map(|ns| ns + delay_ns);
        let at = Point::at(from_ns + delay_ns);
        timeline.turns.retain(|turn| turn.at != at);
        timeline
            .turns
            .insert(timeline.turns.partition_point(|turn| turn.at < at), Turn { at, seed });
        (timeline, at)
    }
}

/// Moves the faults on by some places among the nodes that the project lets all of them hit.
fn rotate(project: &Project, faults: &mut [Fault], places: usize) {
    let planner = project.planner();
    let pools = faults
        .iter()
        .map(|it| if it.fixed { Vec::new() } else { planner.victims(it.effect.kind()) });
    let pool = pools
        .reduce(|common, own| common.into_iter().filter(|it| own.contains(it)).collect())
        .unwrap_or_default();
    for name in faults.iter_mut().flat_map(Fault::nodes_mut) {
        if let Some(index) = pool.iter().position(|it| it == name) {
            *name = pool[(index + places) % pool.len()].clone();
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use elsewhen_faults::{Jitter, Odds};

    use super::*;

    pub fn timeline() -> Timeline {
        let [kill, power] =
            [Effect::Kill { nodes: Vec::new() }, Effect::Power { nodes: Vec::new() }];
        let fault = |(effect, start): (&Effect, u64)| Fault {
            follows: start == 30,
            ..Fault::new(effect.clone(), SinceReady(start), SinceReady(start + 1))
        };
        let faults = [(&kill, 10), (&power, 20), (&kill, 30)].map(fault).into();
        Timeline {
            turns: vec![Turn { at: Point::at(115), seed: 1 }],
            ..Timeline::new(0, 99, faults)
        }
    }

    #[test]
    fn two_faults_are_joined_only_on_the_same_nodes() {
        let mut larger = timeline();
        larger.faults[2].effect = Effect::Kill { nodes: vec!["other".into()] };
        let joinings =
            Change::joinings(&larger, &Mix::parse_list("kill,power").unwrap(), SinceStart(100));
        let [Change { timeline, .. }] = &joinings[..] else { panic!("{} changes", joinings.len()) };
        let joined = Fault::new(larger.faults[1].effect.clone(), SinceReady(10), SinceReady(21));
        assert_eq!(timeline.faults, [joined, larger.faults[2].clone()]);
    }

    #[test]
    fn the_fault_after_a_dropped_one_closes_up_to_the_one_before() {
        let closings = Change::closings(&timeline(), SinceStart(100));
        let [Change { timeline, next, slack_ns, .. }] = &closings[..] else { panic!("not one") };
        let starts = Vec::from_iter(timeline.faults.iter().map(|it| it.start_ns.0));
        assert_eq!((starts, *next, *slack_ns), (vec![10, 11], Some((1, 111)), 9 + REACTION_NS));
    }

    #[test]
    fn jitter_is_narrowed_to_each_of_its_addresses_and_no_further() {
        let with = |addresses: &[u64]| {
            let addresses = addresses.iter().copied().collect();
            let jitter = Some(Jitter { odds: Odds::CERTAIN, delay_ns_max: 5, addresses });
            let effect = Effect::ThreadPause { nodes: Vec::new(), after_instructions: 0, jitter };
            Timeline::new(0, 99, vec![Fault::new(effect, SinceReady(10), SinceReady(20))])
        };
        let narrowed = |larger| {
            let changes = Change::narrowings(&larger, SinceStart(100));
            Vec::from_iter(changes.into_iter().map(|it| it.timeline.faults))
        };
        assert_eq!(narrowed(with(&[7, 8])), [with(&[7]).faults, with(&[8]).faults]);
        assert!(narrowed(with(&[7])).is_empty());
    }

    #[test]
    fn a_hastened_fault_takes_the_time_of_the_one_that_is_dropped() {
        let mut larger = timeline();
        larger.faults[2] = larger.faults[2].clone().moved_to(SinceReady(10 + GAIN_NS_MIN));
        let hastened = |kept| Change::keeping(&larger, &[kept].into(), SinceStart(100)).hastened();
        let Change { timeline, slack_ns, .. } = hastened(2).unwrap();
        assert_eq!((timeline.faults[0].start_ns, slack_ns), (SinceReady(10), GAIN_NS_MIN));
        assert!(timeline.turns.is_empty() && hastened(1).is_none());
    }

    #[test]
    fn a_timeline_that_loses_its_last_fault_ends_that_much_sooner() {
        let larger = timeline();
        let end_ns = |kept: [usize; 2]| {
            let change = Change::keeping(&larger, &kept.into(), SinceStart(100));
            change.ending_sooner(&larger).timeline.end_ns
        };
        assert_eq!([end_ns([0, 1]), end_ns([0, 2])], [Some(SinceReady(89)), None]);
    }

    #[test]
    fn a_prefix_keeps_its_past_and_ends_soon() {
        let larger = Timeline { duration_ns: 60 * EPISODE_TAIL_NS, ..timeline() };
        let [short, long] = [1, 2].map(|it| Change::prefix(&larger, it, SinceStart(100)).timeline);
        assert_eq!((short.faults.len(), short.turns.len(), long.turns.len()), (1, 1, 1));
        assert_eq!(long.end_ns, Some(SinceReady(30 + EPISODE_TAIL_NS)));
        let (point, ready_ns) = (Point::at(130), Some(SinceStart(100)));
        assert!(long.past(point, ready_ns) == larger.past(point, ready_ns));
    }

    #[test]
    fn a_fault_follows_no_other_than_its_own_leader() {
        let follows = |kept: [usize; 2]| {
            Change::keeping(&timeline(), &kept.into(), SinceStart(100)).timeline.faults[1].follows
        };
        assert_eq!([follows([1, 2]), follows([0, 2])], [true, false]);
    }
}
