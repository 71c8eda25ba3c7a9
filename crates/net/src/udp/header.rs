//! The fields of a datagram's IP header that programs can set and ask to see.

use std::net::IpAddr;

use libc::{EINVAL, ENODEV, SOL_IP, SOL_IPV6};

use crate::ancillary::Control;
use crate::error::{Error, Result, fail, unsupported};
use crate::host::{Flow, Host};
use crate::options::Options;

#[derive(Clone, Copy, Default)]
pub(crate) struct Header {
    hops: u8,
    class: u8,
}

impl Header {
    /// The header of a datagram that is sent. `controls` may also change its source.
    pub(super) fn new(
        host: &Host,
        options: &Options,
        controls: &[Control],
        flow: &mut Flow,
    ) -> Result<Self> {
        let (level, hops, class) = match flow.remote.is_ipv4() {
            true => (SOL_IP, libc::IP_TTL, libc::IP_TOS),
            false => (SOL_IPV6, libc::IPV6_UNICAST_HOPS, libc::IPV6_TCLASS),
        };
        let [hops, class] = [hops, class].map(|name| options.hint(level, name).unwrap_or(0) as u8);
        let mut header = Self { hops, class };
        for Control { kind, data, .. } in controls.iter().filter(|control| control.level == level) {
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
                _ => {
                    return unsupported(format!("control message {kind} at level {level}"), EINVAL);
                }
            }
        }
        Ok(header)
    }

    /// What a receiver with these options is told, in Linux's order.
    pub(super) fn controls(self, host: &Host, options: &Options, flow: Flow) -> Vec<Control> {
        let interface = host.interface_to(flow.local.ip());
        let index = interface.map_or(0, |interface| interface.index).to_le_bytes();
        let [hops, class] = [self.hops, self.class].map(|it| i32::from(it).to_le_bytes().to_vec());
        let mapped = match flow.local.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        };
        let place = [&mapped.octets()[..], &index].concat();
        let mut offers = vec![(SOL_IPV6, libc::IPV6_RECVPKTINFO, libc::IPV6_PKTINFO, place)];
        if let IpAddr::V4(ip) = flow.local.ip() {
            let own =
                interface.filter(|_| host.is_broadcast(ip.into())).map_or(ip, |it| it.ipv4.addr());
            let place = [index, own.octets(), ip.octets()].concat();
            offers.push((SOL_IP, libc::IP_PKTINFO, libc::IP_PKTINFO, place));
            offers.push((SOL_IP, libc::IP_RECVTTL, libc::IP_TTL, hops));
            offers.push((SOL_IP, libc::IP_RECVTOS, libc::IP_TOS, vec![self.class]));
        } else {
            offers.push((SOL_IPV6, libc::IPV6_RECVHOPLIMIT, libc::IPV6_HOPLIMIT, hops));
            offers.push((SOL_IPV6, libc::IPV6_RECVTCLASS, libc::IPV6_TCLASS, class));
        }
        let asked = offers.into_iter().filter(|offer| options.hint(offer.0, offer.1) == Some(1));
        asked.map(|(level, _, kind, data)| Control { level, kind, data }).collect()
    }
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
