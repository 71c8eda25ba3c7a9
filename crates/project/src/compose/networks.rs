//! The networks that a file declares, and each service's addresses on them.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use super::{Context, dependencies::Draft, keys, names};
use crate::{
    Attachment,
    error::{Result, unknown},
    limits::NETWORKS_MAX,
    syntax::node::{Entry, Node, Value},
};

const DEFAULT: &str = "default";

/// Indexed by whether it is IPv6.
type ByFamily<T> = [Option<T>; 2];

#[derive(Clone, Copy)]
struct Subnet {
    all: IpNet,
    /// Where addresses that are not fixed come from.
    pool: IpNet,
}

pub struct Networks {
    subnets: BTreeMap<String, ByFamily<Subnet>>,
    taken: BTreeSet<IpAddr>,
}

/// What a service asks of one network.
pub struct Membership {
    network: String,
    node: Node,
    aliases: Vec<String>,
    fixed: ByFamily<IpAddr>,
}

fn parse<T: FromStr>(node: &Node, wanted: &str) -> Result<T> {
    node.text()?.trim().parse().map_err(|_| node.expected(wanted))
}

fn overlap(one: &IpNet, other: &IpNet) -> bool {
    one.contains(other) || other.contains(one)
}

pub fn declare(node: Option<&Node>, context: &mut Context) -> Result<Networks> {
    let entries = node.map_or(Ok(Vec::new()), Node::entries)?;
    if let Some(extra) = entries.get(NETWORKS_MAX) {
        return Err(extra.error(format_args!("this passes the limit of {NETWORKS_MAX} networks")));
    }
    let mut networks =
        Networks { subnets: BTreeMap::from([(DEFAULT.into(), [None; 2])]), taken: BTreeSet::new() };
    let mut wanted = vec![(DEFAULT.to_owned(), false)];
    for Entry { key, node, .. } in entries {
        networks.subnets.entry(key.to_string()).or_default();
        wanted.push((key.to_string(), false));
        if node.is_null() {
            continue;
        }
        let fields = keys::DECLARED_NETWORK.read(&node, context)?;
        wanted.extend(fields.boolean("enable_ipv6", false)?.then(|| (key.to_string(), true)));
        let ipam = fields.get("ipam").map(|node| keys::IPAM.read(node, context)).transpose()?;
        for item in
            ipam.as_ref().and_then(|it| it.get("config")).map_or(Ok(Vec::new()), Node::items)?
        {
            networks.add_subnet(&key, &keys::SUBNET.read(&item, context)?)?;
        }
    }
    for (name, is_ipv6) in wanted {
        if networks.subnets[&name][usize::from(is_ipv6)].is_none() {
            let all = networks.free_subnet(is_ipv6);
            networks.set(&name, Subnet { all, pool: all }, None);
        }
    }
    Ok(networks)
}

pub fn read(
    service: &Entry,
    node: Option<&Node>,
    context: &mut Context,
) -> Result<Vec<Membership>> {
    let plain = |network: &str, node| Membership {
        network: network.into(),
        node,
        aliases: Vec::new(),
        fixed: [None; 2],
    };
    let mut memberships = Vec::new();
    match node {
        Some(list @ Node { value: Value::List(_), .. }) => {
            for item in list.items()? {
                memberships.push(plain(item.text()?, item.clone()));
            }
        }
        _ => {
            for Entry { key, key_place, node } in node.map_or(Ok(Vec::new()), Node::entries)? {
                let mut membership = plain(&key, Node { place: key_place, ..node.clone() });
                if !node.is_null() {
                    membership.read(&keys::MEMBERSHIP.read(&node, context)?)?;
                }
                memberships.push(membership);
            }
        }
    }
    let mut seen = BTreeSet::new();
    memberships.retain(|membership| seen.insert(membership.network.clone()));
    if memberships.is_empty() {
        memberships.push(plain(DEFAULT, service.node.clone()));
    }
    Ok(memberships)
}

impl Membership {
    fn read(&mut self, fields: &keys::Fields) -> Result<()> {
        for alias in fields.get("aliases").map_or(Ok(Vec::new()), Node::items)? {
            names::check(alias.text()?).map_err(|cause| alias.error(cause))?;
            self.aliases.push(alias.text()?.into());
        }
        let ipv4 = fields.filled("ipv4_address").map(|it| parse::<Ipv4Addr>(it, "an IPv4 address"));
        let ipv6 = fields.filled("ipv6_address").map(|it| parse::<Ipv6Addr>(it, "an IPv6 address"));
        self.fixed = [ipv4.transpose()?.map(IpAddr::V4), ipv6.transpose()?.map(IpAddr::V6)];
        Ok(())
    }
}

impl Networks {
    fn clash(&self, subnet: IpNet) -> Option<&String> {
        let overlaps = |subnets: &ByFamily<Subnet>| {
            subnets.iter().flatten().any(|it| overlap(&it.all, &subnet))
        };
        self.subnets.iter().find(|(_, subnets)| overlaps(subnets)).map(|(name, _)| name)
    }

    fn add_subnet(&mut self, name: &str, fields: &keys::Fields) -> Result<()> {
        const EXAMPLE: &str = "a subnet such as 172.20.0.0/24";
        let node = fields.require("subnet")?;
        let all = parse::<IpNet>(node, EXAMPLE)?.trunc();
        if all.prefix_len() < 8
            || all.addr().is_loopback()
            || all.addr().is_unspecified()
            || all.addr().is_multicast()
        {
            return Err(node.expected(EXAMPLE));
        }
        if let Some(other) = self.clash(all) {
            return Err(node.error(format_args!("{all} overlaps the network `{other}`")));
        }
        let pool = fields.filled("ip_range").map_or(Ok(all), |range| parse(range, EXAMPLE))?;
        if !all.contains(&pool) {
            return Err(node.error(format_args!("the ip_range {pool} is outside {all}")));
        }
        let gateway = fields.filled("gateway").map(|it| parse(it, "an address")).transpose()?;
        self.set(name, Subnet { all, pool }, gateway);
        Ok(())
    }

    fn set(&mut self, name: &str, subnet @ Subnet { all, .. }: Subnet, gateway: Option<IpAddr>) {
        self.taken.extend([all.network(), all.broadcast()]);
        self.taken.extend(gateway.or(all.hosts().find(|ip| *ip != all.network())));
        self.subnets.entry(name.into()).or_default()[usize::from(all.addr().is_ipv6())] =
            Some(subnet);
    }

    fn free_subnet(&self, is_ipv6: bool) -> IpNet {
        let mut candidates = (0..=u16::MAX).map(|number| match (is_ipv6, number.to_be_bytes()) {
            (true, _) => {
                Ipv6Net::new_assert([0xfd00 + (number >> 8), number, 0, 0, 0, 0, 0, 0].into(), 64)
                    .into()
            }
            (false, [high, low]) => Ipv4Net::new_assert([10 + high, low, 0, 0].into(), 16).into(),
        });
        candidates.find(|&subnet| self.clash(subnet).is_none()).expect("the networks are few")
    }

    /// Gives every service its addresses: the fixed ones first, then the lowest that are free.
    pub fn attach(mut self, drafts: &mut [Draft]) -> Result<()> {
        for Membership { network, node, fixed, .. } in
            drafts.iter().flat_map(|draft| &draft.memberships)
        {
            let known = self.subnets.keys().map(String::as_str);
            let subnets = self
                .subnets
                .get(network)
                .ok_or_else(|| node.error(unknown("network", network, known)))?;
            for (ip, subnet) in
                fixed.iter().zip(subnets).filter_map(|(ip, subnet)| Some(((*ip)?, subnet)))
            {
                if subnet.is_none_or(|subnet| !subnet.all.contains(&ip)) {
                    return Err(
                        node.error(format_args!("{ip} is in no `ipam` subnet of `{network}`"))
                    );
                }
                if !self.taken.insert(ip) {
                    return Err(node
                        .error(format_args!("{ip} belongs to another service or to the network")));
                }
            }
        }
        for Draft { service, memberships, .. } in drafts {
            for membership in memberships {
                let [Some(IpNet::V4(ipv4)), ipv6] =
                    [self.address(membership, 0)?, self.address(membership, 1)?]
                else {
                    unreachable!("every network has an IPv4 subnet");
                };
                let ipv6 = if let Some(IpNet::V6(ipv6)) = ipv6 { Some(ipv6) } else { None };
                let (network, aliases) = (membership.network.clone(), membership.aliases.clone());
                service.networks.push(Attachment { network, ipv4, ipv6, aliases });
            }
        }
        Ok(())
    }

    fn address(&mut self, membership: &Membership, family: usize) -> Result<Option<IpNet>> {
        let Some(Subnet { all, pool }) = self.subnets[&membership.network][family] else {
            return Ok(None);
        };
        let ip =
            membership.fixed[family].or_else(|| pool.hosts().find(|&ip| self.taken.insert(ip)));
        let ip =
            ip.ok_or_else(|| membership.node.error(format_args!("{pool} has no address left")))?;
        Ok(Some(IpNet::new_assert(ip, all.prefix_len())))
    }
}

pub fn extra_hosts(node: &Node, context: &mut Context) -> Result<Vec<(String, IpAddr)>> {
    let mut written = Vec::new();
    if let Value::List(_) = node.value {
        for item in node.items()? {
            let (name, address) =
                item.text()?.split_once(['=', ':']).ok_or_else(|| item.expected("NAME=ADDRESS"))?;
            written.push((
                name.trim().to_owned(),
                Node { value: Value::Text(address.into()), ..item.clone() },
            ));
        }
    } else {
        for entry in node.entries()? {
            written.extend(
                entry.node.one_or_more()?.into_iter().map(|it| (entry.key.to_string(), it)),
            );
        }
    }
    let mut hosts = Vec::new();
    for (name, address) in written {
        names::check(&name).map_err(|cause| address.error(cause))?;
        match address.text()?.trim().trim_matches(['[', ']']) {
            "host-gateway" => {
                context.warn(format!("`{name}` does not resolve: no node can reach the host"))
            }
            text => hosts.push((name, text.parse().map_err(|_| address.expected("an address"))?)),
        }
    }
    Ok(hosts)
}
