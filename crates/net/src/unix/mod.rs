//! Unix sockets: names and connections here, data in `transfer`. Nothing takes time.

mod parcels;
mod transfer;

use std::collections::{BTreeSet, VecDeque};

use libc::{
    EADDRINUSE, ECONNREFUSED, ECONNRESET, EINVAL, EISCONN, EOPNOTSUPP, EPERM, EPROTOTYPE,
    SOCK_DGRAM,
};
use rand::Rng;

use crate::address::{Address, UnixAddress};
use crate::error::{Error, Result, fail};
use crate::host::HostId;
use crate::inbox::Inbox;
use crate::network::Network;
use crate::poll::{READABLE, WRITABLE_ANY_BAND};
use crate::socket::{Common, Credentials, Family, Role, Socket, SocketId, Sockets};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum UnixName {
    Abstract(HostId, Vec<u8>),
    Inode(u64),
}

impl UnixName {
    fn new(host: HostId, address: &UnixAddress) -> Option<Self> {
        match address {
            UnixAddress::Unnamed => None,
            UnixAddress::Abstract(name) => Some(Self::Abstract(host, name.clone())),
            UnixAddress::Path { key, .. } => Some(Self::Inode(*key)),
        }
    }
}

#[derive(Default)]
pub(crate) struct Unix {
    pub name: UnixAddress,
    pub peer_credentials: Option<Credentials>,
    /// Set while listening.
    pub backlog: Option<usize>,
    /// What has arrived: in `stream` for `SOCK_STREAM`, else in `inbox`.
    pub stream: VecDeque<u8>,
    pub inbox: Inbox,
    parcels: parcels::Parcels,
    /// Stays set after the peer closes, and `peer_name` outlives it.
    peer: Option<SocketId>,
    peer_name: UnixAddress,
    pub unaccepted: VecDeque<SocketId>,
    /// Sockets that send to this one, or found its backlog or inbox full.
    waiters: BTreeSet<SocketId>,
}

impl Sockets {
    /// `None` once the socket is closed.
    fn live_unix(&self, id: SocketId) -> Option<&Unix> {
        match &self.get(id)?.role {
            Role::Unix(unix) => Some(unix),
            _ => None,
        }
    }

    fn unix(&self, id: SocketId) -> (&Common, &Unix) {
        (&self[id].common, self.live_unix(id).expect("not a Unix socket"))
    }

    fn unix_mut(&mut self, id: SocketId) -> (&mut Common, &mut Unix) {
        match &mut self[id] {
            Socket { common, role: Role::Unix(unix) } => (common, unix),
            _ => unreachable!("not a Unix socket"),
        }
    }

    pub(crate) fn live_peer(&self, id: SocketId) -> Option<SocketId> {
        self.unix(id).1.peer.filter(|&peer| self.get(peer).is_some())
    }
}

impl Network {
    pub(crate) fn unix_bind(&mut self, id: SocketId, address: &UnixAddress) -> Result<()> {
        let (common, unix) = self.sockets.unix(id);
        let (host, named) = (common.host, unix.name != UnixAddress::Unnamed);
        let Some(name) = UnixName::new(host, address) else {
            if !named {
                self.unix_autobind(id, host);
            }
            return Ok(());
        };
        if named {
            return fail(EINVAL);
        }
        // The kernel has just made the inode, so an older holder of its key is unreachable anyway.
        if matches!(name, UnixName::Abstract(..)) && self.unix_names.contains_key(&name) {
            return fail(EADDRINUSE);
        }
        self.unix_names.insert(name, id);
        self.sockets.unix_mut(id).1.name = address.clone();
        Ok(())
    }

    fn unix_autobind(&mut self, id: SocketId, host: HostId) {
        loop {
            let number: u32 = self.hosts[host.0].random.random_range(0..1 << 20);
            let name = UnixAddress::Abstract(format!("{number:05x}").into_bytes());
            if self.unix_bind(id, &name).is_ok() {
                return;
            }
        }
    }

    pub(crate) fn unix_listen(&mut self, id: SocketId, backlog: usize) -> Result<()> {
        let (common, unix) = self.sockets.unix_mut(id);
        if common.socket_type == SOCK_DGRAM {
            return fail(EOPNOTSUPP);
        }
        if unix.name == UnixAddress::Unnamed || unix.peer.is_some() {
            return fail(EINVAL);
        }
        unix.backlog = Some(backlog);
        unix.peer_credentials = Some(common.credentials);
        self.wake_waiters(id);
        Ok(())
    }

    pub(crate) fn unix_accept(&mut self, id: SocketId) -> Result<(SocketId, Address)> {
        let (common, unix) = self.sockets.unix_mut(id);
        let child = match unix.unaccepted.pop_front() {
            Some(child) => child,
            None if common.socket_type == SOCK_DGRAM => return fail(EOPNOTSUPP),
            None if unix.backlog.is_none() || common.read_shut => return fail(EINVAL),
            None => return Err(Error::WouldBlock),
        };
        self.wake_waiters(id);
        Ok((child, Address::Unix(self.unix_peer_name(child).unwrap_or_default())))
    }

    pub(crate) fn unix_connect(&mut self, id: SocketId, address: &Address) -> Result<()> {
        if self.sockets[id].common.socket_type == SOCK_DGRAM {
            return self.unix_connect_datagram(id, address);
        }
        let target = self.unix_find(id, address)?;
        let (ours, (theirs, listener)) = (self.sockets.unix(id).1, self.sockets.unix(target));
        let backlog = listener.backlog.filter(|_| !theirs.read_shut);
        if listener.unaccepted.len() > backlog.ok_or(Error::Errno(ECONNREFUSED))? {
            self.sockets.unix_mut(target).1.waiters.insert(id);
            return Err(Error::WouldBlock);
        }
        if ours.peer.is_some() {
            return fail(EISCONN);
        }
        if ours.backlog.is_some() {
            return fail(EINVAL);
        }
        let mut common =
            Common::new(theirs.host, Family::Unix, theirs.socket_type, theirs.credentials);
        common.options.inherit(&theirs.options, libc::SOL_SOCKET, libc::SO_PASSCRED);
        let unix = Unix { name: listener.name.clone(), ..Unix::default() };
        let child = self.sockets.add(Common { held: false, ..common }, Role::Unix(Box::new(unix)));
        self.unix_join(id, child);
        self.sockets.unix_mut(target).1.unaccepted.push_back(child);
        self.wire.wake(target, READABLE);
        Ok(())
    }

    fn unix_connect_datagram(&mut self, id: SocketId, address: &Address) -> Result<()> {
        if *address == Address::Unspecified {
            self.sockets.unix_mut(id).1.peer = None;
            return Ok(());
        }
        let target = self.unix_find(id, address)?;
        if self.sockets.unix(target).1.peer.is_some_and(|peer| peer != id) {
            return fail(EPERM);
        }
        self.point_at(id, target);
        self.sockets.unix_mut(target).1.waiters.insert(id);
        Ok(())
    }

    pub(crate) fn unix_join(&mut self, first: SocketId, second: SocketId) {
        for (id, peer) in [(first, second), (second, first)] {
            self.point_at(id, peer);
            let credentials = self.sockets[peer].common.credentials;
            self.sockets.unix_mut(id).1.peer_credentials = Some(credentials);
        }
    }

    fn point_at(&mut self, id: SocketId, peer: SocketId) {
        let peer_name = self.sockets.unix(peer).1.name.clone();
        let unix = self.sockets.unix_mut(id).1;
        (unix.peer, unix.peer_name) = (Some(peer), peer_name);
    }

    pub(crate) fn unix_peer_name(&self, id: SocketId) -> Option<UnixAddress> {
        let unix = self.sockets.unix(id).1;
        let live = self.sockets.live_unix(unix.peer?);
        Some(live.map_or(&unix.peer_name, |peer| &peer.name).clone())
    }

    pub(crate) fn unix_shutdown(&mut self, id: SocketId, read: bool, write: bool) {
        self.sockets[id].common.shut(read, write);
        self.wake_all(id);
        self.wake_waiters(id);
        if let Some(peer) = self.connected_peer(id) {
            self.sockets[peer].common.shut(write, read);
            self.wake_all(peer);
        }
    }

    pub(crate) fn unix_close(&mut self, id: SocketId) {
        self.wake_waiters(id);
        let peer = self.connected_peer(id);
        let (common, unix) = self.sockets.unix_mut(id);
        let discards = !common.held || !unix.stream.is_empty() || !unix.inbox.is_empty();
        let unaccepted = std::mem::take(&mut unix.unaccepted);
        let name = UnixName::new(common.host, &unix.name);
        if let Some(name) = name.filter(|name| self.unix_names.get(name) == Some(&id)) {
            self.unix_names.remove(&name);
        }
        self.sockets.remove(id);
        if let Some(peer) = peer {
            let common = &mut self.sockets[peer].common;
            common.shut(true, true);
            common.error = discards.then_some(ECONNRESET);
            self.wake_all(peer);
        }
        for child in unaccepted {
            self.unix_close(child);
        }
    }

    /// The other end of a connection. A datagram socket's peer is only a default address.
    fn connected_peer(&self, id: SocketId) -> Option<SocketId> {
        self.sockets.live_peer(id).filter(|_| self.sockets[id].common.socket_type != SOCK_DGRAM)
    }

    fn unix_find(&self, id: SocketId, address: &Address) -> Result<SocketId> {
        let ours = &self.sockets[id].common;
        let name = UnixName::new(ours.host, address.unix()?).ok_or(Error::Errno(EINVAL))?;
        let &target = self.unix_names.get(&name).ok_or(Error::Errno(ECONNREFUSED))?;
        match name {
            _ if self.sockets[target].common.socket_type == ours.socket_type => Ok(target),
            UnixName::Abstract(..) => fail(ECONNREFUSED),
            UnixName::Inode(_) => fail(EPROTOTYPE),
        }
    }

    fn wake_waiters(&mut self, id: SocketId) {
        for waiter in std::mem::take(&mut self.sockets.unix_mut(id).1.waiters) {
            self.wire.wake(waiter, WRITABLE_ANY_BAND);
        }
    }
}
