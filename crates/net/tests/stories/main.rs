//! What programs see of the network, one behaviour a test.

mod netlink;
mod options;
mod ports;
mod stress;
mod tcp;
mod tcp_faults;
mod udp;
mod unix;
mod world;
