//! Listeners, and finding the socket that a segment is for.

use std::collections::{BTreeSet, VecDeque};

use libc::{EADDRINUSE, EINVAL, IPPROTO_TCP};

use super::connection::State;
use super::{Control, Segment};
use crate::address::Address;
use crate::error::{Error, Result, fail};
use crate::host::{Flow, HostId};
use crate::network::Network;
use crate::poll::READABLE;
use crate::ports::Binding;
use crate::socket::{Common, Role, SocketId};
use crate::wire::Payload;

#[derive(Default)]
pub(crate) struct Listener {
    pub ready: VecDeque<SocketId>,
    handshakes: BTreeSet<SocketId>,
    pub backlog: usize,
}

impl Listener {
    /// Linux queues one connection more than the backlog.
    fn is_full(&self) -> bool {
        self.ready.len() > self.backlog
    }
}

impl Network {
    pub(crate) fn tcp_listen(&mut self, id: SocketId, backlog: usize) -> Result<()> {
        match &mut self.sockets[id].role {
            Role::Listener(listener) => listener.backlog = backlog,
            Role::Idle => {
                self.ensure_port(id, EADDRINUSE)?;
                if self.port_conflict(id, self.sockets[id].common.binding.address) {
                    return fail(EADDRINUSE);
                }
                self.tcp_begin(id, Role::Listener(Listener { backlog, ..Listener::default() }));
            }
            _ => return fail(EINVAL),
        }
        Ok(())
    }

    pub(crate) fn tcp_accept(&mut self, id: SocketId) -> Result<(SocketId, Address)> {
        let listener = self.listener(id).ok_or(Error::Errno(EINVAL))?;
        let child = listener.ready.pop_front().ok_or(Error::WouldBlock)?;
        let connection = self.connection(child).expect("a listener queues connections");
        Ok((child, self.sockets[child].common.address_of(connection.flow.remote)))
    }

    /// Resets the connections that nobody accepted.
    pub(super) fn stop_listening(&mut self, id: SocketId) {
        let Some(listener) = self.listener(id).map(std::mem::take) else { return };
        self.sockets[id].role = Role::Idle;
        for child in listener.ready.into_iter().chain(listener.handshakes) {
            self.drive(child, |connection, io| {
                connection.orphan = true;
                connection.abort(io, None);
            });
        }
    }

    pub(crate) fn tcp_arrive(&mut self, host: HostId, flow: Flow, segment: Segment) {
        if let Some(&id) = self.hosts[host.0].connections.get(&flow) {
            if !(segment.opens() && self.in_time_wait(id)) {
                return self.arrive_at_connection(id, flow, &segment);
            }
            self.drive(id, |connection, io| connection.abort(io, None));
        }
        if let Some(id) =
            segment.opens().then(|| self.port_receiver(host, IPPROTO_TCP, flow)).flatten()
        {
            self.arrive_at_listener(id, flow, &segment);
        } else if let Some(reset) = segment.refusal() {
            self.wire.transmit(host, flow, Payload::Tcp(reset));
        }
    }

    pub(crate) fn tcp_unreachable(&mut self, host: HostId, flow: Flow, errno: i32) {
        let Some(&id) = self.hosts[host.0].connections.get(&flow) else { return };
        self.drive(id, |connection, io| {
            if connection.state == State::SynSent {
                connection.end(io, State::Closed, Some(errno));
            }
        });
    }

    /// A full listener ignores the SYN, and the client tries again.
    fn arrive_at_listener(&mut self, id: SocketId, flow: Flow, syn: &Segment) {
        let host = self.sockets[id].common.host;
        if !self.has_enough_hops(id, flow, syn) {
            return;
        }
        if self.listener(id).is_none_or(|listener| listener.is_full()) {
            self.wire.counters[host.0].listen_overflows += 1;
            return;
        }
        let inherited = self.sockets[id].common.clone();
        let common = Common { binding: Binding::none(inherited.is_ipv6), held: false, ..inherited };
        let child = self.sockets.add(common, Role::Idle);
        if let Some(listener) = self.listener(id) {
            listener.handshakes.insert(child);
        }
        self.open_connection(child, flow, Some(id));
        self.drive(child, |connection, io| connection.answer_syn(io, syn));
    }

    /// `IP_MINTTL`.
    fn has_enough_hops(&self, id: SocketId, flow: Flow, segment: &Segment) -> bool {
        let options = &self.sockets[id].common.options;
        let least = options.for_ip(flow.remote.is_ipv4(), libc::IP_MINTTL, libc::IPV6_MINHOPCOUNT);
        i32::from(segment.hops) >= least
    }

    fn arrive_at_connection(&mut self, id: SocketId, flow: Flow, segment: &Segment) {
        if !self.has_enough_hops(id, flow, segment) {
            return;
        }
        let parent = self.connection(id).and_then(|connection| connection.listener);
        let listener = parent.and_then(|parent| self.listener(parent));
        if listener.is_some_and(|listener| listener.is_full()) && segment.control != Control::Reset
        {
            return;
        }
        self.drive(id, |connection, io| connection.arrive(io, segment));
    }

    /// Takes a connection whose handshake is over off its listener's hands, or into its queue.
    pub(super) fn finish_handshake(&mut self, parent: SocketId, child: SocketId, open: bool) {
        let Some(listener) = self.listener(parent) else { return };
        listener.handshakes.remove(&child);
        if open {
            listener.ready.push_back(child);
            self.wire.counters[self.sockets[parent].common.host.0].passive_opens += 1;
            self.wire.wake(parent, READABLE);
        }
    }

    fn listener(&mut self, id: SocketId) -> Option<&mut Listener> {
        match &mut self.sockets[id].role {
            Role::Listener(listener) => Some(listener),
            _ => None,
        }
    }
}
