//! The format of netlink: a header, a fixed part that depends on the type, and attributes.

use std::net::IpAddr;

use libc::{AF_INET, AF_INET6, NLA_TYPE_MASK, NLM_F_DUMP};

use crate::error::Result;
use crate::options::field;

pub(super) const HEADER_BYTES: usize = 16;

/// A message without its header.
pub(super) type Row = Vec<u8>;

pub(super) struct Request<'a> {
    pub kind: u16,
    pub flags: i32,
    sequence: u32,
    /// The whole message.
    pub bytes: &'a [u8],
    pub body: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let [a, b, c, d, e, f, g, h, i, j, k, l, ..] = *bytes.first_chunk::<HEADER_BYTES>()?;
        let bytes = bytes.get(..u32::from_le_bytes([a, b, c, d]) as usize)?;
        Some(Self {
            kind: u16::from_le_bytes([e, f]),
            flags: u16::from_le_bytes([g, h]).into(),
            sequence: u32::from_le_bytes([i, j, k, l]),
            bytes,
            body: bytes.get(HEADER_BYTES..)?,
        })
    }

    pub fn is_dump(&self) -> bool {
        self.flags & NLM_F_DUMP != 0
    }

    pub fn family(&self) -> i32 {
        self.body.first().map_or(0, |&family| family.into())
    }

    pub fn word(&self, offset: usize) -> Result<u32> {
        field(self.body, offset).map(u32::from_le_bytes)
    }

    /// The value of an attribute, which follows a fixed part of the given size.
    pub fn attribute(&self, fixed_bytes: usize, wanted: u16) -> Option<&'a [u8]> {
        let mut rest = self.body.get(fixed_bytes..)?;
        loop {
            let [a, b, c, d] = *rest.first_chunk()?;
            let length = usize::from(u16::from_le_bytes([a, b]));
            let value = rest.get(4..length)?;
            if u16::from_le_bytes([c, d]) & NLA_TYPE_MASK as u16 == wanted {
                return Some(value);
            }
            rest = rest.get(length.next_multiple_of(4)..)?;
        }
    }

    pub fn reply(&self, port: u32, kind: u16, flags: i32, body: &[u8]) -> Vec<u8> {
        let length = (HEADER_BYTES + body.len()) as u32;
        let kind_and_flags = u32::from(kind) | ((flags as u32) << 16);
        let header = [length, kind_and_flags, self.sequence, port].map(u32::to_le_bytes);
        let mut message = [header.as_flattened(), body].concat();
        message.resize(message.len().next_multiple_of(4), 0);
        message
    }
}

pub(super) fn attribute(row: &mut Row, kind: u16, value: &[u8]) {
    row.extend((4 + value.len() as u16).to_le_bytes());
    row.extend(kind.to_le_bytes());
    row.extend(value);
    row.resize(row.len().next_multiple_of(4), 0);
}

pub(super) fn text(value: &str) -> Vec<u8> {
    [value.as_bytes(), &[0]].concat()
}

pub(super) fn family_of(ip: IpAddr) -> i32 {
    if ip.is_ipv4() { AF_INET } else { AF_INET6 }
}

pub(super) fn octets(ip: IpAddr) -> Vec<u8> {
    match ip {
        IpAddr::V4(ip) => ip.octets().into(),
        IpAddr::V6(ip) => ip.octets().into(),
    }
}

/// Reads the address at the start of `bytes`.
pub(super) fn ip_from(family: i32, bytes: &[u8]) -> Result<IpAddr> {
    match family {
        AF_INET6 => field::<16>(bytes, 0).map(IpAddr::from),
        _ => field::<4>(bytes, 0).map(IpAddr::from),
    }
}
