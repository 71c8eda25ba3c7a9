//! Ping, from both kinds of socket.

use elsewhen_net::{Address, Credentials, Error, SocketId, poll};
use libc::*;

use crate::world::*;

/// Its identifier is 0x0102, and its checksum is right.
const ECHO: [u8; 10] = [8, 0, 0x8e, 0x8d, 1, 2, 0, 7, b'h', b'i'];

fn open(w: &mut World, domain: i32, socket_type: i32, protocol: i32) -> SocketId {
    let root = Credentials { may_use_raw: true, ..Credentials::default() };
    w.net.socket(w.app, domain, socket_type, protocol, root).unwrap()
}

fn ping(w: &mut World, socket: SocketId, message: &[u8], target: &str) -> Result<Vec<u8>, Error> {
    w.net.send(w.now, socket, message, Some(&inet(target)))?;
    w.wait(2 * MS);
    w.read(socket)
}

#[test]
fn a_ping_socket_gets_its_own_replies_until_the_link_is_cut() {
    let mut w = World::new(1);
    let [socket, other] = [(); 2].map(|()| open(&mut w, AF_INET, SOCK_DGRAM, IPPROTO_ICMP));
    w.net.bind(other, &inet("0.0.0.0:258")).unwrap();
    let reply = ping(&mut w, socket, &ECHO, "10.0.0.2:0").unwrap();
    let identifier = w.net.local_address(socket).inet().unwrap().port().to_be_bytes();
    assert_eq!((reply[0], &reply[4..6], &reply[6..]), (0, &identifier[..], &ECHO[6..]));
    assert_eq!(w.read(other), Err(Error::WouldBlock));
    assert_eq!(ping(&mut w, socket, &[13; 8], "10.0.0.2:0"), errno(EINVAL));
    w.cut(true);
    assert_eq!(ping(&mut w, socket, &ECHO, "10.0.0.2:0"), Err(Error::WouldBlock));
}

#[test]
fn a_raw_socket_takes_a_privilege_and_sees_whole_packets() {
    let mut w = World::new(1);
    assert_eq!(w.net.socket(w.app, AF_INET, SOCK_RAW, IPPROTO_ICMP, USER), errno(EPERM));
    let socket = open(&mut w, AF_INET, SOCK_RAW, IPPROTO_ICMP);
    let packet = ping(&mut w, socket, &ECHO, "10.0.0.2:0").unwrap();
    assert_eq!(packet[12..], [10, 0, 0, 2, 10, 0, 0, 3, 0, 0, 0x96, 0x8d, 1, 2, 0, 7, b'h', b'i']);
    let damaged = [&ECHO[..9], b"o"].concat();
    assert_eq!(ping(&mut w, socket, &damaged, "10.0.0.2:0"), Err(Error::WouldBlock));
    // Over loopback it also sees its own request, unless it filters that out.
    assert_eq!(ping(&mut w, socket, &ECHO, "127.0.0.1:0").unwrap()[20], 8);
    assert_eq!(w.read(socket).unwrap()[20], 0);
    w.set(socket, SOL_RAW, 1, !1);
    assert_eq!(ping(&mut w, socket, &ECHO, "127.0.0.1:0").unwrap()[20], 0);
}

#[test]
fn an_unused_address_is_reported_after_three_seconds() {
    let mut w = World::new(1);
    let socket = open(&mut w, AF_INET, SOCK_DGRAM, IPPROTO_ICMP);
    w.set(socket, SOL_IP, IP_RECVERR, 1);
    w.net.send(0, socket, &ECHO, Some(&inet("10.0.0.9:0"))).unwrap();
    assert_eq!(w.wait_for(socket, poll::ERR), 3000);
    let report = w.net.receive_error(socket, 100).unwrap();
    assert_eq!((report.source, &report.bytes[6..]), (Some(inet("10.0.0.9:0")), &ECHO[6..]));
    let cause = [EHOSTUNREACH as u8, 0, 0, 0, SO_EE_ORIGIN_ICMP, 3, 1];
    assert_eq!(report.ancillary.controls[0].data[..7], cause);
}

#[test]
fn ipv6_fills_in_the_checksum_and_gives_no_header() {
    let mut w = World::new(1);
    let socket = open(&mut w, AF_INET6, SOCK_RAW, IPPROTO_ICMPV6);
    let loopback = Address::Inet6("[::1]:0".parse().unwrap());
    w.net.send(0, socket, &[128, 0, 0, 0, 0, 1, 0, 2], Some(&loopback)).unwrap();
    assert_eq!(w.read(socket).unwrap(), [128, 0, 0x7f, 0xb8, 0, 1, 0, 2]);
    assert_eq!(w.read(socket).unwrap(), [129, 0, 0x7e, 0xb8, 0, 1, 0, 2]);
}
