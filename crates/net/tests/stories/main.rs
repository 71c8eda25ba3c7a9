//! What programs see of the network, one behaviour a test.

mod backlog;
mod bulk;
mod icmp;
mod impairments;
mod multicast;
mod netlink;
mod options;
mod ports;
mod power;
mod stress;
mod tcp;
mod tcp_faults;
mod tcp_recovery;
mod udp;
mod unix;
mod world;
