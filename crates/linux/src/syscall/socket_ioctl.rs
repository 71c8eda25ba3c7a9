//! The `ioctl` requests that sockets take: about themselves, and about network interfaces.

use std::net::{Ipv4Addr, SocketAddrV4};

use elsewhen_net::host::Interface;
use elsewhen_net::{Address, SocketId};
use libc::{
    FIONREAD, SIOCETHTOOL, SIOCGIFADDR, SIOCGIFBRDADDR, SIOCGIFCONF, SIOCGIFDSTADDR, SIOCGIFFLAGS,
    SIOCGIFHWADDR, SIOCGIFINDEX, SIOCGIFMAP, SIOCGIFMETRIC, SIOCGIFMTU, SIOCGIFNAME,
    SIOCGIFNETMASK, SIOCGIFTXQLEN, SIOCOUTQNSD, TIOCOUTQ,
};

use crate::api::gaps;
use crate::base::stop::*;
use crate::task::Task;

const NAME_BYTES: usize = 16;
const REQUEST_BYTES: usize = size_of::<libc::ifreq>();
const SIOCATMARK: u64 = 0x8905;
const ETHTOOL_GSET: u32 = 1;
const ETHTOOL_GLINK: u32 = 10;

pub fn ioctl(task: &mut Task, socket: SocketId, request: u64, argument: u64) -> Outcome {
    let network = &task.cluster.network;
    let count = match request {
        FIONREAD => network.readable_bytes(socket)?,
        TIOCOUTQ => network.unsent_bytes(socket)?,
        SIOCOUTQNSD => network.queued_bytes(socket)?,
        // No call sends urgent data, so there is never a mark.
        SIOCATMARK if network.is_stream(socket) => 0,
        SIOCGIFCONF => return list_interfaces(task, argument),
        SIOCGIFNAME => return name_interface(task, argument),
        SIOCGIFINDEX | SIOCGIFMTU | SIOCGIFFLAGS | SIOCGIFADDR | SIOCGIFDSTADDR
        | SIOCGIFBRDADDR | SIOCGIFNETMASK | SIOCGIFHWADDR | SIOCGIFMETRIC | SIOCGIFTXQLEN
        | SIOCGIFMAP => {
            return describe_interface(task, request, argument);
        }
        SIOCETHTOOL => return describe_link(task, argument),
        _ => return Err(refusal(request)),
    };
    task.write(argument, &(count as i32)).map(|()| 0)
}

fn refusal(request: u64) -> Stop {
    match request {
        // These take `CAP_NET_ADMIN`, which a container lacks.
        libc::SIOCADDRT
        | libc::SIOCDELRT
        | libc::SIOCSIFFLAGS
        | libc::SIOCSIFADDR
        | libc::SIOCSIFDSTADDR
        | libc::SIOCSIFBRDADDR
        | libc::SIOCSIFNETMASK
        | libc::SIOCSIFMETRIC
        | libc::SIOCSIFMTU
        | libc::SIOCSIFNAME
        | libc::SIOCSIFHWADDR
        | libc::SIOCSIFTXQLEN
        | libc::SIOCSIFMAP
        | libc::SIOCADDMULTI
        | libc::SIOCDELMULTI
        | libc::SIOCSARP
        | libc::SIOCDARP
        | libc::SIOCGSKNS
        | libc::SIOCGMIIPHY
        | libc::SIOCSHWTSTAMP => EPERM,
        _ => gaps::SOCKET_IOCTL.refuse(request),
    }
}

fn inet(ip: Ipv4Addr) -> Vec<u8> {
    Address::Inet(SocketAddrV4::new(ip, 0)).encode()
}

/// `address` holds an `ifconf`: the room in a buffer, and the buffer.
fn list_interfaces(task: &mut Task, address: u64) -> Outcome {
    let [room, buffer]: [u64; 2] = task.read(address)?;
    let room = if buffer == 0 { usize::MAX } else { room as u32 as usize };
    let all = task.cluster.network.interfaces(task.node.host);
    let entries = all.iter().take(room / REQUEST_BYTES).map(|interface| {
        let mut entry = [0; REQUEST_BYTES];
        entry[..interface.name.len()].copy_from_slice(interface.name.as_bytes());
        entry[NAME_BYTES..][..16].copy_from_slice(&inet(interface.ipv4.addr()));
        entry
    });
    let bytes: Vec<_> = entries.flatten().collect();
    if buffer != 0 {
        task.write_bytes(buffer, &bytes)?;
    }
    task.write(address, &(bytes.len() as i32)).map(|()| 0)
}

/// An `ifreq` is a name, and then a value.
fn value_address(request_address: u64) -> u64 {
    request_address.wrapping_add(NAME_BYTES as u64)
}

fn name_interface(task: &mut Task, address: u64) -> Outcome {
    let index = task.read::<u32>(value_address(address))?;
    let all = task.cluster.network.interfaces(task.node.host);
    let found = all.iter().find(|interface| interface.index == index).ok_or(ENODEV)?;
    task.write_bytes(address, &[found.name.as_bytes(), &[0]].concat()).map(|()| 0)
}

fn named_interface(task: &mut Task, address: u64) -> Outcome<Interface> {
    let name = task.read_string(address, NAME_BYTES)?;
    let all = task.cluster.network.interfaces(task.node.host);
    all.iter().find(|interface| interface.name.as_bytes() == name).cloned().ok_or(ENODEV)
}

fn describe_interface(task: &mut Task, request: u64, address: u64) -> Outcome {
    let found = named_interface(task, address)?;
    let answer = match request {
        SIOCGIFINDEX => found.index.to_le_bytes().to_vec(),
        SIOCGIFMTU => found.mtu.to_le_bytes().to_vec(),
        SIOCGIFFLAGS => (found.flags as u16).to_le_bytes().to_vec(),
        SIOCGIFADDR | SIOCGIFDSTADDR => inet(found.ipv4.addr()),
        SIOCGIFBRDADDR if found.is_loopback() => inet(Ipv4Addr::UNSPECIFIED),
        SIOCGIFBRDADDR => inet(found.ipv4.broadcast()),
        SIOCGIFNETMASK => inet(found.ipv4.netmask()),
        SIOCGIFHWADDR => [&found.hardware.to_le_bytes()[..], &found.mac].concat(),
        SIOCGIFTXQLEN => Interface::QUEUE_LENGTH.to_le_bytes().to_vec(),
        SIOCGIFMETRIC => vec![0; 4],
        // A virtual device has no memory, ports or interrupts to map.
        _ => vec![0; REQUEST_BYTES - NAME_BYTES],
    };
    task.write_bytes(value_address(address), &answer).map(|()| 0)
}

/// What monitors ask of `SIOCETHTOOL`. The value points at a command, and the answer follows that.
fn describe_link(task: &mut Task, address: u64) -> Outcome {
    let (found, buffer) = (named_interface(task, address)?, task.read(value_address(address))?);
    match task.read::<u32>(buffer)? {
        ETHTOOL_GLINK => task.write(buffer, &[ETHTOOL_GLINK, 1])?,
        _ if found.is_loopback() => return Err(EOPNOTSUPP),
        ETHTOOL_GSET => {
            let speed_and_duplex = Interface::MEGABITS_PER_SECOND | 1 << 16;
            task.write(buffer, &[ETHTOOL_GSET, 0, 0, speed_and_duplex, 0, 0, 0, 0, 0, 0, 0])?;
        }
        _ => return Err(unsupported("ioctl(SIOCETHTOOL), beyond a link's state", EOPNOTSUPP)),
    }
    Ok(0)
}
