//! The sites that a search has seen, where each can be reached, and what has been tried there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use elsewhen_faults::{Action, CallKind, FaultKind, SinceStart};
use elsewhen_world::{InTest, Occurrence, SiteKind, Situation, Timeline};
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};
use rand_pcg::Pcg64Mcg;
use serde::{Deserialize, Serialize};

use super::arm::{Aim, SiteClass, is_redundant};

/// For each class, in steady running and after faults.
const SITES_MAX: usize = 4_096;
const SITES_COUNTED_MAX: usize = 512;
const WAYS_PER_SITE_MAX: usize = 8;
/// An episode has at most this many faults that were each aimed at the aftermath of the last.
const DEPTH_MAX: u32 = 3;
/// A fault on the node that the others depend on changes more, so its sites are tried this much more often.
pub const HUB_FACTOR: f64 = 3.0;
const REDUNDANCY_FACTOR: f64 = 4.0;
const AWAITED_FACTOR: f64 = 4.0;
const SWITCH_FACTOR: f64 = 12.0;
const ADDRESSES_MAX: usize = 64;
/// It spreads the number of a test over the bits of a name.
const TEST_FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;
const SYNC: SiteKind = SiteKind::Call(CallKind::Fsync);

/// The sites of one class, in steady running or after faults.
pub type Group = (SiteClass, bool);
/// The same code counts as another site in another situation, and for the network in another role.
pub type Name = (u64, Situation, bool);

#[derive(Clone, Default)]
pub struct Sites(pub BTreeMap<Group, BTreeMap<Name, Site>>);

#[derive(Clone, Serialize, Deserialize)]
pub struct Site<T = Arc<Timeline>> {
    pub ways: Vec<Way<T>>,
    /// How many stretches of timelines have shown it.
    pub sightings: u32,
    /// Each try's action. Other work that starts there has none.
    pub tries: Vec<(Option<Action>, u32)>,
}

/// One way to get to a site.
#[derive(Clone, Serialize, Deserialize)]
pub struct Way<T = Arc<Timeline>> {
    pub timeline: T,
    pub ready_ns: SinceStart,
    /// How many faults of an episode lie before it.
    pub depth: u32,
    pub occurrence: Occurrence,
}

impl Site {
    fn tries_of(&self, action: Option<Action>) -> u32 {
        self.tries.iter().find(|it| it.0 == action).map_or(0, |it| it.1)
    }

    fn raise_tries(&mut self, action: Option<Action>, count: u32) {
        let count = count.max(self.tries_of(action));
        self.tries.retain(|it| it.0 != action);
        self.tries.push((action, count));
    }

    /// It keeps a random sample of its ways. Each boot and each variant has a fair part in that, since
    /// most episodes would otherwise come to share one boot and its settings.
    fn meet_again(&mut self, way: Way, random: &mut Pcg64Mcg) {
        self.sightings += 1;
        let company = |way: &Way, ways: &[Way]| {
            let of_boot = || ways.iter().filter(|it| it.timeline.seed == way.timeline.seed);
            let variant = way.occurrence.variant;
            (of_boot().count(), of_boot().filter(|it| it.occurrence.variant == variant).count())
        };
        let is_wanted = company(&way, &self.ways).1 == 0;
        if is_wanted
            || self.ways.len() < WAYS_PER_SITE_MAX
            || random.random_ratio(1, self.sightings.isqrt())
        {
            self.ways.push(way);
        }
        if self.ways.len() > WAYS_PER_SITE_MAX {
            self.ways.shuffle(random);
            let commonest =
                (0..self.ways.len()).max_by_key(|&it| company(&self.ways[it], &self.ways));
            self.ways.swap_remove(commonest.expect("there are some"));
        }
    }
}

fn typical_share((class, is_nested): Group, action: Option<Action>) -> f64 {
    match class {
        _ if is_nested || !class.is_of_calls() => 0.0,
        _ if action.is_some_and(|action| Aim { action, class, is_nested }.depends_on_site()) => 0.1,
        SiteClass::Network => 0.8,
        _ => 0.4,
    }
}

impl Sites {
    /// Says whether the site is new.
    pub fn add(&mut self, way: Way, situation: Situation, random: &mut Pcg64Mcg) -> bool {
        let Some(class) = SiteClass::of(way.occurrence.kind, situation) else { return false };
        let is_nested = !matches!(situation, Situation::Steady | Situation::Booting);
        if is_nested && way.depth >= DEPTH_MAX {
            return false;
        }
        let Occurrence { site, kind, variant, is_hub, in_test, .. } = way.occurrence;
        // What a power cut can do at a sync depends on the changes before it.
        let code = if kind == SYNC { site ^ variant } else { site };
        let test = in_test.map_or(0, |it| u64::from(2 * it.number + u32::from(it.is_switch)));
        let code = code ^ test.wrapping_mul(TEST_FACTOR);
        let name = (code, situation, is_hub && class == SiteClass::Network);
        let way = Way { depth: if is_nested { way.depth.max(1) } else { 0 }, ..way };
        let sites = self.0.entry((class, is_nested)).or_default();
        // Names are hashes, so the least of them are a fair sample of a long suite's sites.
        if test > 0 && sites.len() >= SITES_MAX && !sites.contains_key(&name) {
            sites.last_entry().filter(|last| *last.key() > name).map(|last| last.remove());
        }
        let has_room = sites.len() < SITES_MAX;
        match sites.get_mut(&name) {
            Some(site) => site.meet_again(way, random),
            None if has_room => {
                return sites
                    .insert(name, Site { ways: vec![way], sightings: 1, tries: Vec::new() })
                    .is_none();
            }
            None => {}
        }
        false
    }

    fn of(&self, group: Group) -> impl Iterator<Item = (&Name, &Site)> {
        self.0.get(&group).into_iter().flatten()
    }

    /// Counts the aim's sites that are untried. `None` if it has no sites at all.
    pub fn untried(&self, Aim { action, class, is_nested }: Aim) -> Option<usize> {
        let is_untried = |&(&(code, ..), site): &(&Name, &Site)| {
            site.tries_of(Some(action)) == 0
                && !is_redundant(action, site.ways[0].occurrence.kind)
                && !self.is_usual((class, is_nested), code)
        };
        let sites = self.0.get(&(class, is_nested))?;
        // Memory has thousands, which would take long to count.
        Some(if sites.len() < SITES_COUNTED_MAX {
            sites.iter().filter(is_untried).count()
        } else {
            sites.len()
        })
    }

    /// Whether code that was seen after a fault runs without one too.
    fn is_usual(&self, (class, is_nested): Group, code: u64) -> bool {
        let steady = self.0.get(&(class, false)).filter(|_| is_nested);
        let names = [false, true].map(|is_hub| (code, Situation::Steady, is_hub));
        steady.is_some_and(|sites| names.iter().any(|name| sites.contains_key(name)))
    }

    /// Gives the ways to a site, and counts a try there.
    pub fn pick(
        &mut self,
        group: Group,
        action: Option<Action>,
        random: &mut Pcg64Mcg,
    ) -> Option<Vec<Way>> {
        let name = match random.random_bool(typical_share(group, action)) {
            _ if self.of(group).any(|it| it.1.ways[0].occurrence.in_test.is_some()) => {
                self.in_tests(group, action, random)
            }
            true => self.typical(group, action, random),
            false => self.least_tried(group, action, random),
        }?;
        let site = self.0.get_mut(&group)?.get_mut(&name)?;
        site.raise_tries(action, site.tries_of(action) + 1);
        Some(site.ways.clone())
    }

    /// The ways to any call, as a place to start from. It is mostly one of steady running.
    pub fn pick_call(&mut self, random: &mut Pcg64Mcg) -> Option<Vec<Way>> {
        let groups = Vec::from_iter(self.0.keys().copied().filter(|it| it.0.is_of_calls()));
        let group = groups.choose_weighted(random, |&(_, is_nested)| if is_nested { 1 } else { 4 });
        self.pick(*group.ok()?, None, random)
    }

    /// The addresses of some sites in memory, but never of most: other threads must get past.
    pub fn some_addresses(&self, group: Group, random: &mut Pcg64Mcg) -> BTreeSet<u64> {
        let count = (self.of(group).count() / 2).min(ADDRESSES_MAX) >> random.random_range(0..2);
        self.of(group)
            .map(|(name, _)| name.0)
            .choose_multiple(random, count.max(1))
            .into_iter()
            .collect()
    }

    /// A suite has few episodes for its many sites, so the likeliest get most of them.
    fn in_tests(
        &self,
        group: Group,
        action: Option<Action>,
        random: &mut Pcg64Mcg,
    ) -> Option<Name> {
        let weight = |(_, site): &(&Name, &Site)| {
            let Some(InTest { is_awaited, is_switch, .. }) = site.ways[0].occurrence.in_test else {
                return 1.0;
            };
            let tries: u32 =
                site.tries.iter().map(|it| it.1).sum::<u32>() + 2 * site.tries_of(action);
            let factors = [(is_awaited, AWAITED_FACTOR), (is_switch, SWITCH_FACTOR)];
            factors.iter().filter(|it| it.0).map(|it| it.1).product::<f64>()
                / f64::from(1 + tries).powi(2)
        };
        Vec::from_iter(self.of(group)).choose_weighted(random, weight).ok().map(|it| *it.0)
    }

    /// A common site is there in every boot, and so under each of the varied settings.
    fn typical(&self, group: Group, action: Option<Action>, random: &mut Pcg64Mcg) -> Option<Name> {
        // Old beliefs do most harm in the node that decides for the others.
        let is_paused = action.is_some_and(|it| it.kinds().contains(&FaultKind::Pause));
        let hub_factor = if is_paused { HUB_FACTOR.powi(2) } else { HUB_FACTOR };
        let weight = |&(&(.., is_hub), site): &(&Name, &Site)| {
            let is_redundant =
                action.is_some_and(|it| is_redundant(it, site.ways[0].occurrence.kind));
            let factor = if is_hub { hub_factor } else { 1.0 }
                / if is_redundant { REDUNDANCY_FACTOR } else { 1.0 };
            factor * f64::from(site.sightings).powi(2)
        };
        Vec::from_iter(self.of(group)).choose_weighted(random, weight).ok().map(|it| *it.0)
    }

    /// The site with the fewest tries of this action. Among those, code that runs only after
    /// faults comes first. Files and ports take turns, so that one cannot flood the queue, and rare
    /// sites go before the common ones that chance would hit.
    fn least_tried(
        &self,
        group: Group,
        action: Option<Action>,
        random: &mut Pcg64Mcg,
    ) -> Option<Name> {
        let mut object_tries = BTreeMap::<u64, u32>::new();
        for (_, site) in self.of(group) {
            *object_tries.entry(site.ways[0].occurrence.object).or_default() +=
                site.tries_of(action);
        }
        let rank = |(&(code, _, is_hub), site): (&Name, &Site)| {
            let Occurrence { kind, object, variant, .. } = site.ways[0].occurrence;
            // Each of the changes at risk may be lost or kept, and one cut tries only one such choice.
            let is_cut = kind == SYNC && action == Some(Action::Single(FaultKind::Power));
            let importance = match is_cut {
                true => f64::from(variant.count_ones().max(1).pow(2)),
                false if is_hub => HUB_FACTOR,
                false => 1.0,
            };
            let commonness = f64::from(site.sightings).powf(0.25);
            let mut round = f64::from(site.tries_of(action)) * commonness / importance;
            round += if self.is_usual(group, code) { 0.5 } else { 0.0 };
            if action.is_some_and(|action| is_redundant(action, kind)) {
                round = REDUNDANCY_FACTOR * (round + 1.0);
            }
            let all_tries: u32 = site.tries.iter().map(|it| it.1).sum();
            let crowding = f64::from((object_tries[&object] + 2) * (all_tries + 2)).sqrt();
            (round, crowding * commonness * random.random_range(0.5..1.0) / importance)
        };
        let ranked = self.of(group).zip(self.of(group).map(rank));
        ranked
            .min_by(|(_, a), (_, b)| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))
            .map(|it| *it.0.0)
    }

    /// Takes in another shard's sites and tries.
    pub fn adopt(&mut self, other: Self) {
        for (group, sites) in other.0 {
            let own = self.0.entry(group).or_default();
            for (name, site) in sites {
                if own.len() < SITES_MAX || own.contains_key(&name) {
                    let known = own.entry(name).or_insert_with(|| site.clone());
                    site.tries
                        .into_iter()
                        .for_each(|(action, count)| known.raise_tries(action, count));
                }
            }
        }
    }

    /// How many sites of system calls there are, and how many have had a fault.
    pub fn counts(&self) -> (u64, u64) {
        let sites = self
            .0
            .iter()
            .filter(|((class, _), _)| class.is_of_calls() || *class == SiteClass::Boot)
            .flat_map(|it| it.1.values());
        sites.fold((0, 0), |(known, tried), site| {
            (known + 1, tried + u64::from(site.tries.iter().any(|it| it.0.is_some())))
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    const KILL: Option<Action> = Some(Action::Single(FaultKind::Kill));

    fn way(site: u64, depth: u32) -> Way {
        let kind = SiteKind::Call(CallKind::Write);
        let occurrence = Occurrence {
            kind,
            site,
            object: 0,
            variant: 0,
            node: 0,
            time_ns: 0,
            is_hub: false,
            in_test: None,
        };
        Way {
            timeline: Timeline::new(0, 1, Vec::new()).into(),
            ready_ns: SinceStart(0),
            depth,
            occurrence,
        }
    }

    #[test]
    fn every_site_has_a_try_before_any_has_two_and_a_rare_one_goes_first() {
        let (mut sites, random) = (Sites::default(), &mut Pcg64Mcg::seed_from_u64(0));
        for site in (0..100).flat_map(|_| 1..10).chain([0]) {
            sites.add(way(site, 0), Situation::Steady, random);
        }
        let mut picked = Vec::from_iter((0..10).map(|_| {
            let name = sites.least_tried((SiteClass::Disk, false), KILL, random).unwrap();
            sites
                .0
                .get_mut(&(SiteClass::Disk, false))
                .unwrap()
                .get_mut(&name)
                .unwrap()
                .raise_tries(KILL, 1);
            name.0
        }));
        assert_eq!((picked[0], sites.counts()), (0, (10, 10)));
        picked.sort();
        assert_eq!(picked, Vec::from_iter(0..10));
    }

    #[test]
    fn a_boot_that_is_seen_once_keeps_its_way_to_a_site() {
        let (mut sites, random) = (Sites::default(), &mut Pcg64Mcg::seed_from_u64(0));
        for seed in [0; 500].into_iter().chain([1]).chain([0; 500]) {
            let timeline = Timeline::new(seed, 1, Vec::new()).into();
            sites.add(Way { timeline, ..way(1, 0) }, Situation::Steady, random);
        }
        let ways = sites.pick((SiteClass::Disk, false), KILL, random).unwrap();
        assert_eq!(ways.iter().filter(|it| it.timeline.seed == 1).count(), 1);
    }

    #[test]
    fn code_that_runs_only_in_recovery_goes_first_up_to_three_faults_deep() {
        let (mut sites, random) = (Sites::default(), &mut Pcg64Mcg::seed_from_u64(0));
        sites.add(way(1, 0), Situation::Steady, random);
        let added = [(1, 1), (2, 2), (3, 3)]
            .map(|(site, depth)| sites.add(way(site, depth), Situation::Recovering, random));
        assert_eq!(added, [true, true, false]);
        assert_eq!(
            sites.pick((SiteClass::Disk, true), KILL, random).unwrap()[0].occurrence.site,
            2
        );
    }
}
