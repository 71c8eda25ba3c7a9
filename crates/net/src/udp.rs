//! UDP.

use std::net::SocketAddrV4;

use libc::{
    EACCES, EAGAIN, ECONNREFUSED, EDESTADDRREQ, EINVAL, EMSGSIZE, ENOTCONN, EPIPE, IPPROTO_UDP,
};

use crate::address::Address;
use crate::error::{Error, Result, fail};
use crate::host::{Flow, HostId, is_broadcast};
use crate::inbox::{Inbox, Received};
use crate::network::Network;
use crate::poll::{ERR, READABLE};
use crate::socket::{Common, Role, Socket, SocketId, Sockets};
use crate::wire::Payload;

const DATAGRAM_BYTES_MAX: usize = 65507;

#[derive(Default)]
pub(crate) struct Udp {
    pub peer: Option<SocketAddrV4>,
    pub inbox: Inbox,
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
        let flow = self.udp_route(id, address.inet()?)?;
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
    ) -> Result<usize> {
        let remote = match destination.map(Address::inet).transpose()? {
            Some(remote) if remote.port() == 0 => return fail(EINVAL),
            Some(remote) => remote,
            None => self.sockets.udp(id).1.peer.ok_or(Error::Errno(EDESTADDRREQ))?,
        };
        let flow = self.udp_route(id, remote)?;
        if bytes.len() > DATAGRAM_BYTES_MAX {
            return fail(EMSGSIZE);
        }
        let common = &mut self.sockets[id].common;
        common.take_error()?;
        if common.write_shut {
            return fail(EPIPE);
        }
        self.wire.transmit(common.host, flow, Payload::Udp(bytes.to_vec()));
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

    pub(crate) fn udp_arrive(&mut self, host: HostId, flow: Flow, bytes: Vec<u8>) {
        if is_broadcast(*flow.local.ip()) {
            let receivers: Vec<_> = self.port_matches(host, IPPROTO_UDP, flow).collect();
            for (_, id) in receivers {
                self.udp_enqueue(id, flow.remote, bytes.clone());
            }
        } else if let Some(id) = self.port_receiver(host, IPPROTO_UDP, flow) {
            self.udp_enqueue(id, flow.remote, bytes);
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

    fn udp_enqueue(&mut self, id: SocketId, source: SocketAddrV4, bytes: Vec<u8>) {
        let (common, udp) = self.sockets.udp(id);
        if udp.inbox.charge() < common.receive_capacity() {
            udp.inbox.push(bytes, Some(Address::Inet(source)));
            self.wire.wake(id, READABLE);
        }
    }

    fn udp_route(&mut self, id: SocketId, remote: SocketAddrV4) -> Result<Flow> {
        self.ensure_port(id, EAGAIN)?;
        let common = &self.sockets[id].common;
        let flow = self.hosts[common.host.0].route(common.binding.address, remote)?;
        if is_broadcast(*remote.ip()) && !common.options.broadcast {
            return fail(EACCES);
        }
        Ok(flow)
    }
}
