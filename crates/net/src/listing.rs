//! A host's sockets, as /proc/net and `NETLINK_SOCK_DIAG` list them.

use std::net::SocketAddr;

use crate::address::{Address, UnixAddress};
use crate::host::HostId;
use crate::network::Network;
use crate::ports::Binding;
use crate::socket::{Family, Role, Socket, SocketId};

/// Linux's numbers for the states of TCP, which it also gives to other sockets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SocketState {
    Established = 1,
    SynSent,
    SynReceived,
    FinWait1,
    FinWait2,
    TimeWait,
    Closed,
    CloseWait,
    LastAck,
    Listening,
    Closing,
}

/// Linux's numbers for the timers of a connection.
#[derive(Clone, Copy, Default)]
pub enum Timer {
    #[default]
    None,
    Retransmit,
    KeepAlive,
    TimeWait,
    WindowProbe,
}

/// What a connection waits for.
#[derive(Clone, Copy, Default)]
pub struct Waiting {
    pub timer: Timer,
    pub due_ns: u64,
    pub retransmits: u32,
    pub probes: u32,
}

pub struct Entry {
    pub id: SocketId,
    pub family: Family,
    pub socket_type: i32,
    pub protocol: i32,
    pub local: Address,
    pub peer: Option<Address>,
    pub state: SocketState,
    /// Bytes to read, or for a listener connections to accept.
    pub receive_queue: usize,
    /// Bytes that the peer has yet to take, or for a listener its backlog.
    pub send_queue: usize,
    pub waiting: Waiting,
    pub drops: u32,
    pub uid: u32,
    /// This is 0 unless a descriptor refers to the socket.
    pub inode: u64,
}

impl Entry {
    /// The two ends of an internet socket. One with no peer has a wildcard for it.
    pub fn ends(&self) -> Option<[SocketAddr; 2]> {
        let local = self.local.inet()?;
        let nobody = Binding::none(local.is_ipv6()).address;
        Some([local, self.peer.as_ref().and_then(Address::inet).unwrap_or(nobody)])
    }

    pub fn unix_name(&self) -> Option<Vec<u8>> {
        match &self.local {
            Address::Unix(UnixAddress::Abstract(name)) => Some([&[0], &name[..]].concat()),
            other => other.path().map(<[u8]>::to_vec),
        }
    }
}

impl Network {
    /// Tells which inode stands for the socket, so that a listing can be matched to descriptors.
    pub fn set_inode(&mut self, id: SocketId, inode: u64) {
        self.sockets[id].common.inode = inode;
    }

    /// As on Linux, listeners come first, and an internet socket is left out until it is in use.
    pub fn list(&self, host: HostId, family: Family) -> Vec<Entry> {
        let own = self.sockets.iter().filter(|it| it.common.host == host);
        let mut entries: Vec<_> =
            own.filter(|it| it.common.family == family).map(|it| self.entry(it)).collect();
        entries.retain(|entry| match family {
            Family::Tcp => entry.state != SocketState::Closed,
            _ => entry.local.inet().is_none_or(|local| local.port() != 0),
        });
        entries.sort_by_key(|entry| entry.state != SocketState::Listening);
        entries
    }

    fn entry(&self, Socket { common, role }: &Socket) -> Entry {
        let id = common.id;
        let peer = self.peer_address(id).ok().filter(|_| common.family != Family::Netlink);
        let mut entry = Entry {
            id,
            family: common.family,
            socket_type: common.socket_type,
            protocol: common.protocol,
            local: self.local_address(id),
            state: if peer.is_some() { SocketState::Established } else { SocketState::Closed },
            peer,
            receive_queue: self.readable_bytes(id).unwrap_or(0),
            send_queue: self.unsent_bytes(id).unwrap_or(0),
            waiting: Waiting::default(),
            drops: 0,
            uid: common.credentials.uid,
            inode: if common.held { common.inode } else { 0 },
        };
        let queue = match role {
            Role::Listener(listener) => Some((listener.ready.len(), listener.backlog)),
            Role::Unix(unix) => unix.backlog.map(|backlog| (unix.unaccepted.len(), backlog)),
            Role::Connection(connection) => {
                entry.peer = Some(common.address_of(connection.flow.remote));
                entry.state = connection.linux_state();
                entry.waiting = connection.waiting(&common.options);
                None
            }
            Role::Datagram(datagrams) => {
                (entry.receive_queue, entry.drops) = (datagrams.inbox.charge(), datagrams.drops);
                None
            }
            Role::Idle | Role::Netlink(_) => None,
        };
        if let Some(queue) = queue {
            entry.state = SocketState::Listening;
            (entry.receive_queue, entry.send_queue) = queue;
        }
        entry
    }

    /// `SO_MEMINFO`: what is used and allowed of each buffer, and how many packets did not fit.
    pub(crate) fn memory_use(&self, id: SocketId) -> [u32; 9] {
        let socket = &self.sockets[id];
        let Entry { receive_queue, send_queue, drops, .. } = self.entry(socket);
        let [unread, unsent] =
            [receive_queue, send_queue].map(|it| if socket.is_listening() { 0 } else { it as u32 });
        let (receive, send) = (socket.common.receive_capacity(), socket.common.send_capacity());
        [unread, receive as u32, 0, send as u32, 0, unsent, 0, 0, drops]
    }
}
