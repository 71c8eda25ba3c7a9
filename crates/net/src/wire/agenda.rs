//! Everything that is due later, in a stable order.

use std::collections::BTreeMap;

use super::Packet;
use crate::host::HostId;
use crate::socket::SocketId;

pub(crate) enum Event {
    /// Boxed, since the agenda moves its events about.
    Arrival(Box<Arrival>),
    Timer(SocketId),
}

impl Event {
    fn arrival_over(&self, from: HostId, to: HostId) -> Option<&Arrival> {
        match self {
            Self::Arrival(arrival) if (arrival.from, arrival.to) == (from, to) => Some(arrival),
            _ => None,
        }
    }
}

pub(crate) struct Arrival {
    pub from: HostId,
    pub to: HostId,
    /// Until then it waits for bandwidth.
    pub departure_ns: u64,
    pub packet: Packet,
}

/// A place in the agenda. Events due at the same time keep the order they were added in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    pub due_ns: u64,
    serial: u64,
}

#[derive(Default)]
pub(crate) struct Agenda {
    events: BTreeMap<Ticket, Event>,
    serial: u64,
    next_due_ns: Option<u64>,
}

impl Agenda {
    pub fn next_due_ns(&self) -> Option<u64> {
        self.next_due_ns
    }

    pub fn add(&mut self, due_ns: u64, event: Event) -> Ticket {
        self.serial += 1;
        let ticket = Ticket { due_ns, serial: self.serial };
        self.events.insert(ticket, event);
        self.refresh();
        ticket
    }

    pub fn cancel(&mut self, ticket: Ticket) {
        self.events.remove(&ticket);
        self.refresh();
    }

    /// What is on its way over a link, each with its time, soonest first.
    pub fn arrivals(&self, from: HostId, to: HostId) -> impl Iterator<Item = (u64, &Arrival)> {
        self.events
            .iter()
            .filter_map(move |(ticket, event)| Some((ticket.due_ns, event.arrival_over(from, to)?)))
    }

    /// Takes packets off a link, soonest first.
    pub fn take_arrivals(
        &mut self,
        from: HostId,
        to: HostId,
        chosen: impl Fn(&Arrival) -> bool,
    ) -> Vec<Packet> {
        let mut packets = Vec::new();
        self.events.retain(|_, event| {
            let taken = event.arrival_over(from, to).filter(|arrival| chosen(arrival));
            packets.extend(taken.map(|arrival| arrival.packet.clone()));
            taken.is_none()
        });
        self.refresh();
        packets
    }

    pub fn pop_due(&mut self, now_ns: u64) -> Option<(u64, Event)> {
        self.next_due_ns.filter(|&due_ns| due_ns <= now_ns)?;
        let (ticket, event) = self.events.pop_first()?;
        self.refresh();
        Some((ticket.due_ns, event))
    }

    fn refresh(&mut self) {
        self.next_due_ns = self.events.first_key_value().map(|(ticket, _)| ticket.due_ns);
    }
}
