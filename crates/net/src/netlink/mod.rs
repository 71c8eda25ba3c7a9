//! Netlink sockets, by which programs ask the kernel about its network and its sockets.

mod diag;
mod message;
mod route;

use libc::*;

use self::message::{HEADER_BYTES, Request, Row};
use crate::address::Address;
use crate::ancillary::{Ancillary, Control};
use crate::error::{Error, Result, fail};
use crate::inbox::{Inbox, Received};
use crate::network::Network;
use crate::poll::READABLE;
use crate::socket::{Common, Role, Socket, SocketId, Sockets};

pub(crate) const KERNEL: Address = Address::Netlink { port: 0, groups: 0 };
/// A dump comes in parts that fit in a page, since that is all the room that some programs give.
const PART_BYTES_MAX: usize = 3776;
/// `NLM_F_CAPPED`: an acknowledgement quotes only the header of its request.
const CAPPED: i32 = 0x100;
/// Linux counts down from here when the process id is taken as a port.
const SPARE_PORT_FIRST: u32 = -4097_i32 as u32;

#[derive(Default)]
pub(crate) struct Netlink {
    /// 0 until bound.
    pub port: u32,
    /// Interfaces never change, so no group ever has news.
    pub groups: u64,
    pub inbox: Inbox,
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
        if netlink.port != port
            && !self.hosts[common.host.0].netlink_ports.insert((common.protocol, port))
        {
            return fail(EADDRINUSE);
        }
        (netlink.port, netlink.groups) = (port, groups.into());
        self.netlink_autobind(id);
        Ok(())
    }

    pub(crate) fn netlink_connect(&mut self, id: SocketId, address: &Address) -> Result<()> {
        match address {
            Address::Unspecified => {}
            Address::Netlink { port: 0, .. } => self.netlink_autobind(id),
            // To send to another process takes `CAP_NET_ADMIN`.
            Address::Netlink { .. } => return fail(EPERM),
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
            let asks =
                request.flags & NLM_F_REQUEST != 0 && i32::from(request.kind) >= NLMSG_MIN_TYPE;
            if asks && !request.body.is_empty() {
                self.netlink_answer(id, &request)?;
            }
            rest = rest.get(request.bytes.len().next_multiple_of(4)..).unwrap_or_default();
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

    pub(crate) fn netlink_subscribe(&mut self, id: SocketId, name: i32, group: i32) -> Result<()> {
        let groups = &mut self.sockets.netlink(id).1.groups;
        match (name, group) {
            (NETLINK_LIST_MEMBERSHIPS, _) => return fail(ENOPROTOOPT),
            (NETLINK_ADD_MEMBERSHIP, 1..=64) => *groups |= 1 << (group - 1),
            (_, 1..=64) => *groups &= !(1 << (group - 1)),
            _ => return fail(EINVAL),
        }
        Ok(())
    }

    pub(crate) fn netlink_groups(&self, id: SocketId) -> u64 {
        match &self.sockets[id].role {
            Role::Netlink(netlink) => netlink.groups,
            _ => 0,
        }
    }

    pub(crate) fn netlink_close(&mut self, id: SocketId) {
        let (common, netlink) = self.sockets.netlink(id);
        self.hosts[common.host.0].netlink_ports.remove(&(common.protocol, netlink.port));
        self.sockets.remove(id);
    }

    fn netlink_autobind(&mut self, id: SocketId) {
        let (common, netlink) = self.sockets.netlink(id);
        let taken = &mut self.hosts[common.host.0].netlink_ports;
        if netlink.port == 0 {
            let mut ports =
                [common.credentials.pid].into_iter().chain((1..=SPARE_PORT_FIRST).rev());
            netlink.port = ports
                .find(|&port| port != 0 && taken.insert((common.protocol, port)))
                .unwrap_or_default();
        }
    }

    /// An error that Linux would also give comes back as a message, and the call succeeds.
    fn netlink_answer(&mut self, id: SocketId, request: &Request) -> Result<()> {
        let common = &self.sockets[id].common;
        let answer = match common.protocol {
            NETLINK_SOCK_DIAG => self.answer_diag(common.host, request),
            _ => self.answer_route(common, request),
        };
        let (common, netlink) = self.sockets.netlink(id);
        if netlink.inbox.charge() >= common.receive_capacity() {
            return fail(ENOBUFS);
        }
        let port = netlink.port;
        let outcome = |errno: i32| {
            let is_brief = errno == 0 || common.options.is_on(SOL_NETLINK, NETLINK_CAP_ACK);
            let quoted = if is_brief { &request.bytes[..HEADER_BYTES] } else { request.bytes };
            let body = [&(-errno).to_le_bytes(), quoted].concat();
            request.reply(port, NLMSG_ERROR as u16, if is_brief { CAPPED } else { 0 }, &body)
        };
        let messages = match answer {
            Ok((kind, rows)) if request.is_dump() => dump(request, port, kind, &rows),
            Ok((kind, rows)) => {
                let replies = rows.iter().map(|row| request.reply(port, kind, 0, row));
                replies.chain((request.flags & NLM_F_ACK != 0).then(|| outcome(0))).collect()
            }
            Err(Error::Errno(errno)) => vec![outcome(errno)],
            Err(refusal) => return Err(refusal),
        };
        let mut ancillary = Ancillary::default();
        if common.options.is_on(SOL_NETLINK, NETLINK_PKTINFO) {
            let group = Control { level: SOL_NETLINK, kind: NETLINK_PKTINFO, data: vec![0; 4] };
            ancillary.controls.push(group);
        }
        for message in messages {
            netlink.inbox.push(message, Some(KERNEL), ancillary.clone());
        }
        self.wire.wake(id, READABLE);
        Ok(())
    }
}

fn dump(request: &Request, port: u32, kind: u16, rows: &[Row]) -> Vec<Vec<u8>> {
    let mut parts: Vec<Vec<u8>> = Vec::new();
    for message in rows.iter().map(|row| request.reply(port, kind, NLM_F_MULTI, row)) {
        match parts.last_mut().filter(|part| part.len() + message.len() <= PART_BYTES_MAX) {
            Some(part) => part.extend(message),
            None => parts.push(message),
        }
    }
    parts.push(request.reply(port, NLMSG_DONE as u16, NLM_F_MULTI, &[0; 4]));
    parts
}
