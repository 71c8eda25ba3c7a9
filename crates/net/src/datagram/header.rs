//! The fields of a datagram's IP header that programs can set and ask to see.

use std::net::{IpAddr, SocketAddr, SocketAddrV6};

use libc::{EINVAL, ENODEV, SOL_IP, SOL_IPV6, SOL_UDP};

use crate::address::Address;
use crate::ancillary::Control;
use crate::error::{Error, Result, fail};
use crate::host::{Flow, Host};
use crate::options::{Options, field};

#[derive(Clone, Copy, Default)]
pub(crate) struct Header {
    pub hops: u8,
    pub class: u8,
}

impl Header {
    /// The header of a datagram that is sent. `controls` may also change its source.
    pub(super) fn new(
        host: &Host,
        options: &Options,
        controls: &[Control],
        flow: &mut Flow,
    ) -> Result<Self> {
        let is_ipv4 = flow.remote.is_ipv4();
        let hops = match flow.remote.ip().is_multicast() {
            true => options.for_ip(is_ipv4, libc::IP_MULTICAST_TTL, libc::IPV6_MULTICAST_HOPS),
            false => options.for_ip(is_ipv4, libc::IP_TTL, libc::IPV6_UNICAST_HOPS),
        } as u8;
        let class = options.for_ip(is_ipv4, libc::IP_TOS, libc::IPV6_TCLASS) as u8;
        let level = if is_ipv4 { SOL_IP } else { SOL_IPV6 };
        let mut header = Self { hops, class };
        for control @ Control { kind, data, .. } in controls.iter().filter(|it| it.level == level) {
            match (level, *kind) {
                (SOL_IP, libc::IP_TTL) | (SOL_IPV6, libc::IPV6_HOPLIMIT) => {
                    header.hops = byte(data)?.unwrap_or(hops);
                }
                (SOL_IP, libc::IP_TOS) if data.len() == 1 => header.class = data[0],
                (SOL_IP, libc::IP_TOS) | (SOL_IPV6, libc::IPV6_TCLASS) => {
                    header.class = byte(data)?.unwrap_or(class);
                }
                (SOL_IP, libc::IP_PKTINFO) => set_source::<4>(host, data.get(4..8), flow)?,
                (SOL_IPV6, libc::IPV6_PKTINFO) => set_source::<16>(host, data.get(..16), flow)?,
                _ => return control.refuse(),
            }
        }
        Ok(header)
    }

    /// What a receiver with these options is told, in Linux's order.
    pub(super) fn controls(self, host: &Host, options: &Options, flow: Flow) -> Vec<Control> {
        let interface = host.interface_of(flow);
        let index = interface.map_or(0, |interface| interface.index).to_le_bytes();
        let [hops, class] = [self.hops, self.class].map(|it| i32::from(it).to_le_bytes().to_vec());
        let mapped = match flow.local.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        };
        let place = [&mapped.octets()[..], &index].concat();
        let mut offers = vec![(SOL_IPV6, libc::IPV6_RECVPKTINFO, libc::IPV6_PKTINFO, place)];
        if let SocketAddr::V4(local) = flow.local {
            let ip = *local.ip();
            let own =
                interface.filter(|_| host.is_group(ip.into())).map_or(ip, |it| it.ipv4.addr());
            let place = [index, own.octets(), ip.octets()].concat();
            offers.push((SOL_IP, libc::IP_PKTINFO, libc::IP_PKTINFO, place));
            offers.push((SOL_IP, libc::IP_RECVTTL, libc::IP_TTL, hops));
            offers.push((SOL_IP, libc::IP_RECVTOS, libc::IP_TOS, vec![self.class]));
            let name = libc::IP_RECVORIGDSTADDR;
            offers.push((SOL_IP, name, name, Address::Inet(local).encode()));
        } else {
            offers.push((SOL_IPV6, libc::IPV6_RECVHOPLIMIT, libc::IPV6_HOPLIMIT, hops.clone()));
            offers.push((SOL_IPV6, libc::IPV6_RECVTCLASS, libc::IPV6_TCLASS, class));
            offers.push((SOL_IPV6, libc::IPV6_2292HOPLIMIT, libc::IPV6_2292HOPLIMIT, hops));
            let (name, local) =
                (libc::IPV6_RECVORIGDSTADDR, SocketAddrV6::new(mapped, flow.local.port(), 0, 0));
            offers.push((SOL_IPV6, name, name, Address::Inet6(local).encode()));
        }
        let asked = offers.into_iter().filter(|offer| options.is_on(offer.0, offer.1));
        asked.map(|(level, _, kind, data)| Control { level, kind, data }).collect()
    }
}

/// The index of the interface that a `PKTINFO` names.
pub(super) fn asked_interface(controls: &[Control]) -> Option<u32> {
    let index = controls.iter().find_map(|control| match (control.level, control.kind) {
        (SOL_IP, libc::IP_PKTINFO) => field(&control.data, 0).ok(),
        (SOL_IPV6, libc::IPV6_PKTINFO) => field(&control.data, 16).ok(),
        _ => None,
    });
    index.map(u32::from_le_bytes).filter(|&index| index != 0)
}

/// `UDP_SEGMENT`, from a control message or else from the socket.
pub(super) fn asked_segment_bytes(
    options: &Options,
    controls: &[Control],
) -> Result<Option<usize>> {
    let size = match controls.iter().find(|control| control.level == SOL_UDP) {
        None => options.number(SOL_UDP, libc::UDP_SEGMENT) as u16,
        Some(Control { kind: libc::UDP_SEGMENT, data, .. }) => u16::from_le_bytes(field(data, 0)?),
        Some(_) => return fail(EINVAL),
    };
    Ok((size != 0).then_some(size.into()))
}

/// `None` for -1, which asks for the default.
fn byte(data: &[u8]) -> Result<Option<u8>> {
    match data.try_into().map(i32::from_le_bytes) {
        Ok(-1) => Ok(None),
        Ok(value @ 0..=255) => Ok(Some(value as u8)),
        _ => fail(EINVAL),
    }
}

fn set_source<const N: usize>(host: &Host, octets: Option<&[u8]>, flow: &mut Flow) -> Result<()>
where
    IpAddr: From<[u8; N]>,
{
    let octets = octets.and_then(<[u8]>::first_chunk::<N>).ok_or(Error::Errno(EINVAL))?;
    match IpAddr::from(*octets) {
        ip if ip.is_unspecified() => {}
        ip if host.owns(ip) => flow.local.set_ip(ip),
        _ => return fail(ENODEV),
    }
    Ok(())
}
