//! `getsockopt`.

use libc::*;

use super::catalog::{self, ICMP_FILTER, Kind};
use super::lacking;
use crate::error::{Error, Result, fail};
use crate::network::Network;
use crate::socket::{Common, Credentials, Family, SocketId};
use crate::tcp::handshake_seconds;
use crate::wire::SECOND_NS;

/// The room that Linux has for the name of a congestion control.
const NAME_BYTES: usize = 16;

impl Network {
    /// The whole value. Reading `SO_ERROR` clears it.
    pub fn get_option(
        &mut self,
        now_ns: u64,
        id: SocketId,
        level: i32,
        name: i32,
    ) -> Result<Vec<u8>> {
        let common = &self.sockets[id].common;
        if !common.has_level(level) {
            let netlink = common.family == Family::Netlink;
            return fail(if netlink { ENOPROTOOPT } else { EOPNOTSUPP });
        }
        match catalog::find(level, name) {
            None | Some((_, Kind::Membership)) => return fail(ENOPROTOOPT),
            Some((label, Kind::Missing)) => return lacking(label),
            Some(_) => {}
        }
        if let Some(value) = self.structure(now_ns, id, level, name)? {
            return Ok(value);
        }
        let value = match (level, name) {
            (SOL_SOCKET, SO_ERROR) => self.sockets[id].common.error.take().unwrap_or(0),
            (SOL_SOCKET, SO_ACCEPTCONN) => self.sockets[id].is_listening().into(),
            (SOL_TCP, TCP_MAXSEG) => self.tcp_info(now_ns, id).snd_mss as i32,
            (SOL_IP, IP_MTU) | (SOL_IPV6, IPV6_MTU) => self.path_mtu(id)? as i32,
            _ => common.integer_option(level, name),
        };
        Ok(value.to_le_bytes().into())
    }

    /// The value of an option that is no `int`.
    fn structure(&self, now: u64, id: SocketId, level: i32, name: i32) -> Result<Option<Vec<u8>>> {
        let common = &self.sockets[id].common;
        let options = &common.options;
        Ok(Some(match (level, name) {
            (SOL_SOCKET, SO_RCVTIMEO | SO_RCVTIMEO_NEW) => timeval(options.receive_timeout_ns),
            (SOL_SOCKET, SO_SNDTIMEO | SO_SNDTIMEO_NEW) => timeval(options.send_timeout_ns),
            (SOL_SOCKET, SO_LINGER) => {
                [options.linger.into(), options.linger_s].map(i32::to_le_bytes).concat()
            }
            (SOL_SOCKET, SO_PEERCRED) => {
                let nobody = Credentials { uid: u32::MAX, gid: u32::MAX, ..Default::default() };
                let peer = self.peer_credentials(id).unwrap_or(nobody);
                [peer.pid, peer.uid, peer.gid].map(u32::to_le_bytes).concat()
            }
            (SOL_SOCKET, SO_PEERNAME) => self.peer_address(id)?.encode(),
            (SOL_SOCKET, SO_COOKIE) => id.number().to_le_bytes().into(),
            (SOL_SOCKET, SO_NETNS_COOKIE) => (common.host.0 + 1).to_le_bytes().into(),
            (SOL_SOCKET, SO_MAX_PACING_RATE) => {
                options.pacing_bytes_per_second.to_le_bytes().into()
            }
            (SOL_SOCKET, SO_MEMINFO) => self.memory_use(id).map(u32::to_le_bytes).concat(),
            (SOL_SOCKET, SO_BINDTODEVICE) => match options.device {
                None => Vec::new(),
                Some(index) => {
                    let interface = self.hosts[common.host.0].interface(index);
                    [interface.ok_or(Error::Errno(ENODEV))?.name.as_bytes(), &[0]].concat()
                }
            },
            (SOL_TCP, TCP_INFO) => bytemuck::bytes_of(&self.tcp_info(now, id)).into(),
            (SOL_TCP, TCP_CONGESTION) => {
                format!("{:\0<NAME_BYTES$}", options.congestion_control).into()
            }
            (SOL_TCP, TCP_ULP | TCP_CC_INFO) | (SOL_IP, IP_OPTIONS) => Vec::new(),
            (SOL_IP, IP_MULTICAST_IF) => options.multicast_address.octets().into(),
            (SOL_RAW, ICMP_FILTER) => options.icmp_filter[..4].into(),
            (SOL_ICMPV6, _) => options.icmp_filter.into(),
            (SOL_NETLINK, NETLINK_LIST_MEMBERSHIPS) => self.netlink_groups(id).to_le_bytes().into(),
            _ => return Ok(None),
        }))
    }
}

impl Common {
    fn integer_option(&self, level: i32, name: i32) -> i32 {
        let options = &self.options;
        match (level, name) {
            (SOL_SOCKET, SO_TYPE) => self.socket_type,
            (SOL_SOCKET, SO_PROTOCOL) => self.protocol,
            (SOL_SOCKET, SO_DOMAIN) => match self.family {
                _ if self.is_ipv6 => AF_INET6,
                Family::Unix => AF_UNIX,
                Family::Netlink => AF_NETLINK,
                _ => AF_INET,
            },
            (SOL_SOCKET, SO_REUSEADDR) => options.reuse_address.into(),
            (SOL_SOCKET, SO_REUSEPORT) => options.reuse_port.into(),
            (SOL_SOCKET, SO_BROADCAST) => options.broadcast.into(),
            (SOL_SOCKET, SO_KEEPALIVE) => options.keep_alive.into(),
            (SOL_SOCKET, SO_SNDBUF) => self.send_capacity() as i32,
            (SOL_SOCKET, SO_RCVBUF) => self.receive_capacity() as i32,
            (SOL_SOCKET, SO_RCVLOWAT) => self.low_water() as i32,
            (SOL_SOCKET, SO_SNDLOWAT) => 1,
            (SOL_SOCKET, SO_BINDTOIFINDEX) => options.device.unwrap_or(0) as i32,
            (SOL_SOCKET, _) if options.timestamp == Some(name) => 1,
            (SOL_IP, IP_RECVERR) | (SOL_IPV6, IPV6_RECVERR) => options.receive_errors.into(),
            (SOL_IPV6, IPV6_V6ONLY) => options.ipv6_only.into(),
            (SOL_RAW, IPV6_CHECKSUM) => 2,
            (SOL_TCP, TCP_KEEPIDLE) => options.keep_idle_s as i32,
            (SOL_TCP, TCP_KEEPINTVL) => options.keep_interval_s as i32,
            (SOL_TCP, TCP_KEEPCNT) => options.keep_count as i32,
            (SOL_TCP, TCP_SYNCNT) => options.syn_retries as i32,
            (SOL_TCP, TCP_USER_TIMEOUT) => options.user_timeout_ms as i32,
            (SOL_TCP, TCP_DEFER_ACCEPT) => handshake_seconds(options.defer_timeouts),
            _ => options.number(level, name),
        }
    }
}

fn timeval(timeout_ns: Option<u64>) -> Vec<u8> {
    let timeout_ns = timeout_ns.unwrap_or(0);
    [timeout_ns / SECOND_NS, timeout_ns % SECOND_NS / 1000].map(u64::to_le_bytes).concat()
}
