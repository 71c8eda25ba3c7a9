//! Network faults, as each direction of each link feels them.

use elsewhen_faults::{Connections, Effect};
use elsewhen_linux::{Impairment, LinkFault, NodeId};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::timeline::Simulation;

fn impairment_of(effect: &Effect) -> Option<Impairment> {
    Some(match *effect {
        Effect::Partition { .. } => Impairment::Cut,
        Effect::Delay { distribution, delay_ns_min, delay_ns_max, .. } => {
            Impairment::Delay { distribution, delay_ns_min, delay_ns_max }
        }
        Effect::Loss { odds, burst_packets, .. } => Impairment::Loss { odds, burst_packets },
        Effect::Duplicate { odds, .. } => Impairment::Duplicate { odds },
        Effect::Reorder { odds, delay_ns_max, .. } => Impairment::Reorder { odds, delay_ns_max },
        Effect::Clog { .. } => Impairment::Clog,
        Effect::Bandwidth { bytes_per_second, .. } => Impairment::Bandwidth { bytes_per_second },
        Effect::Reset { .. } => Impairment::Reset,
        Effect::Corrupt { odds, .. } => Impairment::Corrupt { odds },
        _ => return None,
    })
}

impl Simulation<'_> {
    pub(super) fn links_of(&self, effect: &Effect) -> Vec<(NodeId, NodeId)> {
        let links = self.nodes().flat_map(|from| self.nodes().map(move |to| (from, to)));
        let touches = |from, to| effect.touches_link(self.name_of(from), self.name_of(to));
        links.filter(|&(from, to)| from != to && touches(from, to)).collect()
    }

    /// A link to a service that has ended for good has nothing to hit.
    pub(super) fn ends_of_links(&self, effect: &Effect) -> Vec<NodeId> {
        let links = self.links_of(effect).into_iter().map(<[_; 2]>::from);
        let links = links.filter(|ends| ends.iter().all(|it| !self.containers[it.0].is_over()));
        let mut ends: Vec<_> = links.flatten().collect();
        ends.sort();
        ends.dedup();
        ends
    }

    /// It seeds the fault's draws, so it must stay the same when `shrink` drops an earlier fault.
    fn link_fault_id(&self, number: usize) -> u64 {
        let start_ns = self.faults.applied[number].start_ns;
        let earlier = self.faults.applied[..number].iter().rev();
        let rank = earlier.take_while(|fault| fault.start_ns == start_ns).count();
        xxh3_64_with_seed(&start_ns.to_le_bytes(), rank as u64)
    }

    /// Tells the network what now holds on the links of a fault that has just started or ended.
    pub(super) fn update_links(&mut self, changed: usize) {
        for (from, to) in self.links_of(&self.faults.applied[changed].effect) {
            let faults = self.faults.active.keys().filter_map(|&number| {
                let effect = &self.faults.applied[number].effect;
                let connections = effect.traffic().map_or(Connections::ALL, |it| it.connections);
                let impairment = impairment_of(effect)
                    .filter(|_| effect.touches_link(self.name_of(from), self.name_of(to)))?;
                Some(LinkFault { id: self.link_fault_id(number), connections, impairment })
            });
            self.kernel.set_link_faults(from, to, faults.collect());
        }
    }
}
