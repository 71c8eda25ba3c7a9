//! UDP and ICMP sockets. What they share is here: routing a datagram, and queueing one that arrives.

mod header;
mod icmp;
mod multicast;
mod udp;

use std::net::SocketAddr;

use libc::{
    EACCES, EAGAIN, EDESTADDRREQ, EINVAL, EMSGSIZE, ENOTCONN, EPIPE, SOL_IPV6, SOL_SOCKET, SOL_UDP,
};

pub(crate) use self::header::Header;
use self::header::{asked_interface, asked_segment_bytes};
use self::multicast::Memberships;
use crate::address::Address;
use crate::ancillary::{Ancillary, Control};
use crate::error::{Error, Result, fail};
use crate::host::{Flow, HostId};
use crate::inbox::{Inbox, Received};
use crate::network::Network;
use crate::options::Options;
use crate::poll::READABLE;
use crate::routing::Route;
use crate::socket::{Common, Family, Role, Socket, SocketId, Sockets};
use crate::wire::Payload;

/// The most that an IPv4 packet holds after its header.
const PACKET_BYTES_MAX: usize = 65515;
const UDP_HEADER_BYTES: usize = 8;
/// One send with `UDP_SEGMENT` makes at most this many datagrams.
const SEGMENTS_MAX: usize = 64;

#[derive(Default)]
pub(crate) struct Datagrams {
    pub peer: Option<SocketAddr>,
    pub inbox: Inbox,
    /// How many did not fit in the inbox.
    pub drops: u32,
    /// What `UDP_CORK` or `MSG_MORE` holds back.
    corked: Option<Draft>,
    memberships: Memberships,
}

/// A datagram that has its route, and has yet to be sent.
struct Draft {
    flow: Flow,
    header: Header,
    interface: u32,
    /// The most that fits in one frame.
    frame_bytes: usize,
    /// The size of the datagrams to cut it into.
    segment_bytes: Option<usize>,
    bytes: Vec<u8>,
}

impl Draft {
    fn check_size(&self, common: &Common) -> Result<()> {
        let (len, is_udp) = (self.bytes.len(), common.family == Family::Udp);
        if len > PACKET_BYTES_MAX - if is_udp { UDP_HEADER_BYTES } else { 0 } {
            return fail(EMSGSIZE);
        }
        match self.segment_bytes {
            Some(size) if size > self.frame_bytes || len > size * SEGMENTS_MAX => fail(EINVAL),
            None if len > self.frame_bytes && forbids_fragments(&common.options, self.flow) => {
                fail(EMSGSIZE)
            }
            _ => Ok(()),
        }
    }
}

fn forbids_fragments(options: &Options, flow: Flow) -> bool {
    let is_ipv4 = flow.remote.is_ipv4();
    matches!(
        options.for_ip(is_ipv4, libc::IP_MTU_DISCOVER, libc::IPV6_MTU_DISCOVER),
        libc::IP_PMTUDISC_DO | libc::IP_PMTUDISC_PROBE | libc::IP_PMTUDISC_INTERFACE
    ) || !is_ipv4 && options.is_on(SOL_IPV6, libc::IPV6_DONTFRAG)
}

impl Sockets {
    fn datagrams(&mut self, id: SocketId) -> (&mut Common, &mut Datagrams) {
        match &mut self[id] {
            Socket { common, role: Role::Datagram(datagrams) } => (common, datagrams),
            _ => unreachable!("not a datagram socket"),
        }
    }
}

impl Network {
    /// It sends nothing, so it works for any address. That is how programs learn their own.
    pub(crate) fn datagram_connect(&mut self, id: SocketId, address: &Address) -> Result<()> {
        if *address == Address::Unspecified {
            self.sockets.datagrams(id).1.peer = None;
            self.revert_binding(id);
            return Ok(());
        }
        let remote = self.sockets[id].common.inet_of(address)?;
        self.ensure_port(id, EAGAIN)?;
        let (flow, _) = self.datagram_route(id, remote, address.scope())?;
        let (common, datagrams) = self.sockets.datagrams(id);
        if common.binding.address.ip().is_unspecified() {
            common.binding.address = flow.local;
        }
        datagrams.peer = Some(flow.remote);
        Ok(())
    }

    pub(crate) fn datagram_send(
        &mut self,
        id: SocketId,
        bytes: &[u8],
        destination: Option<&Address>,
        controls: &[Control],
        has_more: bool,
    ) -> Result<usize> {
        let mut draft = match self.sockets.datagrams(id).1.corked.take() {
            Some(draft) => draft,
            None => self.draft(id, destination, controls)?,
        };
        draft.bytes.extend_from_slice(bytes);
        let (common, datagrams) = self.sockets.datagrams(id);
        draft.check_size(common)?;
        common.take_error()?;
        if common.write_shut {
            return fail(EPIPE);
        }
        match common.family {
            Family::Udp if has_more || common.options.is_on(SOL_UDP, libc::UDP_CORK) => {
                datagrams.corked = Some(draft);
            }
            Family::Udp => self.udp_send(id, draft),
            _ => self.icmp_send(id, draft)?,
        }
        Ok(bytes.len())
    }

    pub(crate) fn uncork_datagram(&mut self, id: SocketId) {
        let (common, datagrams) = self.sockets.datagrams(id);
        let is_corked = common.options.is_on(SOL_UDP, libc::UDP_CORK);
        if let Some(draft) = datagrams.corked.take_if(|_| !is_corked) {
            self.udp_send(id, draft);
        }
    }

    pub(crate) fn datagram_receive(
        &mut self,
        id: SocketId,
        max: usize,
        peek: bool,
    ) -> Result<Received> {
        let (common, datagrams) = self.sockets.datagrams(id);
        common.take_error()?;
        let end = || common.read_shut.then(Received::default);
        datagrams.inbox.take(max, peek).or_else(end).ok_or(Error::WouldBlock)
    }

    /// Without a peer this fails, and still takes effect.
    pub(crate) fn datagram_shutdown(
        &mut self,
        id: SocketId,
        read: bool,
        write: bool,
    ) -> Result<()> {
        self.sockets[id].common.shut(read, write);
        self.wake_all(id);
        self.sockets.datagrams(id).1.peer.map(drop).ok_or(Error::Errno(ENOTCONN))
    }

    pub(crate) fn datagram_close(&mut self, id: SocketId) {
        self.hosts[self.sockets[id].common.host.0].group_members.remove(&id);
        self.inet_destroy(id);
    }

    fn draft(
        &mut self,
        id: SocketId,
        destination: Option<&Address>,
        controls: &[Control],
    ) -> Result<Draft> {
        let (common, datagrams) = self.sockets.datagrams(id);
        let is_udp = common.family == Family::Udp;
        let remote = match destination.map(|it| common.inet_of(it)).transpose()? {
            Some(remote) if is_udp && remote.port() == 0 => return fail(EINVAL),
            Some(remote) => remote,
            None => datagrams.peer.ok_or(Error::Errno(EDESTADDRREQ))?,
        };
        self.ensure_port(id, EAGAIN)?;
        let asked = asked_interface(controls).or(destination.and_then(Address::scope));
        let (mut flow, route) = self.datagram_route(id, remote, asked)?;
        route.check_passable()?;
        let common = &self.sockets[id].common;
        let header = Header::new(&self.hosts[common.host.0], &common.options, controls, &mut flow)?;
        let header_bytes =
            if remote.is_ipv4() { 20 } else { 40 } + if is_udp { UDP_HEADER_BYTES } else { 0 };
        Ok(Draft {
            flow,
            header,
            interface: route.interface.index,
            frame_bytes: route.interface.mtu as usize - header_bytes,
            segment_bytes: asked_segment_bytes(&common.options, controls)?.filter(|_| is_udp),
            bytes: Vec::new(),
        })
    }

    /// `asked` is the interface that this one call names. Only a datagram for many needs it.
    fn datagram_route(
        &self,
        id: SocketId,
        remote: SocketAddr,
        asked: Option<u32>,
    ) -> Result<(Flow, Route<'_>)> {
        let common = &self.sockets[id].common;
        let (host, options, target) = (&self.hosts[common.host.0], &common.options, remote.ip());
        if common.family != Family::Udp && remote.is_ipv6() != common.is_ipv6 {
            return fail(EINVAL);
        }
        let for_multicast =
            options.for_ip(remote.is_ipv4(), libc::IP_MULTICAST_IF, libc::IPV6_MULTICAST_IF) as u32;
        let for_multicast = Some(for_multicast).filter(|&it| it != 0 && target.is_multicast());
        let device = asked.filter(|_| host.is_group(target)).or(options.device).or(for_multicast);
        let found = host.route(common.binding.address, remote, device)?;
        if host.is_broadcast(target) && !options.broadcast { fail(EACCES) } else { Ok(found) }
    }

    /// Puts a packet on its way to one host, or to each on a network.
    fn launch(&mut self, id: SocketId, draft: &Draft, payload: Payload) {
        let (common, flow) = (&self.sockets[id].common, draft.flow);
        let (from, target) = (common.host, flow.remote.ip());
        let host = &self.hosts[from.0];
        let Some(interface) = host.interface(draft.interface).filter(|_| host.is_group(target))
        else {
            return self.wire.transmit(from, flow, payload);
        };
        let loops = common.options.for_ip(
            target.is_ipv4(),
            libc::IP_MULTICAST_LOOP,
            libc::IPV6_MULTICAST_LOOP,
        );
        if interface.is_loopback() || !target.is_multicast() || loops != 0 {
            self.wire.loop_back(from, flow, payload.clone());
        }
        if !interface.is_loopback() && draft.header.hops > 0 {
            self.wire.flood(from, interface.ipv4, flow, &payload);
        }
    }

    fn enqueue(&mut self, id: SocketId, flow: Flow, header: Header, bytes: Vec<u8>) {
        let (common, datagrams) = self.sockets.datagrams(id);
        if datagrams.inbox.charge() >= common.receive_capacity() {
            datagrams.drops = datagrams.drops.wrapping_add(1);
            self.wire.counters[common.host.0].datagrams_dropped += 1;
            return;
        }
        let mut controls = header.controls(&self.hosts[common.host.0], &common.options, flow);
        if datagrams.drops > 0 && common.options.is_on(SOL_SOCKET, libc::SO_RXQ_OVFL) {
            let data = datagrams.drops.to_le_bytes().into();
            controls.insert(0, Control { level: SOL_SOCKET, kind: libc::SO_RXQ_OVFL, data });
        }
        let ancillary = Ancillary { controls, parcel: None, arrived_ns: Some(self.wire.now_ns) };
        datagrams.inbox.push(bytes, Some(common.address_of(flow.remote)), ancillary);
        self.wire.wake(id, READABLE);
    }

    /// Whether the host takes a packet. A switch floods every host with what is meant for a group.
    pub(crate) fn is_addressed(&self, host: HostId, flow: Flow) -> bool {
        !flow.local.ip().is_multicast() || self.has_joined(host, flow)
    }
}
