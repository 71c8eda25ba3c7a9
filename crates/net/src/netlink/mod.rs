//! `NETLINK_ROUTE` sockets, which answer dumps of links, addresses and routes.

mod dump;

use libc::{
    EADDRINUSE, ECONNREFUSED, EINVAL, ENOBUFS, EOPNOTSUPP, NLM_F_DUMP, NLM_F_MULTI, NLM_F_REQUEST,
    NLMSG_DONE, NLMSG_MIN_TYPE,
};

use crate::address::Address;
use crate::error::{Error, Result, fail, unsupported};
use crate::inbox::{Inbox, Received};
use crate::network::Network;
use crate::poll::READABLE;
use crate::socket::{Common, Role, Socket, SocketId, Sockets};

pub(crate) const KERNEL: Address = Address::Netlink { port: 0, groups: 0 };
const HEADER_BYTES: usize = 16;
/// Linux counts down from here when the process id is taken as a port.
const SPARE_PORT_FIRST: u32 = -4097_i32 as u32;

#[derive(Default)]
pub(crate) struct Netlink {
    /// 0 until bound.
    pub port: u32,
    /// Interfaces never change, so no group ever has news.
    pub groups: u32,
    pub inbox: Inbox,
}

struct Request {
    length: usize,
    kind: u16,
    flags: i32,
    sequence: u32,
}

impl Request {
    fn decode(bytes: &[u8]) -> Option<Self> {
        let [a, b, c, d, e, f, g, h, i, j, k, l, ..] = *bytes.first_chunk::<HEADER_BYTES>()?;
        let length = u32::from_le_bytes([a, b, c, d]) as usize;
        (HEADER_BYTES..=bytes.len()).contains(&length).then_some(Self {
            length,
            kind: u16::from_le_bytes([e, f]),
            flags: u16::from_le_bytes([g, h]).into(),
            sequence: u32::from_le_bytes([i, j, k, l]),
        })
    }

    fn reply(&self, port: u32, kind: u16, body: &[u8]) -> Vec<u8> {
        let length = (HEADER_BYTES + body.len()) as u32;
        let kind_and_flags = u32::from(kind) | ((NLM_F_MULTI as u32) << 16);
        let header = [length, kind_and_flags, self.sequence, port].map(u32::to_le_bytes);
        [header.as_flattened(), body].concat()
    }
}

impl Sockets {
    fn netlink(&mut self, id: SocketId) -> (&mut Common, &mut Netlink) {
        match &mut self[id] {
            Socket { common, role: Role::Netlink(netlink) } => (common, netlink),
            _ => unreachable!("not a netlink socket"),
        }
    }
}

impl Network {
    pub(crate) fn netlink_bind(&mut self, id: SocketId, address: &Address) -> Result<()> {
        let &Address::Netlink { port, groups } = address else { return fail(EINVAL) };
        let (common, netlink) = self.sockets.netlink(id);
        if netlink.port != 0 && netlink.port != port {
            return fail(EINVAL);
        }
        if netlink.port != port && !self.hosts[common.host.0].netlink_ports.insert(port) {
            return fail(EADDRINUSE);
        }
        (netlink.port, netlink.groups) = (port, groups);
        self.netlink_autobind(id);
        Ok(())
    }

    pub(crate) fn netlink_connect(&mut self, id: SocketId, address: &Address) -> Result<()> {
        match address {
            Address::Unspecified => {}
            Address::Netlink { port: 0, .. } => self.netlink_autobind(id),
            Address::Netlink { .. } => {
                return unsupported("netlink between processes", ECONNREFUSED);
            }
            _ => return fail(EINVAL),
        }
        Ok(())
    }

    pub(crate) fn netlink_send(
        &mut self,
        id: SocketId,
        bytes: &[u8],
        destination: Option<&Address>,
    ) -> Result<usize> {
        self.netlink_connect(id, destination.unwrap_or(&KERNEL))?;
        let mut rest = bytes;
        // Like Linux, stop without an error at the first malformed message.
        while let Some(request) = Request::decode(rest) {
            let family = rest[..request.length].get(HEADER_BYTES).copied();
            let asks =
                request.flags & NLM_F_REQUEST != 0 && i32::from(request.kind) >= NLMSG_MIN_TYPE;
            if let Some(family) = family.filter(|_| asks) {
                self.netlink_answer(id, &request, family.into())?;
            }
            rest = rest.get(request.length.next_multiple_of(4)..).unwrap_or_default();
        }
        Ok(bytes.len())
    }

    pub(crate) fn netlink_receive(
        &mut self,
        id: SocketId,
        max: usize,
        peek: bool,
    ) -> Result<Received> {
        self.sockets.netlink(id).1.inbox.take(max, peek).ok_or(Error::WouldBlock)
    }

    pub(crate) fn netlink_close(&mut self, id: SocketId) {
        let (common, netlink) = self.sockets.netlink(id);
        self.hosts[common.host.0].netlink_ports.remove(&netlink.port);
        self.sockets.remove(id);
    }

    fn netlink_autobind(&mut self, id: SocketId) {
        let (common, netlink) = self.sockets.netlink(id);
        let taken = &mut self.hosts[common.host.0].netlink_ports;
        if netlink.port == 0 {
            let mut ports =
                [common.credentials.pid].into_iter().chain((1..=SPARE_PORT_FIRST).rev());
            netlink.port = ports.find(|&port| port != 0 && taken.insert(port)).unwrap_or_default();
        }
    }

    fn netlink_answer(&mut self, id: SocketId, request: &Request, family: i32) -> Result<()> {
        let (common, netlink) = self.sockets.netlink(id);
        let table = dump::table(request.kind, family, &self.hosts[common.host.0].interfaces);
        let Some((kind, rows)) = table.filter(|_| request.flags & NLM_F_DUMP != 0) else {
            let what = format!("netlink request {} with flags {:#x}", request.kind, request.flags);
            return unsupported(what, EOPNOTSUPP);
        };
        if netlink.inbox.charge() >= common.receive_capacity() {
            return fail(ENOBUFS);
        }
        if !rows.is_empty() {
            let replies = rows.iter().flat_map(|row| request.reply(netlink.port, kind, row));
            netlink.inbox.push(replies.collect(), Some(KERNEL), Default::default());
        }
        netlink.inbox.push(
            request.reply(netlink.port, NLMSG_DONE as u16, &[0; 4]),
            Some(KERNEL),
            Default::default(),
        );
        self.wire.wake(id, READABLE);
        Ok(())
    }
}
