//! One direction between two hosts. It alone decides the fate of a packet.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use elsewhen_random::{Purpose, Seed, Stream};
use rand::Rng;

use super::agenda::{Agenda, Arrival, Event};
use super::fault::ActiveFault;
use super::{Impairment, LinkFault, Packet, Payload};
use crate::host::{Flow, HostId};

const LATENCY_NS: RangeInclusive<u64> = 100_000..=500_000;
/// Beyond either of these, a clog drops what comes.
const CLOG_PACKETS_MAX: usize = 4096;
const CLOG_BYTES_MAX: usize = 8 << 20;

/// A bandwidth limit, as one TCP connection feels it.
#[derive(Clone, Copy)]
pub(crate) struct Bottleneck {
    pub bytes_per_second: u64,
    /// When the last of the connection's data leaves the queue.
    pub drained_ns: u64,
}

/// How far a fault has put one connection behind.
#[derive(Default)]
struct Lag {
    arrival_ns: u64,
    drained_ns: u64,
}

pub(super) struct Link {
    seed: Seed,
    from: HostId,
    to: HostId,
    faults: Vec<ActiveFault>,
    random: Stream,
    /// No packet overtakes another by its base latency.
    last_arrival_ns: u64,
    /// A late packet holds up only its own connection.
    lags: BTreeMap<Flow, Lag>,
    /// When every lag that was kept at the last sweep is over.
    lag_sweep_ns: u64,
    clogged: Vec<Packet>,
    clogged_bytes: usize,
}

impl Link {
    pub fn new(seed: &Seed, from: HostId, to: HostId) -> Self {
        Self {
            seed: seed.clone(),
            from,
            to,
            faults: Vec::new(),
            random: seed.stream(Purpose::Link { from: from.0, to: to.0 }),
            last_arrival_ns: 0,
            lags: BTreeMap::new(),
            lag_sweep_ns: 0,
            clogged: Vec::new(),
            clogged_bytes: 0,
        }
    }

    /// Gives the faults that are new, and the clogged packets, which must be carried again.
    pub fn set_faults(
        &mut self,
        now_ns: u64,
        faults: Vec<LinkFault>,
        agenda: &mut Agenda,
    ) -> (Vec<LinkFault>, Vec<Packet>) {
        let mut old = std::mem::take(&mut self.faults);
        let lifted = |old: &ActiveFault| !faults.contains(&old.fault);
        let limit_lifted = old.iter().any(|old| old.bytes_per_second().is_some() && lifted(old));
        let mut begun = faults.clone();
        begun.retain(|&fault| old.iter().all(|old| old.fault != fault));
        for fault in faults {
            let mut active = match old.iter().position(|old| old.fault.id == fault.id) {
                Some(at) => old.remove(at),
                None => ActiveFault::new(fault, &self.seed, self.from.0, self.to.0),
            };
            active.fault = fault;
            self.faults.push(active);
        }
        for cut in begun.iter().filter(|fault| fault.impairment == Impairment::Cut) {
            agenda.take_arrivals(self.from, self.to, |it| cut.touches(&self.seed, it.packet.flow));
            self.lags.retain(|&flow, _| !cut.touches(&self.seed, flow));
        }
        if limit_lifted {
            self.requeue(now_ns, agenda);
        }
        self.clogged_bytes = 0;
        (begun, std::mem::take(&mut self.clogged))
    }

    /// Sends what waits for bandwidth anew, or a lifted limit would linger as long as its queue.
    fn requeue(&mut self, now_ns: u64, agenda: &mut Agenda) {
        let waiting = agenda.take_arrivals(self.from, self.to, |it| it.departure_ns > now_ns);
        self.faults.iter_mut().for_each(|active| active.idle_ns = 0);
        self.lags.clear();
        self.lag_sweep_ns = 0;
        for (due_ns, arrival) in agenda.arrivals(self.from, self.to) {
            self.lags.entry(arrival.packet.flow).or_default().arrival_ns = due_ns;
        }
        for packet in waiting {
            self.select(packet.flow);
            self.dispatch(now_ns, packet, agenda);
        }
    }

    pub fn is_limited(&self) -> bool {
        self.faults.iter().any(|active| active.bytes_per_second().is_some())
    }

    pub fn bottleneck(&self, flow: Flow) -> Option<Bottleneck> {
        let limits = self.faults.iter().filter_map(|active| {
            active.bytes_per_second().filter(|_| active.fault.touches(&self.seed, flow))
        });
        let bytes_per_second = limits.min()?;
        let drained_ns = self.lags.get(&flow).map_or(0, |lag| lag.drained_ns);
        Some(Bottleneck { bytes_per_second, drained_ns })
    }

    /// Puts in the agenda whatever arrives of a packet that is sent now. Gives the reset that goes
    /// back to the sender, if there is one.
    pub fn carry(
        &mut self,
        now_ns: u64,
        mut packet: Packet,
        agenda: &mut Agenda,
    ) -> Option<Packet> {
        if self.faults.is_empty() && self.lags.is_empty() {
            let due_ns = self.base_arrival_ns(now_ns);
            agenda.add(due_ns, self.arrival(now_ns, packet));
            return None;
        }
        self.select(packet.flow);
        if self.suffers(Impairment::Cut) {
            return None;
        }
        if self.suffers(Impairment::Clog) {
            self.clog(packet);
            return None;
        }
        let mut answer = None;
        if let Payload::Tcp(segment) = &mut packet.payload
            && self.suffers(Impairment::Reset)
        {
            let flow = packet.flow.reversed();
            answer = segment.refusal().map(|reset| Packet { flow, payload: Payload::Tcp(reset) });
            segment.turn_into_reset();
        }
        self.damage(now_ns, packet, agenda);
        answer
    }

    fn select(&mut self, flow: Flow) {
        for active in &mut self.faults {
            active.selected = active.fault.touches(&self.seed, flow);
        }
    }

    fn selected(&mut self) -> impl Iterator<Item = &mut ActiveFault> {
        self.faults.iter_mut().filter(|active| active.selected)
    }

    fn suffers(&mut self, impairment: Impairment) -> bool {
        self.selected().any(|active| active.fault.impairment == impairment)
    }

    fn clog(&mut self, packet: Packet) {
        let bytes = self.clogged_bytes + packet.data().len();
        if self.clogged.len() < CLOG_PACKETS_MAX && bytes <= CLOG_BYTES_MAX {
            self.clogged_bytes = bytes;
            self.clogged.push(packet);
        }
    }

    fn damage(&mut self, now_ns: u64, mut packet: Packet, agenda: &mut Agenda) {
        self.selected().for_each(|active| active.corrupt(&mut packet));
        match self.selected().fold(0, |lost, active| lost | active.lose(&packet)) {
            0 => self.repeat(now_ns, packet, agenda),
            lost_frames => {
                for part in packet.survivors(lost_frames) {
                    self.repeat(now_ns, part, agenda);
                }
            }
        }
    }

    /// However many faults ask for a copy, there is only one.
    fn repeat(&mut self, now_ns: u64, packet: Packet, agenda: &mut Agenda) {
        if self.selected().map(ActiveFault::duplicates).filter(|&asks| asks).count() > 0 {
            self.dispatch(now_ns, packet.clone(), agenda);
        }
        self.dispatch(now_ns, packet, agenda);
    }

    fn dispatch(&mut self, now_ns: u64, packet: Packet, agenda: &mut Agenda) {
        if self.selected().any(|active| active.queue_is_full(now_ns)) {
            return;
        }
        let (mut departure_ns, mut delay_ns, mut aside_ns) = (now_ns, 0_u64, 0_u64);
        for active in self.selected() {
            departure_ns = departure_ns.max(active.enqueue(now_ns, &packet));
            delay_ns = delay_ns.saturating_add(active.delay_ns());
            aside_ns = aside_ns.saturating_add(active.reorder_ns());
        }
        let late_ns = delay_ns.saturating_add(departure_ns - now_ns);
        let mut due_ns = self.base_arrival_ns(now_ns).saturating_add(late_ns);
        if late_ns > 0 || self.lags.contains_key(&packet.flow) {
            let lag = self.lags.entry(packet.flow).or_default();
            due_ns = due_ns.max(lag.arrival_ns);
            lag.arrival_ns = if late_ns > 0 { due_ns } else { lag.arrival_ns };
            if departure_ns > now_ns && packet.is_tcp() && !packet.data().is_empty() {
                lag.drained_ns = departure_ns;
            }
        }
        self.sweep_lags(now_ns);
        agenda.add(due_ns.saturating_add(aside_ns), self.arrival(departure_ns, packet));
    }

    fn sweep_lags(&mut self, now_ns: u64) {
        if now_ns >= self.lag_sweep_ns {
            self.lags.retain(|_, lag| lag.arrival_ns > now_ns);
            self.lag_sweep_ns = self.lags.values().map(|lag| lag.arrival_ns).max().unwrap_or(0);
        }
    }

    fn base_arrival_ns(&mut self, now_ns: u64) -> u64 {
        let arrival_ns = now_ns + self.random.random_range(LATENCY_NS);
        self.last_arrival_ns = self.last_arrival_ns.max(arrival_ns);
        self.last_arrival_ns
    }

    fn arrival(&self, departure_ns: u64, packet: Packet) -> Event {
        Event::Arrival(Box::new(Arrival { from: self.from, to: self.to, departure_ns, packet }))
    }
}
