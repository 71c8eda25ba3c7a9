//! UDP.

mod header;

use std::net::SocketAddr;

use libc::{
    EACCES, EAGAIN, ECONNREFUSED, EDESTADDRREQ, EINVAL, EMSGSIZE, ENOTCONN, EPIPE, IPPROTO_UDP,
};

pub(crate) use self::header::Header;
use crate::address::Address;
use crate::ancillary::{Ancillary, Control};
use crate::error::{Error, Result, fail};
use crate::host::{Flow, Host, HostId};
use crate::inbox::{Inbox, Received};
use crate::network::Network;
use crate::options::Options;
use crate::poll::{ERR, READABLE};
use crate::resolver::{self, NAME_SERVER};
use crate::socket::{Common, Role, Socket, SocketId, Sockets};
use crate::wire::Payload;

const DATAGRAM_BYTES_MAX: usize = 65507;

#[derive(Default)]
pub(crate) struct Udp {
    pub peer: Option<SocketAddr>,
    pub inbox: Inbox,
}

/// The most that one datagram may hold, if the socket forbids fragments.
fn unfragmented_bytes_max(host: &Host, options: &Options, remote: SocketAddr) -> usize {
    let (discovery, header_bytes) = match remote {
        SocketAddr::V4(_) => (options.hint(libc::SOL_IP, libc::IP_MTU_DISCOVER), 28),
        SocketAddr::V6(_) => (options.hint(libc::SOL_IPV6, libc::IPV6_MTU_DISCOVER), 48),
    };
    let forbids = matches!(
        discovery,
        Some(libc::IP_PMTUDISC_DO | libc::IP_PMTUDISC_PROBE | libc::IP_PMTUDISC_INTERFACE)
    );
    // What a host sends to itself goes over the loopback interface.
    let interface = host.interface_to(remote.ip());
    let interface = interface.filter(|it| forbids && (it.is_loopback() || !host.owns(remote.ip())));
    interface.map_or(usize::MAX, |interface| interface.mtu as usize - header_bytes)
}

impl Sockets {
    fn udp(&mut self, id: SocketId) -> (&mut Common, &mut Udp) {
        match &mut self[id] {
            Socket { common, role: Role::Udp(udp) } => (common, udp),
            _ => unreachable!("not a UDP socket"),
        }
    }
}

impl Network {
    pub(crate) fn udp_connect(&mut self, id: SocketId, address: &Address) -> Result<()> {
        if *address == Address::Unspecified {
            self.sockets.udp(id).1.peer = None;
            self.revert_binding(id);
            return Ok(());
        }
        let flow = self.udp_route(id, self.sockets[id].common.inet_of(address)?)?;
        let (common, udp) = self.sockets.udp(id);
        common.binding.address = flow.local;
        udp.peer = Some(flow.remote);
        Ok(())
    }

    pub(crate) fn udp_send(
        &mut self,
        id: SocketId,
        bytes: &[u8],
        destination: Option<&Address>,
        controls: &[Control],
    ) -> Result<usize> {
        let remote = match destination.map(|it| self.sockets[id].common.inet_of(it)).transpose()? {
            Some(remote) if remote.port() == 0 => return fail(EINVAL),
            Some(remote) => remote,
            None => self.sockets.udp(id).1.peer.ok_or(Error::Errno(EDESTADDRREQ))?,
        };
        let mut flow = self.udp_route(id, remote)?;
        if bytes.len() > DATAGRAM_BYTES_MAX {
            return fail(EMSGSIZE);
        }
        let common = &mut self.sockets[id].common;
        common.take_error()?;
        if common.write_shut {
            return fail(EPIPE);
        }
        let host = &self.hosts[common.host.0];
        if bytes.len() > unfragmented_bytes_max(host, &common.options, remote) {
            return fail(EMSGSIZE);
        }
        let header = Header::new(host, &common.options, controls, &mut flow)?;
        let payload = Payload::Udp(header, bytes.to_vec());
        match host.interface_to(remote.ip()).filter(|_| host.is_broadcast(remote.ip())) {
            Some(interface) => self.wire.broadcast(common.host, interface.ipv4, flow, &payload),
            None => self.wire.transmit(common.host, flow, payload),
        }
        Ok(bytes.len())
    }

    pub(crate) fn udp_receive(&mut self, id: SocketId, max: usize, peek: bool) -> Result<Received> {
        let (common, udp) = self.sockets.udp(id);
        common.take_error()?;
        let end = || common.read_shut.then(Received::default);
        udp.inbox.take(max, peek).or_else(end).ok_or(Error::WouldBlock)
    }

    /// Without a peer this fails, and still takes effect.
    pub(crate) fn udp_shutdown(&mut self, id: SocketId, read: bool, write: bool) -> Result<()> {
        self.sockets[id].common.shut(read, write);
        self.wake_all(id);
        self.sockets.udp(id).1.peer.map(drop).ok_or(Error::Errno(ENOTCONN))
    }

    pub(crate) fn udp_arrive(&mut self, host: HostId, flow: Flow, header: Header, bytes: Vec<u8>) {
        if self.hosts[host.0].is_broadcast(flow.local.ip()) {
            let receivers: Vec<_> = self.port_matches(host, IPPROTO_UDP, flow).collect();
            for (_, id) in receivers {
                self.udp_enqueue(id, flow, header, bytes.clone());
            }
        } else if flow.local == NAME_SERVER {
            if let Some(answer) = resolver::answer(&self.hosts[host.0].names, &bytes) {
                self.wire.transmit(host, flow, Payload::Udp(header, answer));
            }
        } else if let Some(id) = self.port_receiver(host, IPPROTO_UDP, flow) {
            self.udp_enqueue(id, flow, header, bytes);
        } else {
            let refusal = Payload::Unreachable { protocol: IPPROTO_UDP, errno: ECONNREFUSED };
            self.wire.transmit(host, flow, refusal);
        }
    }

    pub(crate) fn udp_unreachable(&mut self, host: HostId, flow: Flow, errno: i32) {
        let Some(id) = self.port_receiver(host, IPPROTO_UDP, flow) else { return };
        let (common, udp) = self.sockets.udp(id);
        if common.options.receive_errors || (udp.peer.is_some() && errno == ECONNREFUSED) {
            common.error = Some(errno);
            self.wire.wake(id, ERR);
        }
    }

    fn udp_enqueue(&mut self, id: SocketId, flow: Flow, header: Header, bytes: Vec<u8>) {
        let (common, udp) = self.sockets.udp(id);
        if udp.inbox.charge() < common.receive_capacity() {
            let controls = header.controls(&self.hosts[common.host.0], &common.options, flow);
            let source = Some(common.address_of(flow.remote));
            udp.inbox.push(bytes, source, Ancillary { controls, parcel: None });
            self.wire.wake(id, READABLE);
        }
    }

    fn udp_route(&mut self, id: SocketId, remote: SocketAddr) -> Result<Flow> {
        self.ensure_port(id, EAGAIN)?;
        let common = &self.sockets[id].common;
        let flow = self.hosts[common.host.0].route(common.binding.address, remote)?;
        if self.hosts[common.host.0].is_broadcast(remote.ip()) && !common.options.broadcast {
            return fail(EACCES);
        }
        Ok(flow)
    }
}
