//! What travels beside a message's bytes.

use std::any::Any;
use std::fmt;
use std::rc::Rc;

use libc::*;

use crate::error::{Result, fail, unsupported};
use crate::options::catalog;

/// One `cmsghdr` and its data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Control {
    pub level: i32,
    pub kind: i32,
    pub data: Vec<u8>,
}

impl Control {
    /// Linux ignores rights and credentials outside Unix sockets, and acts on the rest of their level.
    pub(crate) fn check_for_internet(&self) -> Result<()> {
        match (self.level, self.kind) {
            (SOL_SOCKET, SCM_RIGHTS | SCM_CREDENTIALS) => Ok(()),
            (SOL_SOCKET, _) => self.refuse(),
            _ => Ok(()),
        }
    }

    /// Linux takes only these others. Each has the number of the option that it overrides.
    pub(crate) fn refuse<T>(&self) -> Result<T> {
        let is_valid = match self.level {
            SOL_SOCKET => matches!(self.kind, SO_MARK | SO_TIMESTAMPING | SO_TXTIME),
            SOL_IP => self.kind == IP_RETOPTS,
            _ => matches!(
                self.kind,
                IPV6_FLOWINFO
                    | IPV6_HOPOPTS
                    | IPV6_DSTOPTS
                    | IPV6_RTHDR
                    | IPV6_RTHDRDSTOPTS
                    | IPV6_DONTFRAG
                    | IPV6_2292PKTINFO
                    | IPV6_2292HOPLIMIT
            ),
        };
        match catalog::find(self.level, self.kind).filter(|_| is_valid) {
            Some((name, _)) => unsupported(format!("the control message {name}"), EINVAL),
            None => fail(EINVAL),
        }
    }
}

/// Something of the kernel's, such as open files, that a Unix socket carries without looking.
#[derive(Clone)]
pub struct Parcel(pub Rc<dyn Any>);

impl fmt::Debug for Parcel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Parcel")
    }
}

impl PartialEq for Parcel {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Parcel {}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ancillary {
    pub controls: Vec<Control>,
    pub parcel: Option<Parcel>,
    /// When what was received came in, for [`crate::Network::timestamp_option`].
    pub arrived_ns: Option<u64>,
}
