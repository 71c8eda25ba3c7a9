//! Dumps, requested as Go's `syscall.NetlinkRIB` does.

use elsewhen_net::{Address, Error, SocketId};
use libc::*;

use crate::world::*;

fn open(w: &mut World) -> SocketId {
    let socket = w.net.socket(w.db, AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, 0, USER).unwrap();
    w.net.bind(socket, &Address::Netlink { port: 0, groups: 0 }).unwrap();
    socket
}

fn request(kind: u16, family: i32) -> [u8; 17] {
    [17, 0, 0, 0, kind as u8, 0, 1, 3, 9, 0, 0, 0, 0, 0, 0, 0, family as u8]
}

fn short(bytes: &[u8], offset: usize) -> u16 {
    u16::from_le_bytes([bytes[offset], bytes[offset + 1]])
}

/// One attribute of each row, after a fixed header of the given size.
fn column(kind: u16, family: i32, header: usize, wanted: u16) -> Vec<Option<Vec<u8>>> {
    let mut w = World::new(1);
    let socket = open(&mut w);
    w.send(socket, &request(kind, family)).unwrap();
    let replies = std::iter::from_fn(|| w.read(socket).ok()).collect::<Vec<_>>().concat();
    let (mut rest, mut values) = (&replies[..], Vec::new());
    while i32::from(short(rest, 4)) != NLMSG_DONE {
        let message;
        (message, rest) = rest.split_at(short(rest, 0).into());
        assert_eq!([4, 8, 12].map(|at| short(message, at)), [kind - 2, 9, USER.pid as u16]);
        let (mut attributes, mut value) = (&message[16 + header..], None);
        while !attributes.is_empty() {
            let length = usize::from(short(attributes, 0));
            value =
                value.or((short(attributes, 2) == wanted).then(|| attributes[4..length].to_vec()));
            attributes = &attributes[length.next_multiple_of(4)..];
        }
        values.push(value);
    }
    values
}

#[test]
fn a_host_has_two_links_their_addresses_and_a_default_route() {
    let some = |bytes: &[u8]| Some(bytes.to_vec());
    assert_eq!(column(RTM_GETLINK, 0, 16, IFLA_IFNAME), [some(b"lo\0"), some(b"eth0\0")]);
    assert_eq!(
        column(RTM_GETADDR, libc::AF_INET, 8, IFA_LOCAL),
        [some(&[127, 0, 0, 1]), some(&[10, 0, 0, 2])]
    );
    assert_eq!(column(RTM_GETADDR, AF_INET6, 8, libc::IFA_ADDRESS), [some(&1_u128.to_be_bytes())]);
    assert_eq!(column(RTM_GETROUTE, 0, 12, RTA_GATEWAY)[..2], [some(&[10, 0, 0, 1]), None]);
    assert_eq!(
        column(RTM_GETROUTE, AF_INET, 12, RTA_DST),
        [None, some(&[10, 0, 0, 0]), some(&[127, 0, 0, 0]), some(&[10, 0, 0, 2])]
    );
}

#[test]
fn only_the_first_socket_gets_the_process_id_as_its_port() {
    let mut w = World::new(1);
    let sockets = [open(&mut w), open(&mut w)];
    let expected = [USER.pid, -4097_i32 as u32].map(|port| Address::Netlink { port, groups: 0 });
    assert_eq!(sockets.map(|socket| w.net.local_address(socket)), expected);
}

#[test]
fn other_requests_are_refused_and_scraps_ignored() {
    let mut w = World::new(1);
    let socket = open(&mut w);
    let refusal = w.send(socket, &request(RTM_GETNEIGHTBL, 0));
    assert!(matches!(refusal, Err(Error::Unsupported { .. })));
    assert_eq!(w.send(socket, &request(RTM_GETLINK, 0)[..16]), Ok(16));
    assert_eq!(w.read(socket), Err(Error::WouldBlock));
}
