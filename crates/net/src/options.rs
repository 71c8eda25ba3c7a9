//! `setsockopt` and `getsockopt`.

use std::collections::BTreeMap;

use libc::{
    EDOM, EINVAL, ENOPROTOOPT, EOPNOTSUPP, SOL_IP, SOL_IPV6, SOL_NETLINK, SOL_SOCKET, SOL_TCP,
    SOL_UDP,
};

use crate::error::{Error, Result, fail, unsupported};
use crate::host::BUFFER_BYTES;
use crate::network::Network;
use crate::socket::{Common, Credentials, Family, SocketId};
use crate::tcp::MSS;
use crate::wire::SECOND_NS;

const SO_INCOMING_NAPI_ID: i32 = 56;
/// Linux grows TCP buffers on demand unless the program sets them. These stand for grown ones.
const TCP_SEND_CAPACITY: usize = 2 << 20;
const TCP_RECEIVE_CAPACITY: usize = 1 << 20;
/// Longer timeouts count as none, which keeps sums of times from overflowing.
const TIMEOUT_SECONDS_MAX: u64 = u32::MAX as u64;

/// An option that is kept and read back. Most only shape packets, which programs cannot see here.
struct Hint {
    default: i32,
    flag: bool,
}

fn hint(level: i32, name: i32) -> Option<Hint> {
    let (default, flag) = match (level, name) {
        (SOL_TCP, libc::TCP_NODELAY | libc::TCP_CORK) => (0, true),
        (SOL_TCP, libc::TCP_QUICKACK) => (1, true),
        // No call sends urgent data, so there is none to place.
        (SOL_SOCKET, libc::SO_OOBINLINE) => (0, true),
        (SOL_SOCKET, libc::SO_PRIORITY) | (SOL_IP, libc::IP_TOS) => (0, false),
        (SOL_IP, libc::IP_TTL) | (SOL_IPV6, libc::IPV6_UNICAST_HOPS) => (64, false),
        (SOL_SOCKET, libc::SO_PASSCRED) => (0, true),
        (SOL_IP, libc::IP_PKTINFO | libc::IP_RECVTTL | libc::IP_RECVTOS) => (0, true),
        (SOL_IPV6, libc::IPV6_RECVPKTINFO | libc::IPV6_RECVHOPLIMIT | libc::IPV6_RECVTCLASS) => {
            (0, true)
        }
        (SOL_IPV6, libc::IPV6_TCLASS) => (0, false),
        (SOL_IPV6, libc::IPV6_MTU_DISCOVER | libc::IPV6_MULTICAST_HOPS) => (1, false),
        (SOL_IPV6, libc::IPV6_MULTICAST_ALL | libc::IPV6_MULTICAST_LOOP) => (1, true),
        (SOL_IP, libc::IP_MTU_DISCOVER | libc::IP_MULTICAST_TTL) => (1, false),
        (SOL_IP, libc::IP_MULTICAST_ALL | libc::IP_MULTICAST_LOOP) => (1, true),
        _ => return None,
    };
    Some(Hint { default, flag })
}

/// What Linux keeps of a number for a hint. `None` asks for the default.
fn hint_value(level: i32, name: i32, value: i32) -> Result<Option<i32>> {
    let allowed = match (level, name) {
        (SOL_SOCKET, _) => return Ok(Some(value)),
        (SOL_IP, libc::IP_TOS) => return Ok(Some(value & 0xff)),
        (SOL_IP, libc::IP_MTU_DISCOVER) | (SOL_IPV6, libc::IPV6_MTU_DISCOVER) => 0..=5,
        _ if value == -1 => return Ok(None),
        (SOL_IP, libc::IP_TTL) => 1..=255,
        _ => 0..=255,
    };
    if allowed.contains(&value) { Ok(Some(value)) } else { fail(EINVAL) }
}

#[derive(Clone)]
pub(crate) struct Options {
    pub reuse_address: bool,
    pub reuse_port: bool,
    pub broadcast: bool,
    pub ipv6_only: bool,
    pub receive_errors: bool,
    pub keep_alive: bool,
    pub keep_idle_s: u32,
    pub keep_interval_s: u32,
    pub keep_count: u32,
    pub syn_retries: u32,
    /// 0 leaves the decision to the retry limits.
    pub user_timeout_ms: u32,
    pub linger: bool,
    pub linger_s: i32,
    pub receive_timeout_ns: Option<u64>,
    pub send_timeout_ns: Option<u64>,
    send_buffer: Option<usize>,
    receive_buffer: Option<usize>,
    hints: BTreeMap<(i32, i32), i32>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            reuse_address: false,
            reuse_port: false,
            broadcast: false,
            ipv6_only: false,
            receive_errors: false,
            keep_alive: false,
            keep_idle_s: 7200,
            keep_interval_s: 75,
            keep_count: 9,
            syn_retries: 6,
            user_timeout_ms: 0,
            linger: false,
            linger_s: 0,
            receive_timeout_ns: None,
            send_timeout_ns: None,
            send_buffer: None,
            receive_buffer: None,
            hints: BTreeMap::new(),
        }
    }
}

impl Options {
    pub fn hint(&self, level: i32, name: i32) -> Option<i32> {
        let default = hint(level, name)?.default;
        Some(self.hints.get(&(level, name)).copied().unwrap_or(default))
    }

    pub fn inherit_hint(&mut self, parent: &Self, level: i32, name: i32) {
        self.hints.extend(parent.hints.get_key_value(&(level, name)));
    }

    fn set(&mut self, level: i32, name: i32, value: &[u8]) -> Result<()> {
        let int = match value {
            // IP options also take a single byte.
            [byte] if level == SOL_IP => i32::from(*byte),
            _ => i32::from_le_bytes(field(value, 0)?),
        };
        let within =
            |min, max| if (min..=max).contains(&int) { Ok(int as u32) } else { fail(EINVAL) };
        // Linux doubles the size, to leave room for its own records.
        let buffer = |min| Some(((int as u32 as usize).min(BUFFER_BYTES) * 2).max(min));
        match (level, name) {
            (SOL_SOCKET, libc::SO_REUSEADDR) => self.reuse_address = int != 0,
            (SOL_SOCKET, libc::SO_REUSEPORT) => self.reuse_port = int != 0,
            (SOL_SOCKET, libc::SO_BROADCAST) => self.broadcast = int != 0,
            (SOL_SOCKET, libc::SO_KEEPALIVE) => self.keep_alive = int != 0,
            (SOL_SOCKET, libc::SO_SNDBUF) => self.send_buffer = buffer(4608),
            (SOL_SOCKET, libc::SO_RCVBUF) => self.receive_buffer = buffer(2304),
            (SOL_SOCKET, libc::SO_RCVTIMEO) => self.receive_timeout_ns = decode_timeout(value)?,
            (SOL_SOCKET, libc::SO_SNDTIMEO) => self.send_timeout_ns = decode_timeout(value)?,
            (SOL_SOCKET, libc::SO_LINGER) => {
                let seconds = i32::from_le_bytes(field(value, 4)?);
                self.linger = int != 0;
                if self.linger {
                    self.linger_s = seconds;
                }
            }
            (SOL_SOCKET, libc::SO_RCVLOWAT) if matches!(int, 0 | 1) => {}
            (
                SOL_SOCKET,
                libc::SO_TYPE
                | libc::SO_DOMAIN
                | libc::SO_PROTOCOL
                | libc::SO_ERROR
                | libc::SO_ACCEPTCONN
                | libc::SO_PEERCRED
                | libc::SO_SNDLOWAT,
            ) => return fail(ENOPROTOOPT),
            (SOL_IP, libc::IP_RECVERR) | (SOL_IPV6, libc::IPV6_RECVERR) => {
                self.receive_errors = int != 0
            }
            (SOL_IPV6, libc::IPV6_V6ONLY) => self.ipv6_only = int != 0,
            (SOL_TCP, libc::TCP_KEEPIDLE) => self.keep_idle_s = within(1, 32767)?,
            (SOL_TCP, libc::TCP_KEEPINTVL) => self.keep_interval_s = within(1, 32767)?,
            (SOL_TCP, libc::TCP_KEEPCNT) => self.keep_count = within(1, 127)?,
            (SOL_TCP, libc::TCP_SYNCNT) => self.syn_retries = within(1, 127)?,
            (SOL_TCP, libc::TCP_USER_TIMEOUT) => self.user_timeout_ms = within(0, i32::MAX)?,
            _ => {
                let Some(hint) = hint(level, name) else { return unknown("setting", level, name) };
                let value = match int {
                    _ if hint.flag => i32::from(int != 0),
                    _ => hint_value(level, name, int)?.unwrap_or(hint.default),
                };
                self.hints.insert((level, name), value);
            }
        }
        Ok(())
    }
}

impl Common {
    pub(crate) fn send_capacity(&self) -> usize {
        self.buffer_size(self.options.send_buffer, TCP_SEND_CAPACITY)
    }

    pub(crate) fn receive_capacity(&self) -> usize {
        self.buffer_size(self.options.receive_buffer, TCP_RECEIVE_CAPACITY)
    }

    fn buffer_size(&self, chosen: Option<usize>, for_tcp: usize) -> usize {
        chosen.unwrap_or(if self.family == Family::Tcp { for_tcp } else { BUFFER_BYTES })
    }

    fn has_level(&self, level: i32) -> bool {
        matches!(
            (self.family, level),
            (_, SOL_SOCKET)
                | (Family::Tcp, SOL_IP | SOL_TCP)
                | (Family::Udp, SOL_IP | SOL_UDP)
                | (Family::Netlink, SOL_NETLINK)
        ) || self.is_ipv6 && level == SOL_IPV6
    }

    fn integer_option(&mut self, level: i32, name: i32) -> Result<i32> {
        let options = &self.options;
        Ok(match (level, name) {
            (SOL_SOCKET, libc::SO_ERROR) => self.error.take().unwrap_or(0),
            (SOL_SOCKET, libc::SO_TYPE) => self.socket_type,
            (SOL_SOCKET, libc::SO_PROTOCOL) => self.protocol(),
            (SOL_SOCKET, libc::SO_DOMAIN) => match self.family {
                _ if self.is_ipv6 => libc::AF_INET6,
                Family::Tcp | Family::Udp => libc::AF_INET,
                Family::Unix => libc::AF_UNIX,
                Family::Netlink => libc::AF_NETLINK,
            },
            (SOL_SOCKET, libc::SO_REUSEADDR) => options.reuse_address.into(),
            (SOL_SOCKET, libc::SO_REUSEPORT) => options.reuse_port.into(),
            (SOL_SOCKET, libc::SO_BROADCAST) => options.broadcast.into(),
            (SOL_SOCKET, libc::SO_KEEPALIVE) => options.keep_alive.into(),
            (SOL_SOCKET, libc::SO_SNDBUF) => self.send_capacity() as i32,
            (SOL_SOCKET, libc::SO_RCVBUF) => self.receive_capacity() as i32,
            (SOL_SOCKET, libc::SO_RCVLOWAT | libc::SO_SNDLOWAT) => 1,
            (SOL_SOCKET, SO_INCOMING_NAPI_ID) => 0,
            (SOL_IP, libc::IP_RECVERR) | (SOL_IPV6, libc::IPV6_RECVERR) => {
                options.receive_errors.into()
            }
            (SOL_IPV6, libc::IPV6_V6ONLY) => options.ipv6_only.into(),
            (SOL_TCP, libc::TCP_MAXSEG) => MSS as i32,
            (SOL_TCP, libc::TCP_KEEPIDLE) => options.keep_idle_s as i32,
            (SOL_TCP, libc::TCP_KEEPINTVL) => options.keep_interval_s as i32,
            (SOL_TCP, libc::TCP_KEEPCNT) => options.keep_count as i32,
            (SOL_TCP, libc::TCP_SYNCNT) => options.syn_retries as i32,
            (SOL_TCP, libc::TCP_USER_TIMEOUT) => options.user_timeout_ms as i32,
            _ => options.hint(level, name).map_or_else(|| unknown("reading", level, name), Ok)?,
        })
    }
}

impl Network {
    pub fn set_option(
        &mut self,
        now_ns: u64,
        id: SocketId,
        level: i32,
        name: i32,
        value: &[u8],
    ) -> Result<()> {
        let common = &mut self.sockets[id].common;
        if !common.has_level(level) {
            return fail(if common.family == Family::Unix { EOPNOTSUPP } else { ENOPROTOOPT });
        }
        if (level, name) == (SOL_IPV6, libc::IPV6_V6ONLY) && common.binding.address.port() != 0 {
            return fail(EINVAL);
        }
        let kept_alive = common.options.keep_alive;
        common.options.set(level, name, value)?;
        let keep_alive_began = common.options.keep_alive && !kept_alive;
        self.at(now_ns, |network| network.tcp_options_changed(id, keep_alive_began));
        Ok(())
    }

    /// The whole value. Reading `SO_ERROR` clears it.
    pub fn get_option(&mut self, id: SocketId, level: i32, name: i32) -> Result<Vec<u8>> {
        let common = &self.sockets[id].common;
        if !common.has_level(level) {
            let netlink = common.family == Family::Netlink;
            return fail(if netlink { ENOPROTOOPT } else { EOPNOTSUPP });
        }
        let options = &common.options;
        Ok(match (level, name) {
            (SOL_SOCKET, libc::SO_RCVTIMEO) => encode_timeout(options.receive_timeout_ns),
            (SOL_SOCKET, libc::SO_SNDTIMEO) => encode_timeout(options.send_timeout_ns),
            (SOL_SOCKET, libc::SO_LINGER) => {
                [options.linger.into(), options.linger_s].map(i32::to_le_bytes).concat()
            }
            (SOL_SOCKET, libc::SO_ACCEPTCONN) => {
                i32::from(self.sockets[id].is_listening()).to_le_bytes().to_vec()
            }
            (SOL_SOCKET, libc::SO_PEERCRED) => {
                let nobody = Credentials { pid: 0, uid: u32::MAX, gid: u32::MAX };
                let peer = self.peer_credentials(id).unwrap_or(nobody);
                [peer.pid, peer.uid, peer.gid].map(u32::to_le_bytes).concat()
            }
            (SOL_IP, libc::IP_OPTIONS) => Vec::new(),
            _ => self.sockets[id].common.integer_option(level, name)?.to_le_bytes().to_vec(),
        })
    }
}

fn unknown<T>(verb: &str, level: i32, name: i32) -> Result<T> {
    unsupported(format!("{verb} socket option {name} at level {level}"), ENOPROTOOPT)
}

fn field<const N: usize>(value: &[u8], offset: usize) -> Result<[u8; N]> {
    value.get(offset..).and_then(<[u8]>::first_chunk).copied().ok_or(Error::Errno(EINVAL))
}

fn decode_timeout(timeval: &[u8]) -> Result<Option<u64>> {
    let seconds = i64::from_le_bytes(field(timeval, 0)?);
    let microseconds = u64::from_le_bytes(field(timeval, 8)?);
    if microseconds >= 1_000_000 {
        return fail(EDOM);
    }
    Ok(match u64::try_from(seconds) {
        // Linux takes a negative time to mean "never wait".
        Err(_) => Some(0),
        Ok(0) if microseconds == 0 => None,
        Ok(seconds) if seconds > TIMEOUT_SECONDS_MAX => None,
        Ok(seconds) => Some(seconds * SECOND_NS + microseconds * 1000),
    })
}

fn encode_timeout(timeout_ns: Option<u64>) -> Vec<u8> {
    let timeout_ns = timeout_ns.unwrap_or(0);
    [timeout_ns / SECOND_NS, timeout_ns % SECOND_NS / 1000].map(u64::to_le_bytes).concat()
}
