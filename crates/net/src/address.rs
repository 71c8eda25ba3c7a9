//! Socket addresses and their `sockaddr` bytes.

use std::fmt;
use std::net::{IpAddr, SocketAddr, SocketAddrV4, SocketAddrV6};

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, AF_UNSPEC, EAFNOSUPPORT, EINVAL};

use crate::error::{Result, fail};
use crate::socket::Common;

const UNIX_PATH_MAX: usize = 108;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Unspecified,
    Inet(SocketAddrV4),
    Inet6(SocketAddrV6),
    Unix(UnixAddress),
    Netlink { port: u32, groups: u32 },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum UnixAddress {
    #[default]
    Unnamed,
    /// A name without its leading zero byte. Each host has its own set.
    Abstract(Vec<u8>),
    /// `key` stands for the inode, and alone decides which socket is meant, on any host.
    Path { path: Vec<u8>, key: u64 },
}

impl Address {
    /// Reads a `sockaddr`. A path gets the key 0 until [`Address::with_key`].
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let Some((family, body)) = bytes.split_first_chunk() else { return fail(EINVAL) };
        if bytes.len() > size_of::<libc::sockaddr_storage>() {
            return fail(EINVAL);
        }
        match (i32::from(u16::from_le_bytes(*family)), body) {
            (AF_UNSPEC, _) => Ok(Self::Unspecified),
            (AF_INET, &[high, low, a, b, c, d, ..]) if bytes.len() >= 16 => {
                let port = u16::from_be_bytes([high, low]);
                Ok(Self::Inet(SocketAddrV4::new([a, b, c, d].into(), port)))
            }
            (AF_INET6, &[high, low, _, _, _, _, ref rest @ ..]) if rest.len() >= 16 => {
                let ip = *rest.first_chunk::<16>().expect("just measured");
                let scope = rest[16..].first_chunk().map_or(0, |&it| u32::from_le_bytes(it));
                let port = u16::from_be_bytes([high, low]);
                Ok(Self::Inet6(SocketAddrV6::new(ip.into(), port, 0, scope)))
            }
            (AF_UNIX, _) if body.len() <= UNIX_PATH_MAX => {
                Ok(Self::Unix(UnixAddress::decode(body)))
            }
            (AF_NETLINK, &[_, _, a, b, c, d, e, f, g, h, ..]) => Ok(Self::Netlink {
                port: u32::from_le_bytes([a, b, c, d]),
                groups: u32::from_le_bytes([e, f, g, h]),
            }),
            (AF_INET | AF_INET6 | AF_UNIX | AF_NETLINK, _) => fail(EINVAL),
            _ => fail(EAFNOSUPPORT),
        }
    }

    /// The `sockaddr`, of the length that Linux reports.
    pub fn encode(&self) -> Vec<u8> {
        let build = |family: i32, parts: &[&[u8]]| {
            [&(family as u16).to_le_bytes()[..], &parts.concat()].concat()
        };
        match self {
            Self::Unspecified => build(AF_UNSPEC, &[]),
            Self::Inet(inet) => {
                build(AF_INET, &[&inet.port().to_be_bytes(), &inet.ip().octets(), &[0; 8]])
            }
            Self::Inet6(inet) => build(
                AF_INET6,
                &[&inet.port().to_be_bytes(), &[0; 4], &inet.ip().octets(), &[0; 4]],
            ),
            Self::Unix(UnixAddress::Unnamed) => build(AF_UNIX, &[]),
            Self::Unix(UnixAddress::Abstract(name)) => build(AF_UNIX, &[&[0], name]),
            Self::Unix(UnixAddress::Path { path, .. }) => build(AF_UNIX, &[path, &[0]]),
            Self::Netlink { port, groups } => {
                build(AF_NETLINK, &[&[0; 2], &port.to_le_bytes(), &groups.to_le_bytes()])
            }
        }
    }

    /// The path that the kernel has to resolve, if this address is one.
    pub fn path(&self) -> Option<&[u8]> {
        match self {
            Self::Unix(UnixAddress::Path { path, .. }) => Some(path),
            _ => None,
        }
    }

    /// Ties a path to its inode. Other addresses stay as they are.
    #[must_use]
    pub fn with_key(mut self, inode_key: u64) -> Self {
        if let Self::Unix(UnixAddress::Path { key, .. }) = &mut self {
            *key = inode_key;
        }
        self
    }

    pub fn inet(&self) -> Option<SocketAddr> {
        match *self {
            Self::Inet(inet) => Some(inet.into()),
            Self::Inet6(inet) => Some(SocketAddr::new((*inet.ip()).into(), inet.port())),
            _ => None,
        }
    }

    /// The interface that an IPv6 address names.
    pub(crate) fn scope(&self) -> Option<u32> {
        match self {
            Self::Inet6(inet) if inet.scope_id() != 0 => Some(inet.scope_id()),
            _ => None,
        }
    }

    pub(crate) fn unix(&self) -> Result<&UnixAddress> {
        match self {
            Self::Unix(unix) => Ok(unix),
            _ => fail(EINVAL),
        }
    }
}

/// Inside, an IPv4 address is one whichever kind of socket uses it.
impl Common {
    pub(crate) fn inet_of(&self, address: &Address) -> Result<SocketAddr> {
        let inet = match (address, self.is_ipv6) {
            (Address::Inet(inet), false) => (*inet).into(),
            (Address::Inet(inet), true) if self.socket_type == libc::SOCK_DGRAM => (*inet).into(),
            (Address::Inet(_), true) => return fail(EINVAL),
            (Address::Inet6(inet), true) => SocketAddr::new(inet.ip().to_canonical(), inet.port()),
            _ => return fail(EAFNOSUPPORT),
        };
        if inet.is_ipv4() && self.options.ipv6_only { fail(libc::ENETUNREACH) } else { Ok(inet) }
    }

    pub(crate) fn address_of(&self, inet: SocketAddr) -> Address {
        let ip = match inet.ip() {
            IpAddr::V4(ip) if !self.is_ipv6 => {
                return Address::Inet(SocketAddrV4::new(ip, inet.port()));
            }
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        };
        Address::Inet6(SocketAddrV6::new(ip, inet.port(), 0, 0))
    }
}

impl UnixAddress {
    fn decode(body: &[u8]) -> Self {
        match body {
            [] => Self::Unnamed,
            [0, name @ ..] => Self::Abstract(name.to_vec()),
            _ => {
                let path = body.iter().copied().take_while(|&byte| byte != 0).collect();
                Self::Path { path, key: 0 }
            }
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unspecified | Self::Unix(UnixAddress::Unnamed) => f.write_str("(unnamed)"),
            Self::Inet(inet) => inet.fmt(f),
            Self::Inet6(inet) => inet.fmt(f),
            Self::Unix(UnixAddress::Abstract(name)) => write!(f, "@{}", name.escape_ascii()),
            Self::Unix(UnixAddress::Path { path, .. }) => path.escape_ascii().fmt(f),
            Self::Netlink { port, .. } => write!(f, "port {port}"),
        }
    }
}
