//! `NETLINK_SOCK_DIAG`, by which `ss` lists sockets.

use std::net::SocketAddr;

use ipnet::IpNet;
use libc::*;

use super::message::{Request, Row, attribute, family_of, ip_from, octets, text};
use crate::error::{Error, Result, fail, unsupported};
use crate::host::HostId;
use crate::listing::Entry;
use crate::network::Network;
use crate::options::field;
use crate::socket::{Common, Family, SocketId};
use crate::wire::MILLISECOND_NS;

const TCPDIAG_GETSOCK: u16 = 18;
const DCCPDIAG_GETSOCK: u16 = 19;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const SOCK_DESTROY: u16 = 21;
/// The size of an `inet_diag_req_v2`, and the attributes that may follow it.
const INET_REQUEST_BYTES: usize = 56;
const INET_DIAG_REQ_BYTECODE: u16 = 1;
const INET_DIAG_REQ_PROTOCOL: u16 = 3;

const INET_DIAG_INFO: u16 = 2;
const INET_DIAG_CONG: u16 = 4;
const INET_DIAG_SKMEMINFO: u16 = 7;
const INET_DIAG_SHUTDOWN: u16 = 8;
const INET_DIAG_SKV6ONLY: u16 = 11;

const UNIX_DIAG_NAME: u16 = 0;
const UNIX_DIAG_PEER: u16 = 2;
const UNIX_DIAG_RQLEN: u16 = 4;
const UNIX_DIAG_MEMINFO: u16 = 5;
const UNIX_DIAG_SHUTDOWN: u16 = 6;
const UNIX_DIAG_UID: u16 = 7;

impl Network {
    /// The type and the rows of the answer.
    pub(super) fn answer_diag(&self, host: HostId, request: &Request) -> Result<(u16, Vec<Row>)> {
        let mut rows = match (request.kind, request.family()) {
            (SOCK_DIAG_BY_FAMILY, AF_INET | AF_INET6) => self.inet_rows(host, request)?,
            (SOCK_DIAG_BY_FAMILY, AF_UNIX) => self.unix_rows(host, request)?,
            // Linux says this of a family whose module is not loaded, and tools turn to /proc/net.
            (SOCK_DIAG_BY_FAMILY | DCCPDIAG_GETSOCK, _) => return fail(ENOENT),
            (SOCK_DESTROY, _) => return fail(EPERM),
            (TCPDIAG_GETSOCK, _) => {
                return unsupported("the netlink request TCPDIAG_GETSOCK", EOPNOTSUPP);
            }
            _ => return fail(EINVAL),
        };
        if !request.is_dump() {
            rows = vec![rows.pop().ok_or(Error::Errno(ENOENT))?];
        }
        Ok((SOCK_DIAG_BY_FAMILY, rows))
    }

    fn inet_rows(&self, host: HostId, request: &Request) -> Result<Vec<Row>> {
        let fixed = field::<INET_REQUEST_BYTES>(request.body, 0)?;
        let wide = request.attribute(INET_REQUEST_BYTES, INET_DIAG_REQ_PROTOCOL);
        let family =
            match wide.map_or(Ok(fixed[1].into()), |it| field(it, 0).map(i32::from_le_bytes))? {
                IPPROTO_TCP => Family::Tcp,
                IPPROTO_UDP => Family::Udp,
                IPPROTO_RAW => Family::Raw,
                _ => return fail(ENOENT),
            };
        let filter = request.attribute(INET_REQUEST_BYTES, INET_DIAG_REQ_BYTECODE);
        let (states, mut rows) = (request.word(4)?, Vec::new());
        let ports = [8, 10].map(|at| u16::from_be_bytes([fixed[at], fixed[at + 1]]));
        let ips = [12, 28].map(|at| ip_from(request.family(), &fixed[at..]).ok());
        for entry in self.list(host, family) {
            let Some(ends) = entry.ends() else { continue };
            let is_chosen = match request.is_dump() {
                true => {
                    states >> entry.state as u32 & 1 == 1
                        && (0..2).all(|end| [0, ends[end].port()].contains(&ports[end]))
                        && passes(filter.unwrap_or_default(), &self.sockets[entry.id].common, ends)?
                }
                false => (0..2).all(|end| {
                    let own = ends[end];
                    (own.ip().is_unspecified() || Some(own.ip()) == ips[end])
                        && [0, ports[end]].contains(&own.port())
                }),
            };
            if is_chosen && family_of(ends[0].ip()) == request.family() {
                rows.push(self.inet_row(&entry, ends, fixed[2]));
            }
        }
        Ok(rows)
    }

    /// An `inet_diag_msg`, and the attributes that have their bit in `extensions`.
    fn inet_row(&self, entry: &Entry, ends: [SocketAddr; 2], extensions: u8) -> Row {
        let (common, waiting) = (&self.sockets[entry.id].common, entry.waiting);
        let tries = waiting.retransmits.max(waiting.probes) as u8;
        let mut row =
            vec![family_of(ends[0].ip()) as u8, entry.state as u8, waiting.timer as u8, tries];
        row.extend(ends.iter().flat_map(|end| end.port().to_be_bytes()));
        for end in ends {
            row.extend(octets(end.ip()).into_iter().chain([0; 12]).take(16));
        }
        row.extend(common.options.device.unwrap_or(0).to_le_bytes());
        row.extend(entry.id.number().to_le_bytes());
        let left_ms = waiting.due_ns.saturating_sub(self.wire.now_ns) / MILLISECOND_NS;
        let (unread, unsent) = (entry.receive_queue as u32, entry.send_queue as u32);
        let figures = [left_ms as u32, unread, unsent, entry.uid, entry.inode as u32];
        row.extend(bytemuck::bytes_of(&figures));
        attribute(&mut row, INET_DIAG_SHUTDOWN, &[shut_bits(common)]);
        if common.is_ipv6 && entry.peer.is_none() {
            attribute(&mut row, INET_DIAG_SKV6ONLY, &[common.options.ipv6_only.into()]);
        }
        let is_asked = |kind: u16| extensions >> (kind - 1) & 1 == 1;
        if is_asked(INET_DIAG_SKMEMINFO) {
            attribute(
                &mut row,
                INET_DIAG_SKMEMINFO,
                bytemuck::bytes_of(&self.memory_use(entry.id)),
            );
        }
        if is_asked(INET_DIAG_INFO) && entry.family == Family::Tcp {
            let info = self.tcp_info(self.wire.now_ns, entry.id);
            attribute(&mut row, INET_DIAG_INFO, bytemuck::bytes_of(&info));
        }
        if is_asked(INET_DIAG_CONG) && entry.family == Family::Tcp {
            attribute(&mut row, INET_DIAG_CONG, &text(common.options.congestion_control));
        }
        row
    }

    fn unix_rows(&self, host: HostId, request: &Request) -> Result<Vec<Row>> {
        let (states, inode, shown) = (request.word(4)?, request.word(8)?, request.word(12)?);
        let mut entries = self.list(host, Family::Unix);
        entries.retain(|entry| match request.is_dump() {
            true => entry.inode != 0 && states >> entry.state as u32 & 1 == 1,
            false => entry.inode == inode.into(),
        });
        Ok(entries.iter().map(|entry| self.unix_row(entry, shown)).collect())
    }

    /// A `unix_diag_msg`, and the attributes that have their bit in `shown`.
    fn unix_row(&self, entry: &Entry, shown: u32) -> Row {
        let mut row = vec![AF_UNIX as u8, entry.socket_type as u8, entry.state as u8, 0];
        row.extend((entry.inode as u32).to_le_bytes());
        row.extend(entry.id.number().to_le_bytes());
        let words = |words: &[u32]| bytemuck::cast_slice(words).to_vec();
        let inode_of = |peer: SocketId| self.sockets[peer].common.inode as u32;
        let queues = [entry.receive_queue as u32, entry.send_queue as u32];
        let offers = [
            (0, UNIX_DIAG_NAME, entry.unix_name()),
            (2, UNIX_DIAG_PEER, self.sockets.live_peer(entry.id).map(|it| words(&[inode_of(it)]))),
            (4, UNIX_DIAG_RQLEN, Some(words(&queues))),
            (5, UNIX_DIAG_MEMINFO, Some(words(&self.memory_use(entry.id)))),
            (6, UNIX_DIAG_UID, Some(words(&[entry.uid]))),
        ];
        for (_, kind, value) in offers.iter().filter(|offer| shown >> offer.0 & 1 == 1) {
            value.iter().for_each(|value| attribute(&mut row, *kind, value));
        }
        attribute(&mut row, UNIX_DIAG_SHUTDOWN, &[shut_bits(&self.sockets[entry.id].common)]);
        row
    }
}

fn shut_bits(common: &Common) -> u8 {
    u8::from(common.read_shut) | u8::from(common.write_shut) << 1
}

/// Runs a filter. Each `inet_diag_bc_op` has a code, and how far to jump if its test holds and if
/// not. A socket passes if the last jump lands exactly on the end.
fn passes(mut program: &[u8], common: &Common, ends: [SocketAddr; 2]) -> Result<bool> {
    let [local, remote] = ends;
    while !program.is_empty() {
        let [code, yes, low, high] = field(program, 0)?;
        let port = || field(program, 6).map(u16::from_le_bytes);
        let holds = match code {
            0 => true,
            1 => false,
            2 => local.port() >= port()?,
            3 => local.port() <= port()?,
            4 => remote.port() >= port()?,
            5 => remote.port() <= port()?,
            6 => common.binding.asked.port() == 0,
            7 => is_within(local, &program[4..])?,
            8 => is_within(remote, &program[4..])?,
            9 => common.options.device.unwrap_or(0) == u32::from_le_bytes(field(program, 4)?),
            10 => return fail(EPERM),
            11 => local.port() == port()?,
            12 => remote.port() == port()?,
            _ => return fail(EINVAL),
        };
        let jump = if holds { yes.into() } else { usize::from(u16::from_le_bytes([low, high])) };
        match program.get(jump..) {
            _ if jump < 4 => return fail(EINVAL),
            Some(rest) => program = rest,
            None => return Ok(false),
        }
    }
    Ok(true)
}

/// Tests an `inet_diag_hostcond`: a family, the length of a prefix, a port or -1, and an address.
fn is_within(end: SocketAddr, condition: &[u8]) -> Result<bool> {
    let [family, prefix] = field(condition, 0)?;
    let has_port = [-1, end.port().into()].contains(&i32::from_le_bytes(field(condition, 4)?));
    if i32::from(family) == AF_UNSPEC {
        return Ok(has_port);
    }
    let network = IpNet::new(ip_from(family.into(), &condition[8..])?, prefix);
    let network = network.map_err(|_| Error::Errno(EINVAL))?;
    Ok(has_port && (network.contains(&end.ip()) || network.contains(&end.ip().to_canonical())))
}
