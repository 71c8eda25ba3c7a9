//! The socket options of Linux 6.1, each with its name and with how it is kept here.
//!
//! An option that is not listed gets `ENOPROTOOPT` from Linux too, so that is no gap of ours.

// A name that libc lacks would otherwise match every option.
#![deny(non_snake_case)]

use libc::*;

pub const ICMP_FILTER: i32 = 1;
const TCP_TX_DELAY: i32 = 37;
const IP_RECVERR_RFC4884: i32 = 26;
const IPV6_RECVERR_RFC4884: i32 = 31;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// On or off, with its default.
    Flag(bool),
    /// A number, with its default, its least value and its greatest.
    Number(i32, i32, i32),
    /// A byte, with its default and its least value. Setting -1 brings back the default.
    Byte(i32, i32),
    /// It has code of its own.
    Special,
    /// It joins or leaves a multicast group.
    Membership,
    ReadOnly,
    /// Setting it takes `CAP_NET_ADMIN`, which a container lacks.
    Privileged,
    /// We lack what it turns on.
    AlwaysOff,
    Missing,
}

use Kind::*;

impl Kind {
    pub fn default_value(self) -> i32 {
        match self {
            Flag(default) => default.into(),
            Number(default, ..) | Byte(default, _) => default,
            _ => 0,
        }
    }
}

macro_rules! catalog {
    ($($level:ident { $($kind:expr => $($name:ident)+;)+ })+) => {
        #[inline]
        pub(crate) fn find(level: i32, name: i32) -> Option<(&'static str, Kind)> {
            match (level, name) {
                $($($(($level, $name) => Some((stringify!($name), $kind)),)+)+)+
                _ => None,
            }
        }
    };
}

catalog! {
    SOL_SOCKET {
        Flag(false) => SO_DONTROUTE SO_NO_CHECK SO_OOBINLINE SO_PASSCRED SO_PASSSEC SO_RXQ_OVFL
            SO_SELECT_ERR_QUEUE SO_WIFI_STATUS SO_LOCK_FILTER;
        Number(0, 0, 1) => SO_ZEROCOPY;
        Number(0, 0, i32::MAX) => SO_BUSY_POLL;
        Number(0, i32::MIN, i32::MAX) => SO_PRIORITY SO_MARK;
        Number(-1, i32::MIN, i32::MAX) => SO_INCOMING_CPU;
        Number(1, -1, 1) => SO_TXREHASH;
        Special => SO_REUSEADDR SO_REUSEPORT SO_BROADCAST SO_KEEPALIVE SO_SNDBUF SO_RCVBUF SO_LINGER
            SO_RCVTIMEO SO_SNDTIMEO SO_RCVTIMEO_NEW SO_SNDTIMEO_NEW SO_RCVLOWAT SO_BINDTODEVICE
            SO_BINDTOIFINDEX SO_TIMESTAMP SO_TIMESTAMPNS SO_TIMESTAMP_NEW SO_TIMESTAMPNS_NEW
            SO_MAX_PACING_RATE SO_BSDCOMPAT;
        ReadOnly => SO_TYPE SO_DOMAIN SO_PROTOCOL SO_ERROR SO_ACCEPTCONN SO_PEERCRED SO_PEERNAME
            SO_SNDLOWAT SO_COOKIE SO_NETNS_COOKIE SO_MEMINFO SO_INCOMING_NAPI_ID;
        Privileged => SO_DEBUG SO_SNDBUFFORCE SO_RCVBUFFORCE SO_PREFER_BUSY_POLL SO_BUSY_POLL_BUDGET;
        AlwaysOff => SO_TIMESTAMPING SO_TIMESTAMPING_NEW SO_NOFCS SO_RCVMARK SO_RESERVE_MEM;
        Missing => SO_ATTACH_FILTER SO_DETACH_FILTER SO_ATTACH_BPF SO_ATTACH_REUSEPORT_CBPF
            SO_ATTACH_REUSEPORT_EBPF SO_DETACH_REUSEPORT_BPF SO_BPF_EXTENSIONS SO_PEEK_OFF
            SO_PEERGROUPS SO_TXTIME SO_BUF_LOCK SO_CNX_ADVICE;
    }
    SOL_TCP {
        Flag(false) => TCP_NODELAY TCP_CORK;
        Flag(true) => TCP_QUICKACK;
        Number(0, 0, 1) => TCP_THIN_LINEAR_TIMEOUTS TCP_THIN_DUPACK TCP_FASTOPEN_CONNECT TCP_INQ;
        Number(0, 0, 2) => TCP_SAVE_SYN;
        Number(0, 0, i32::MAX) => TCP_FASTOPEN;
        Number(0, i32::MIN, i32::MAX) => TCP_NOTSENT_LOWAT;
        Number(60, -1, 120) => TCP_LINGER2;
        Special => TCP_KEEPIDLE TCP_KEEPINTVL TCP_KEEPCNT TCP_SYNCNT TCP_USER_TIMEOUT TCP_MAXSEG
            TCP_DEFER_ACCEPT TCP_WINDOW_CLAMP TCP_CONGESTION TCP_ULP;
        ReadOnly => TCP_INFO TCP_CC_INFO;
        Privileged => TCP_REPAIR TCP_REPAIR_QUEUE TCP_QUEUE_SEQ TCP_REPAIR_OPTIONS TCP_REPAIR_WINDOW;
        AlwaysOff => TCP_FASTOPEN_NO_COOKIE TCP_TX_DELAY;
        Missing => TCP_MD5SIG TCP_MD5SIG_EXT TCP_SAVED_SYN TCP_FASTOPEN_KEY TCP_TIMESTAMP
            TCP_ZEROCOPY_RECEIVE;
    }
    SOL_UDP {
        Flag(false) => UDP_CORK UDP_GRO UDP_NO_CHECK6_TX UDP_NO_CHECK6_RX;
        Number(0, 0, 65535) => UDP_SEGMENT;
        AlwaysOff => UDP_ENCAP;
    }
    SOL_IP {
        Flag(false) => IP_PKTINFO IP_RECVTTL IP_RECVTOS IP_RECVOPTS IP_RETOPTS IP_RECVORIGDSTADDR
            IP_FREEBIND IP_TRANSPARENT IP_BIND_ADDRESS_NO_PORT IP_PASSSEC IP_RECVERR_RFC4884;
        Flag(true) => IP_MULTICAST_ALL IP_MULTICAST_LOOP;
        Number(0, 0, 255) => IP_MINTTL;
        Number(1, 0, 5) => IP_MTU_DISCOVER;
        Byte(64, 1) => IP_TTL;
        Byte(1, 0) => IP_MULTICAST_TTL;
        Special => IP_TOS IP_RECVERR IP_OPTIONS IP_MULTICAST_IF;
        Membership => IP_ADD_MEMBERSHIP IP_DROP_MEMBERSHIP IP_ADD_SOURCE_MEMBERSHIP
            IP_DROP_SOURCE_MEMBERSHIP IP_BLOCK_SOURCE IP_UNBLOCK_SOURCE MCAST_JOIN_GROUP
            MCAST_LEAVE_GROUP MCAST_JOIN_SOURCE_GROUP MCAST_LEAVE_SOURCE_GROUP MCAST_BLOCK_SOURCE
            MCAST_UNBLOCK_SOURCE;
        ReadOnly => IP_MTU;
        Privileged => IP_IPSEC_POLICY IP_XFRM_POLICY;
        AlwaysOff => IP_HDRINCL IP_ROUTER_ALERT IP_NODEFRAG IP_CHECKSUM IP_RECVFRAGSIZE IP_UNICAST_IF;
        Missing => IP_MSFILTER MCAST_MSFILTER IP_PKTOPTIONS;
    }
    SOL_IPV6 {
        Flag(false) => IPV6_RECVPKTINFO IPV6_RECVHOPLIMIT IPV6_2292HOPLIMIT IPV6_RECVTCLASS
            IPV6_RECVORIGDSTADDR IPV6_RECVHOPOPTS IPV6_RECVDSTOPTS IPV6_RECVRTHDR IPV6_RECVPATHMTU
            IPV6_DONTFRAG IPV6_FREEBIND IPV6_TRANSPARENT IPV6_FLOWINFO IPV6_FLOWINFO_SEND
            IPV6_RECVERR_RFC4884;
        Flag(true) => IPV6_MULTICAST_ALL IPV6_MULTICAST_LOOP IPV6_AUTOFLOWLABEL;
        Number(0, 0, 255) => IPV6_MINHOPCOUNT;
        Number(1, 0, 5) => IPV6_MTU_DISCOVER;
        Number(0, 0, 0xffff) => IPV6_ADDR_PREFERENCES;
        Byte(64, 0) => IPV6_UNICAST_HOPS;
        Byte(1, 0) => IPV6_MULTICAST_HOPS;
        Byte(0, 0) => IPV6_TCLASS;
        Special => IPV6_V6ONLY IPV6_RECVERR IPV6_MULTICAST_IF IPV6_MTU;
        Membership => IPV6_ADD_MEMBERSHIP IPV6_DROP_MEMBERSHIP MCAST_JOIN_GROUP MCAST_LEAVE_GROUP
            MCAST_JOIN_SOURCE_GROUP MCAST_LEAVE_SOURCE_GROUP MCAST_BLOCK_SOURCE MCAST_UNBLOCK_SOURCE;
        Privileged => IPV6_IPSEC_POLICY IPV6_XFRM_POLICY IPV6_JOIN_ANYCAST;
        AlwaysOff => IPV6_HDRINCL IPV6_ROUTER_ALERT IPV6_RECVFRAGSIZE IPV6_UNICAST_IF
            IPV6_2292PKTINFO;
        Missing => IPV6_ADDRFORM IPV6_PKTINFO IPV6_HOPOPTS IPV6_DSTOPTS IPV6_RTHDR IPV6_RTHDRDSTOPTS
            IPV6_PATHMTU IPV6_FLOWLABEL_MGR IPV6_2292PKTOPTIONS MCAST_MSFILTER;
    }
    SOL_RAW {
        Special => ICMP_FILTER IPV6_CHECKSUM;
    }
    SOL_ICMPV6 {
        Special => ICMP6_FILTER;
    }
    SOL_NETLINK {
        Flag(false) => NETLINK_CAP_ACK NETLINK_EXT_ACK NETLINK_GET_STRICT_CHK NETLINK_PKTINFO
            NETLINK_BROADCAST_ERROR NETLINK_NO_ENOBUFS;
        Special => NETLINK_ADD_MEMBERSHIP NETLINK_DROP_MEMBERSHIP NETLINK_LIST_MEMBERSHIPS;
        Privileged => NETLINK_LISTEN_ALL_NSID;
    }
}
