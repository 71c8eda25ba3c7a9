//! The requests that Linux 6.1 would serve in a container and we do not, by their names in C.
//!
//! A handler passes on any request that it does not know. One that is listed here is reported as
//! unsupported. Any other would fail on Linux too, so it only gets the errno.

use crate::base::stop::{Stop, unsupported};

pub struct Gaps {
    call: &'static str,
    errno: i32,
    names: &'static [(u64, &'static str)],
}

impl Gaps {
    pub fn refuse(&self, request: impl TryInto<u64>) -> Stop {
        let (request, errno) = (request.try_into().ok(), Stop::Fail(self.errno));
        match self.names.iter().find(|(number, _)| Some(*number) == request) {
            Some((_, name)) => unsupported(format!("{}({name})", self.call), errno),
            None => errno,
        }
    }
}

/// A name that libc lacks is given its number.
macro_rules! gaps {
    ($call:literal, $errno:ident: $($name:ident $(= $number:literal)?)+) => {
        Gaps {
            call: $call,
            errno: libc::$errno,
            names: &[$((gaps!(@number $name $($number)?), stringify!($name))),+],
        }
    };
    (@number $name:ident) => { libc::$name as u64 };
    (@number $name:ident $number:literal) => { $number };
}

pub const SOCKET_IOCTL: Gaps = gaps!("ioctl", ENOTTY:
    FIOSETOWN = 0x8901 SIOCSPGRP = 0x8902 FIOGETOWN = 0x8903 SIOCGPGRP = 0x8904
    SIOCGSTAMP = 0x8906 SIOCGSTAMPNS = 0x8907 SIOCGARP);
