//! Moving data between Unix sockets. A sender's buffer bounds what its receiver holds.

use libc::{
    ECONNREFUSED, EINVAL, EISCONN, EMSGSIZE, ENOTCONN, EOPNOTSUPP, EPERM, EPIPE, SOCK_DGRAM,
    SOCK_SEQPACKET, SOCK_STREAM,
};

use super::Unix;
use crate::address::{Address, UnixAddress};
use crate::ancillary::{Ancillary, Parcel};
use crate::error::{Error, Result, fail};
use crate::inbox::Received;
use crate::network::Network;
use crate::poll::{HUP, READABLE, WRITABLE_ANY_BAND, when};
use crate::settings::UNIX_DATAGRAMS_MAX;
use crate::socket::SocketId;

/// A message must be this much smaller than the send buffer.
const MESSAGE_HEADROOM: usize = 32;

impl Unix {
    fn charge(&self) -> usize {
        self.stream.len() + self.inbox.charge()
    }

    /// Only the socket's own peer may queue more than a few datagrams.
    fn is_crowded_for(&self, sender: SocketId) -> bool {
        self.peer != Some(sender) && self.inbox.len() > UNIX_DATAGRAMS_MAX
    }
}

impl Network {
    pub(crate) fn unix_readiness(&self, id: SocketId) -> u32 {
        let (common, unix) = self.sockets.unix(id);
        if unix.backlog.is_some() {
            return when(!unix.unaccepted.is_empty(), READABLE);
        }
        when(!unix.stream.is_empty() || !unix.inbox.is_empty(), READABLE)
            | when(self.unix_writable(id), WRITABLE_ANY_BAND)
            | when(unix.peer.is_none() && common.socket_type != SOCK_DGRAM, HUP)
    }

    pub(crate) fn unix_unread_by_peer(&self, id: SocketId) -> usize {
        self.sockets.live_peer(id).map_or(0, |peer| self.sockets.unix(peer).1.charge())
    }

    fn unix_writable(&self, id: SocketId) -> bool {
        self.sockets.live_peer(id).is_none_or(|peer| self.has_room_for(peer, id))
    }

    fn has_room_for(&self, receiver: SocketId, sender: SocketId) -> bool {
        let receiver = self.sockets.unix(receiver).1;
        receiver.charge() * 4 <= self.sockets[sender].common.send_capacity()
            && !receiver.is_crowded_for(sender)
    }

    pub(crate) fn unix_send(
        &mut self,
        id: SocketId,
        bytes: &[u8],
        destination: Option<&Address>,
        parcel: Option<Parcel>,
    ) -> Result<usize> {
        let (common, unix) = self.sockets.unix_mut(id);
        match (common.socket_type, destination, unix.peer) {
            (SOCK_STREAM, Some(_), Some(_)) => fail(EISCONN),
            (SOCK_STREAM, Some(_), None) => fail(EOPNOTSUPP),
            (SOCK_STREAM, None, Some(peer)) => self.send_stream(id, peer, bytes, parcel),
            (SOCK_DGRAM, Some(address), _) => {
                let target = self.unix_find(id, address)?;
                self.send_message(id, target, bytes, parcel)
            }
            (_, _, Some(peer)) => self.send_message(id, peer, bytes, parcel),
            (_, _, None) => fail(ENOTCONN),
        }
    }

    fn send_stream(
        &mut self,
        id: SocketId,
        peer: SocketId,
        bytes: &[u8],
        parcel: Option<Parcel>,
    ) -> Result<usize> {
        let common = &self.sockets[id].common;
        if common.write_shut || self.sockets.get(peer).is_none() {
            return fail(EPIPE);
        }
        if bytes.is_empty() {
            return Ok(0);
        }
        let capacity = common.send_capacity();
        let Unix { stream, parcels, .. } = self.sockets.unix_mut(peer).1;
        let count = bytes.len().min(capacity.saturating_sub(stream.len()));
        if count == 0 {
            return Err(Error::WouldBlock);
        }
        parcels.add(stream.len()..stream.len() + count, parcel);
        stream.extend(&bytes[..count]);
        self.wire.wake(peer, READABLE);
        Ok(count)
    }

    fn send_message(
        &mut self,
        id: SocketId,
        target: SocketId,
        bytes: &[u8],
        parcel: Option<Parcel>,
    ) -> Result<usize> {
        let (common, unix) = self.sockets.unix_mut(id);
        let capacity = common.send_capacity();
        if bytes.len() > capacity - MESSAGE_HEADROOM {
            return fail(EMSGSIZE);
        }
        common.take_error()?;
        if common.write_shut {
            return fail(EPIPE);
        }
        let source = source_address(unix.name.clone());
        if self.sockets.get(target).is_none() {
            self.sockets.unix_mut(id).1.peer = None;
            return fail(ECONNREFUSED);
        }
        let (theirs, receiver) = self.sockets.unix_mut(target);
        if receiver.peer.is_some_and(|peer| peer != id) {
            return fail(EPERM);
        }
        if theirs.read_shut {
            return fail(EPIPE);
        }
        if receiver.charge() >= capacity || receiver.is_crowded_for(id) {
            receiver.waiters.insert(id);
            return Err(Error::WouldBlock);
        }
        let ancillary =
            Ancillary { controls: Vec::new(), parcel, arrived_ns: Some(self.wire.now_ns) };
        receiver.inbox.push(bytes.to_vec(), source, ancillary);
        self.wire.wake(target, READABLE);
        Ok(bytes.len())
    }

    pub(crate) fn unix_receive(
        &mut self,
        id: SocketId,
        max: usize,
        peek: bool,
    ) -> Result<Received> {
        let (common, unix) = self.sockets.unix_mut(id);
        let received = match (common.socket_type, unix.peer) {
            (SOCK_STREAM, None) => return fail(EINVAL),
            (SOCK_SEQPACKET, None) => return fail(ENOTCONN),
            (SOCK_STREAM, _) if !unix.stream.is_empty() => {
                let mut received =
                    Received::from_stream(&mut unix.stream, unix.parcels.limit(max), peek);
                received.source = source_address(unix.peer_name.clone());
                received.ancillary.parcel = unix.parcels.take(received.bytes.len(), peek);
                Some(received)
            }
            _ => common.take_error().map(|()| unix.inbox.take(max, peek))?,
        };
        let Some(received) = received else {
            return if common.read_shut { Ok(Received::default()) } else { Err(Error::WouldBlock) };
        };
        if !peek {
            self.report_unix_room(id);
        }
        Ok(received)
    }

    /// Unlike TCP, every read that leaves a sender writable wakes it.
    fn report_unix_room(&mut self, id: SocketId) {
        let mut senders = std::mem::take(&mut self.sockets.unix_mut(id).1.waiters);
        senders.extend(
            self.sockets.live_peer(id).filter(|&peer| self.sockets.unix(peer).1.peer == Some(id)),
        );
        senders.retain(|&sender| {
            let Some(unix) = self.sockets.live_unix(sender) else { return false };
            let connected = unix.peer == Some(id);
            let ready = self.has_room_for(id, sender);
            self.wire.wake(sender, when(ready, WRITABLE_ANY_BAND));
            connected || !ready
        });
        self.sockets.unix_mut(id).1.waiters = senders;
    }
}

fn source_address(name: UnixAddress) -> Option<Address> {
    (name != UnixAddress::Unnamed).then_some(Address::Unix(name))
}
