//! `setsockopt`.

use std::net::Ipv4Addr;

use libc::*;

use super::catalog::{self, ICMP_FILTER, Kind};
use super::{field, lacking};
use crate::error::{Error, Result, fail};
use crate::host::Host;
use crate::network::Network;
use crate::settings::{BUFFER_BYTES, CONGESTION_CONTROLS, SOMAXCONN};
use crate::socket::{Common, Family, Role, SocketId};
use crate::tcp::handshake_seconds;
use crate::wire::SECOND_NS;

/// Longer timeouts count as none, which keeps sums of times from overflowing.
const TIMEOUT_SECONDS_MAX: u64 = u32::MAX as u64;
const WINDOW_CLAMP_MIN: i32 = 1152;

impl Network {
    pub fn set_option(
        &mut self,
        now_ns: u64,
        id: SocketId,
        level: i32,
        name: i32,
        value: &[u8],
    ) -> Result<()> {
        let socket = &mut self.sockets[id];
        let common = &mut socket.common;
        if !common.has_level(level) {
            return fail(if common.family == Family::Unix { EOPNOTSUPP } else { ENOPROTOOPT });
        }
        let (label, kind) = catalog::find(level, name).ok_or(Error::Errno(ENOPROTOOPT))?;
        let kept_alive = common.options.keep_alive;
        match (kind, level, name) {
            (Kind::Membership, ..) => return self.change_membership(id, level, name, value),
            (Kind::ReadOnly, ..) => return fail(ENOPROTOOPT),
            (Kind::Missing, ..) => return lacking(label),
            (Kind::Special, SOL_NETLINK, _) => {
                return self.netlink_subscribe(id, name, integer(level, value)?);
            }
            (_, SOL_TCP, TCP_FASTOPEN | TCP_FASTOPEN_CONNECT)
                if matches!(socket.role, Role::Connection(_)) =>
            {
                return fail(EINVAL);
            }
            (Kind::Special, ..) => {
                common.set_special(&self.hosts[common.host.0], level, name, value)?;
            }
            _ => common.set_number((label, kind), level, name, integer(level, value)?)?,
        }
        let keep_alive_began = common.options.keep_alive && !kept_alive;
        self.at(now_ns, |network| match (level, name) {
            (SOL_UDP, UDP_CORK) => network.uncork_datagram(id),
            _ => network.tcp_option_changed(id, (level, name), keep_alive_began),
        });
        Ok(())
    }
}

impl Common {
    fn set_number(&mut self, entry: (&str, Kind), level: i32, name: i32, int: i32) -> Result<()> {
        let takes_privilege = match (level, name) {
            (SOL_SOCKET, SO_MARK) => true,
            (SOL_SOCKET, SO_PRIORITY) => !(0..=6).contains(&int),
            (SOL_IP, IP_TRANSPARENT) | (SOL_IPV6, IPV6_TRANSPARENT) => int != 0,
            _ => false,
        };
        if takes_privilege && !self.credentials.may_use_raw {
            return fail(EPERM);
        }
        let int = match (level, name) {
            (SOL_TCP, TCP_LINGER2) => int.clamp(-1, 120),
            (SOL_TCP, TCP_FASTOPEN) => int.min(SOMAXCONN as i32),
            (SOL_SOCKET, SO_ZEROCOPY) if !matches!(self.family, Family::Tcp | Family::Udp) => {
                return fail(EOPNOTSUPP);
            }
            _ => int,
        };
        let kept = match entry.1 {
            Kind::Flag(_) => (int != 0).into(),
            Kind::Number(default, ..) if (level, name, int) == (SOL_TCP, TCP_LINGER2, 0) => default,
            Kind::Number(_, min, max) => within(int, min, max)? as i32,
            Kind::Byte(default, _) if int == -1 => default,
            Kind::Byte(_, min) => within(int, min, 255)? as i32,
            Kind::Privileged if (level, name) != (SOL_SOCKET, SO_DEBUG) => return fail(EPERM),
            Kind::Privileged if int != 0 => return fail(EACCES),
            _ if int != 0 => return lacking(entry.0),
            _ => 0,
        };
        self.options.numbers.insert((level, name), kept);
        Ok(())
    }

    fn set_special(&mut self, host: &Host, level: i32, name: i32, value: &[u8]) -> Result<()> {
        match level {
            SOL_SOCKET => self.set_at_socket(host, name, value),
            SOL_TCP => self.set_at_tcp(name, value),
            _ => self.set_at_ip(host, level, name, value),
        }
    }

    fn set_at_socket(&mut self, host: &Host, name: i32, value: &[u8]) -> Result<()> {
        if name == SO_BINDTODEVICE {
            let named = host.interfaces.iter().find(|it| it.name.as_bytes() == text(value));
            let index = named.map(|it| it.index).or(text(value).is_empty().then_some(0));
            return self.bind_to_device(index.ok_or(Error::Errno(ENODEV))?);
        }
        let (int, options) = (integer(SOL_SOCKET, value)?, &mut self.options);
        // Linux doubles the size, to leave room for its own records.
        let buffer = |min| Some(((int as u32 as usize).min(BUFFER_BYTES) * 2).max(min));
        match name {
            SO_REUSEADDR => options.reuse_address = int != 0,
            SO_REUSEPORT => options.reuse_port = int != 0,
            SO_BROADCAST => options.broadcast = int != 0,
            SO_KEEPALIVE => options.keep_alive = int != 0,
            SO_SNDBUF => options.send_buffer = buffer(4608),
            SO_RCVBUF => options.receive_buffer = buffer(2304),
            SO_RCVTIMEO | SO_RCVTIMEO_NEW => options.receive_timeout_ns = decode_timeout(value)?,
            SO_SNDTIMEO | SO_SNDTIMEO_NEW => options.send_timeout_ns = decode_timeout(value)?,
            SO_LINGER => {
                let seconds = i32::from_le_bytes(field(value, 4)?);
                options.linger = int != 0;
                if options.linger {
                    options.linger_s = seconds;
                }
            }
            SO_RCVLOWAT => _ = options.numbers.insert((SOL_SOCKET, name), int),
            SO_BINDTOIFINDEX => self.bind_to_device(within(int, 0, i32::MAX)?)?,
            SO_TIMESTAMP | SO_TIMESTAMPNS | SO_TIMESTAMP_NEW | SO_TIMESTAMPNS_NEW => {
                options.timestamp = (int != 0).then_some(name);
            }
            SO_MAX_PACING_RATE => {
                let narrow = if int == -1 { u64::MAX } else { (int as u32).into() };
                options.pacing_bytes_per_second =
                    field(value, 0).map_or(narrow, u64::from_le_bytes);
            }
            // Linux ignores `SO_BSDCOMPAT`.
            _ => {}
        }
        Ok(())
    }

    /// Anyone may choose a device, but only once.
    fn bind_to_device(&mut self, index: u32) -> Result<()> {
        if self.options.device.is_some() && !self.credentials.may_use_raw {
            return fail(EPERM);
        }
        self.options.device = (index != 0).then_some(index);
        Ok(())
    }

    fn set_at_tcp(&mut self, name: i32, value: &[u8]) -> Result<()> {
        let options = &mut self.options;
        // Other algorithms, and TLS in the kernel, are modules that a container cannot load.
        if matches!(name, TCP_CONGESTION | TCP_ULP) {
            field::<1>(value, 0)?;
            let mut known = CONGESTION_CONTROLS.into_iter().filter(|_| name == TCP_CONGESTION);
            let found = known.find(|it| it.as_bytes() == text(value));
            options.congestion_control = found.ok_or(Error::Errno(ENOENT))?;
            return Ok(());
        }
        let int = integer(SOL_TCP, value)?;
        match name {
            TCP_KEEPIDLE => options.keep_idle_s = within(int, 1, 32767)?,
            TCP_KEEPINTVL => options.keep_interval_s = within(int, 1, 32767)?,
            TCP_KEEPCNT => options.keep_count = within(int, 1, 127)?,
            TCP_SYNCNT => options.syn_retries = within(int, 1, 127)?,
            TCP_USER_TIMEOUT => options.user_timeout_ms = within(int, 0, i32::MAX)?,
            TCP_DEFER_ACCEPT => {
                let is_enough = |&timeouts: &u32| handshake_seconds(timeouts) >= int;
                options.defer_timeouts = (0..255).find(is_enough).unwrap_or(255);
            }
            _ if int == 0 => _ = options.numbers.remove(&(SOL_TCP, name)),
            TCP_MAXSEG => {
                options.numbers.insert((SOL_TCP, name), within(int, 88, 32767)? as i32);
            }
            _ => _ = options.numbers.insert((SOL_TCP, name), int.max(WINDOW_CLAMP_MIN)),
        }
        Ok(())
    }

    fn set_at_ip(&mut self, host: &Host, level: i32, name: i32, value: &[u8]) -> Result<()> {
        let (int, options) = (integer(level, value), &mut self.options);
        match (level, name) {
            (SOL_IP, IP_TOS) => _ = options.numbers.insert((level, name), int? & 0xff),
            (SOL_IP, IP_OPTIONS) if value.is_empty() => {}
            (SOL_IP, IP_OPTIONS) => return lacking("IP_OPTIONS"),
            (SOL_IP, IP_RECVERR) | (SOL_IPV6, IPV6_RECVERR) => {
                options.receive_errors = int? != 0;
                if !options.receive_errors {
                    self.errors.clear();
                }
            }
            (SOL_IP, IP_MULTICAST_IF) if self.family != Family::Tcp => {
                // It takes an address, an `ip_mreq` or an `ip_mreqn`.
                let address = Ipv4Addr::from(field(value, if value.len() < 8 { 0 } else { 4 })?);
                let index = match field(value, 8).map_or(0, u32::from_le_bytes) {
                    0 if address.is_unspecified() => Some(0),
                    0 => host.interface_with(address.into()).map(|it| it.index),
                    index => host.interface(index).map(|it| it.index),
                };
                let index = index.ok_or(Error::Errno(EADDRNOTAVAIL))?;
                options.numbers.insert((level, name), index as i32);
                options.multicast_address = address;
            }
            (SOL_IPV6, IPV6_MULTICAST_IF) if self.family == Family::Tcp => {
                return fail(ENOPROTOOPT);
            }
            (SOL_IPV6, IPV6_MULTICAST_IF) => match int? {
                index if index != 0 && host.interface(index as u32).is_none() => {
                    return fail(ENODEV);
                }
                index => _ = options.numbers.insert((level, name), index),
            },
            (SOL_IPV6, IPV6_V6ONLY) if self.binding.address.port() == 0 => {
                options.ipv6_only = int? != 0;
            }
            (SOL_IPV6, IPV6_MTU) => return lacking("IPV6_MTU"),
            (SOL_RAW, ICMP_FILTER) if self.is_ipv6 => return fail(ENOPROTOOPT),
            (SOL_RAW, ICMP_FILTER) | (SOL_ICMPV6, _) => {
                let len = value.len().min(if level == SOL_RAW { 4 } else { 32 });
                options.icmp_filter[..len].copy_from_slice(&value[..len]);
            }
            // ICMPv6 always has its checksum there.
            (SOL_RAW, IPV6_CHECKSUM) if self.is_ipv6 && int == Ok(2) => {}
            _ => return fail(EINVAL),
        }
        Ok(())
    }
}

fn integer(level: i32, value: &[u8]) -> Result<i32> {
    match value {
        // IP options also take a single byte.
        [byte] if level == SOL_IP => Ok((*byte).into()),
        _ => field(value, 0).map(i32::from_le_bytes),
    }
}

fn within(int: i32, min: i32, max: i32) -> Result<u32> {
    if (min..=max).contains(&int) { Ok(int as u32) } else { fail(EINVAL) }
}

/// A name, which need not end in a zero byte.
fn text(value: &[u8]) -> &[u8] {
    value.split(|&byte| byte == 0).next().unwrap_or_default()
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
