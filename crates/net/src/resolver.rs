//! The name server that each host has, where Docker has its own.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, RCODE, ResourceRecord};

use crate::host::Names;

pub const NAME_SERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 0, 0, 11)), 53);
const LIFETIME_SECONDS: u32 = 600;

/// `None` for what is no query.
pub(crate) fn answer(names: &Names, query: &[u8]) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok().filter(|it| !it.has_flags(PacketFlag::RESPONSE))?;
    let question = query.questions.first()?;
    let asked = question.qname.to_string().to_ascii_lowercase();
    let addresses = names.iter().filter(|(name, _)| *name == asked).map(|(_, ip)| match *ip {
        IpAddr::V4(ip) => RData::A(ip.into()),
        IpAddr::V6(ip) => RData::AAAA(ip.into()),
    });
    let owner = names.iter().find(|(_, ip)| reverse_name(*ip) == asked);
    let owner = owner.map(|(name, _)| RData::PTR(Name::new_unchecked(name).into()));

    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    reply.questions.push(question.clone());
    let record =
        |data| ResourceRecord::new(question.qname.clone(), CLASS::IN, LIFETIME_SECONDS, data);
    reply.answers.extend(addresses.chain(owner).map(record));
    if reply.answers.is_empty() {
        *reply.rcode_mut() = RCODE::NameError;
    }
    reply.answers.retain(|record| record.match_qtype(question.qtype));
    reply.build_bytes_vec_compressed().ok()
}

fn reverse_name(ip: IpAddr) -> String {
    let (labels, zone): (Vec<_>, _) = match ip {
        IpAddr::V4(ip) => (ip.octets().iter().rev().map(u8::to_string).collect(), "in-addr"),
        IpAddr::V6(ip) => {
            (format!("{:032x}", ip.to_bits()).chars().rev().map(String::from).collect(), "ip6")
        }
    };
    format!("{}.{zone}.arpa", labels.join("."))
}
