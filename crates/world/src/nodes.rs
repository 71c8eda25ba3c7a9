//! What a node looks like before anything runs on it: its address, names and environment.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use elsewhen_inputs::HostPath;
use elsewhen_linux::{NodeSpec, REPORT_PATH, Volume, VolumeSource};
use elsewhen_project::{Service, Source};

pub const STANDARD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// 10.0.0.1 is the gateway.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 2);

fn address_of(index: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + index as u32)
}

/// The node of `services[index]`.
pub fn specify(services: &[Service], index: usize) -> NodeSpec {
    let service = &services[index];
    let volumes = service.volumes.iter().map(|volume| Volume {
        source: match &volume.source {
            Source::Host(path) => VolumeSource::Host(HostPath::new(path.as_str())),
            Source::Named(name) => VolumeSource::Empty(format!("named {name}")),
            Source::Anonymous => VolumeSource::Empty(format!("node {index} {}", volume.target)),
        },
        target: volume.target.clone().into(),
        read_only: volume.read_only,
    });
    NodeSpec {
        hostname: service.hostname.clone(),
        address: address_of(index),
        files: vec![
            ("/etc/hostname", format!("{}\n", service.hostname)),
            ("/etc/hosts", hosts(services)),
            ("/etc/host.conf", "multi on\n".into()),
            ("/etc/resolv.conf", "# Names come from /etc/hosts.\n".into()),
            ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".into()),
        ],
        volumes: volumes.collect(),
        working_directory: service.working_dir.as_deref().unwrap_or("/").into(),
    }
}

fn hosts(services: &[Service]) -> String {
    let mut text = String::from("127.0.0.1\tlocalhost\n");
    for (index, service) in services.iter().enumerate() {
        let others = [&service.name].into_iter().chain(&service.aliases);
        let others = others.filter(|name| **name != service.hostname);
        let names: Vec<_> = [&service.hostname].into_iter().chain(others).cloned().collect();
        text += &format!("{}\t{}\n", address_of(index), names.join(" "));
    }
    text
}

pub fn environment_of(service: &Service) -> Vec<Vec<u8>> {
    let (output_folder, _) = REPORT_PATH.rsplit_once('/').expect("the path is absolute");
    let mut variables =
        BTreeMap::from([("PATH", STANDARD_PATH), ("ANTITHESIS_OUTPUT_DIR", output_folder)]);
    variables.extend(service.environment.iter().map(|(name, value)| (&**name, &**value)));
    variables.iter().map(|(name, value)| format!("{name}={value}").into()).collect()
}
