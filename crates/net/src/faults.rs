//! Breaking links and hosts.

use crate::host::{HostId, Interface};
use crate::network::Network;
use crate::wire::{Impairment, LinkFault};

impl Network {
    /// Replaces the faults of one direction. They stack, and each keeps its state for as long as
    /// its id stays in the list. A host's traffic to itself has none.
    pub fn set_link_faults(
        &mut self,
        now_ns: u64,
        from: HostId,
        to: HostId,
        faults: Vec<LinkFault>,
    ) {
        if from == to {
            return;
        }
        self.at(now_ns, |network| {
            let seed = network.wire.seed.clone();
            let begun = network.wire.set_faults(from, to, faults);
            for reset in begun.iter().filter(|fault| fault.impairment == Impairment::Reset) {
                for (host, peer) in [(from, to), (to, from)] {
                    let peer = network.interfaces(peer)[1..].iter().flat_map(Interface::addresses);
                    let peer: Vec<_> = peer.map(|address| address.addr()).collect();
                    network.tcp_reset(host, |flow| {
                        peer.contains(&flow.remote.ip()) && reset.touches(&seed, flow)
                    });
                }
            }
        });
    }

    /// From now on the host sends and hears nothing, and its connections are gone without a word.
    /// What it has already sent still arrives. Close its sockets next.
    pub fn power_off(&mut self, now_ns: u64, host: HostId) {
        self.at(now_ns, |network| {
            network.wire.unpowered.insert(host);
            // The errors that the host was about to report to itself.
            network.wire.agenda.take_arrivals(host, host, |_| true);
            network.tcp_forget(host);
            network.wire.counters[host.0] = Default::default();
        });
    }

    /// The host answers again, with a reset to the peers of its old connections.
    pub fn power_on(&mut self, now_ns: u64, host: HostId) {
        self.at(now_ns, |network| network.wire.unpowered.remove(&host));
    }
}
