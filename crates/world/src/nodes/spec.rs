//! What a node looks like before anything runs on it: its files, addresses, names and environment.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use elsewhen_inputs::HostPath;
use elsewhen_linux::{
    LIBRARY_PATH, Launch, NAME_SERVER, NodeLimits, NodeSpec, OUTPUT_FOLDER, REPORT_PATH,
    STOP_FAULTS_PATH, Volume, VolumeSource,
};
use elsewhen_project::{Attachment, Date, Hook, Project, Service, Source};
use ipnet::Ipv4Net;

pub const STANDARD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// On the default network, whose gateway is 10.0.0.1.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 2);

fn attachments(services: &[Service], index: usize) -> Vec<Attachment> {
    if !services[index].networks.is_empty() {
        return services[index].networks.clone();
    }
    let ipv4 = Ipv4Net::new_assert(Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + index as u32), 16);
    vec![Attachment { network: "default".into(), ipv4, ipv6: None, aliases: Vec::new() }]
}

/// The node of `services[index]`.
pub fn specify(Project { services, date, .. }: &Project, index: usize) -> NodeSpec {
    let service = &services[index];
    let volumes = service.volumes.iter().map(|volume| Volume {
        source: match &volume.source {
            Source::Host(path) => VolumeSource::Host(HostPath::new(path.as_str())),
            Source::Named(path) if path.starts_with('/') => VolumeSource::Empty(path.clone()),
            Source::Named(name) => VolumeSource::Seeded(format!("named {name}")),
            Source::Anonymous => VolumeSource::Seeded(format!("node {index} {}", volume.target)),
            Source::Tmpfs => VolumeSource::Memory,
        },
        target: volume.target.clone().into(),
        read_only: volume.read_only,
    });
    let hosts = known_hosts(services, index);
    let names = hosts
        .iter()
        .flat_map(|(ip, names)| names.iter().map(|name| (name.to_ascii_lowercase(), *ip)));
    let lines: String =
        hosts.iter().map(|(ip, names)| format!("{ip}\t{}\n", names.join(" "))).collect();
    let mut files = vec![
        ("/etc/hostname", format!("{}\n", service.hostname)),
        (
            "/etc/hosts",
            format!("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n{lines}"),
        ),
        ("/etc/host.conf", "multi on\n".into()),
        ("/etc/resolv.conf", format!("nameserver {}\noptions ndots:0\n", NAME_SERVER.ip())),
    ];
    files.push(match service.image {
        Some(_) => ("/etc/ld.so.preload", format!("{LIBRARY_PATH}\n")),
        None => ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
    });
    NodeSpec {
        hostname: service.hostname.clone(),
        networks: attachments(services, index).iter().map(|it| (it.ipv4, it.ipv6)).collect(),
        names: names.collect(),
        image: service.image.as_ref().map(|image| HostPath::image_root(&image.digest)),
        is_read_only: service.read_only,
        files,
        kept_paths: Vec::new(),
        volumes: volumes.collect(),
        working_directory: service.working_dir.as_deref().unwrap_or("/").into(),
        limits: NodeLimits {
            processor_percent: service.processor_percent,
            processor_count: service.processor_count,
            processor_megahertz: service.processor_megahertz,
            memory_bytes: service.memory_bytes,
        },
        date_ns: date.unwrap_or(Date::FIXED).seconds() * 1_000_000_000,
    }
}

/// Each service that a node can reach has its address on the first network that they share.
fn known_hosts(services: &[Service], index: usize) -> Vec<(IpAddr, Vec<String>)> {
    let (own, extra) = (attachments(services, index), &services[index].extra_hosts);
    let mut hosts: Vec<_> = extra.iter().map(|(name, ip)| (*ip, vec![name.clone()])).collect();
    for (other, service) in services.iter().enumerate() {
        let mut shared = attachments(services, other);
        shared.retain(|theirs| own.iter().any(|ours| ours.network == theirs.network));
        let Some(Attachment { ipv4, ipv6, .. }) = shared.first() else { continue };
        let aliases = service.aliases.iter().chain(shared.iter().flat_map(|it| &it.aliases));
        let mut names = Vec::new();
        for name in [&service.hostname, &service.name].into_iter().chain(aliases) {
            if !names.contains(name) && extra.iter().all(|(taken, _)| taken != name) {
                names.push(name.clone());
            }
        }
        let addresses = [ipv4.addr().into()].into_iter().chain(ipv6.map(|it| it.addr().into()));
        hosts.extend(addresses.map(|ip| (ip, names.clone())));
    }
    hosts
}

/// How a command is run on a service's node.
pub fn launch(service: &Service, command: &Hook) -> Launch {
    let mut variables = BTreeMap::from([("PATH", STANDARD_PATH), ("HOSTNAME", &service.hostname)]);
    variables.extend(
        service
            .environment
            .iter()
            .chain(&command.environment)
            .map(|(name, value)| (&**name, &**value)),
    );
    // An image may set these for runs outside the platform, and nobody would read them there.
    variables.extend([
        ("ANTITHESIS_OUTPUT_DIR", OUTPUT_FOLDER),
        ("ANTITHESIS_SDK_LOCAL_OUTPUT", REPORT_PATH),
        ("ANTITHESIS_STOP_FAULTS", STOP_FAULTS_PATH),
    ]);
    Launch {
        arguments: command.argv.iter().map(|argument| argument.clone().into()).collect(),
        environment: variables
            .iter()
            .map(|(name, value)| format!("{name}={value}").into())
            .collect(),
        user: command.user.clone().or(service.user.clone()),
        groups: service.groups.clone(),
        working_directory: command.working_dir.clone().map(String::into_bytes),
        ..Launch::default()
    }
}
