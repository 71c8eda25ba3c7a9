//! The settings of every host's network. They are those of a Docker container, and never change.

use std::ops::RangeInclusive;

pub const SOMAXCONN: usize = 4096;
pub const EPHEMERAL_PORTS: RangeInclusive<u16> = 32768..=60999;
/// The default size of a socket's buffers, and the most that a program may ask for.
pub const BUFFER_BYTES: usize = 212_992;
/// The most bytes of control messages that one call may send.
pub const CONTROL_BYTES_MAX: u64 = 20_480;
/// The last is the default.
pub const CONGESTION_CONTROLS: [&str; 2] = ["reno", "cubic"];
pub(crate) const UNIX_DATAGRAMS_MAX: usize = 10;
pub(crate) const MEMBERSHIPS_MAX: usize = 20;
pub(crate) const SOURCES_MAX: usize = 10;
pub(crate) const HOPS: u8 = 64;
pub(crate) const KEEP_IDLE_S: u32 = 7200;
pub(crate) const KEEP_INTERVAL_S: u32 = 75;
pub(crate) const KEEP_COUNT: u32 = 9;
pub(crate) const SYN_RETRIES: u32 = 6;
pub(crate) const SYN_ACK_RETRIES: u32 = 5;
pub(crate) const RETRIES: u32 = 15;

/// The numbers in /proc/sys/net, by their paths there.
pub const SYSCTLS: &[(&str, &[u64])] = &[
    ("core/netdev_max_backlog", &[1000]),
    ("core/optmem_max", &[CONTROL_BYTES_MAX]),
    ("core/rmem_default", &[BUFFER_BYTES as u64]),
    ("core/rmem_max", &[BUFFER_BYTES as u64]),
    ("core/somaxconn", &[SOMAXCONN as u64]),
    ("core/wmem_default", &[BUFFER_BYTES as u64]),
    ("core/wmem_max", &[BUFFER_BYTES as u64]),
    ("ipv4/icmp_echo_ignore_all", &[0]),
    ("ipv4/icmp_echo_ignore_broadcasts", &[1]),
    ("ipv4/igmp_max_memberships", &[MEMBERSHIPS_MAX as u64]),
    ("ipv4/igmp_max_msf", &[SOURCES_MAX as u64]),
    ("ipv4/ip_default_ttl", &[HOPS as u64]),
    ("ipv4/ip_forward", &[0]),
    ("ipv4/ip_local_port_range", &[*EPHEMERAL_PORTS.start() as u64, *EPHEMERAL_PORTS.end() as u64]),
    ("ipv4/ip_local_reserved_ports", &[]),
    ("ipv4/ip_nonlocal_bind", &[0]),
    ("ipv4/ip_unprivileged_port_start", &[0]),
    ("ipv4/ping_group_range", &[0, i32::MAX as u64]),
    ("ipv4/tcp_abort_on_overflow", &[0]),
    // Clients may ask for Fast Open, but no server grants it.
    ("ipv4/tcp_fastopen", &[1]),
    ("ipv4/tcp_fin_timeout", &[60]),
    ("ipv4/tcp_keepalive_intvl", &[KEEP_INTERVAL_S as u64]),
    ("ipv4/tcp_keepalive_probes", &[KEEP_COUNT as u64]),
    ("ipv4/tcp_keepalive_time", &[KEEP_IDLE_S as u64]),
    ("ipv4/tcp_max_syn_backlog", &[SOMAXCONN as u64]),
    ("ipv4/tcp_mtu_probing", &[0]),
    ("ipv4/tcp_notsent_lowat", &[u32::MAX as u64]),
    ("ipv4/tcp_orphan_retries", &[0]),
    ("ipv4/tcp_retries1", &[3]),
    ("ipv4/tcp_retries2", &[RETRIES as u64]),
    ("ipv4/tcp_rmem", &[4096, 131_072, 6_291_456]),
    ("ipv4/tcp_sack", &[1]),
    ("ipv4/tcp_slow_start_after_idle", &[0]),
    ("ipv4/tcp_syn_retries", &[SYN_RETRIES as u64]),
    ("ipv4/tcp_synack_retries", &[SYN_ACK_RETRIES as u64]),
    ("ipv4/tcp_syncookies", &[1]),
    ("ipv4/tcp_timestamps", &[1]),
    ("ipv4/tcp_tw_reuse", &[2]),
    ("ipv4/tcp_window_scaling", &[1]),
    ("ipv4/tcp_wmem", &[4096, 16_384, 4_194_304]),
    ("ipv4/conf/all/forwarding", &[0]),
    ("ipv6/bindv6only", &[0]),
    ("ipv6/conf/all/disable_ipv6", &[0]),
    ("ipv6/conf/all/forwarding", &[0]),
    ("ipv6/conf/default/disable_ipv6", &[0]),
    ("unix/max_dgram_qlen", &[UNIX_DATAGRAMS_MAX as u64]),
];
