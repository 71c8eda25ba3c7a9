//! The ways in which a system call does not simply return a value.

use elsewhen_cpu::{BadAddress, Exhausted};
use elsewhen_inputs::InputError;

use super::wait::Wait;

#[derive(Debug, PartialEq)]
pub enum Stop {
    Fail(i32),
    /// Real Linux could do this and we cannot: the guest gets the errno, the user gets the name.
    Unsupported(Box<str>, i32),
    /// The handler runs again, from its top, once the wait is over.
    Wait(Box<Wait>),
    /// The thread is gone or has new registers, so there is no result to store.
    Diverted,
    /// The process dies of this signal.
    Fatal(i32),
    /// The host let us down. No guest may notice, so the timeline is abandoned.
    Host(Box<str>),
}

pub type Outcome<T = u64> = Result<T, Stop>;

pub fn unsupported(what: impl Into<Box<str>>, errno: Stop) -> Stop {
    match errno {
        Stop::Fail(errno) => Stop::Unsupported(what.into(), errno),
        other => other,
    }
}

/// Fails with `otherwise` unless `condition` holds.
#[inline]
pub fn require(condition: bool, otherwise: Stop) -> Outcome<()> {
    if condition { Ok(()) } else { Err(otherwise) }
}

macro_rules! errnos {
    ($($name:ident)*) => { $(pub const $name: Stop = Stop::Fail(libc::$name);)* };
}

errnos! {
    E2BIG EACCES EADDRINUSE EAGAIN EBADF EBUSY ECHILD ECONNREFUSED EDEADLK EEXIST EFAULT EFBIG
    EINPROGRESS EINVAL EIO EISDIR ELIBBAD ELOOP EMFILE EMSGSIZE ENAMETOOLONG ENODEV ENOENT ENOEXEC
    ENOMEM ENOSPC ENOSYS ENOTDIR ENOTEMPTY ENOTSOCK ENOTTY ENXIO EOPNOTSUPP EPERM EPIPE ERANGE EROFS
    ESPIPE ESRCH ETIMEDOUT EXDEV ECANCELED EIDRM ENOBUFS ENODATA ENOMSG
}

impl From<BadAddress> for Stop {
    fn from(_: BadAddress) -> Self {
        EFAULT
    }
}

impl From<Exhausted> for Stop {
    fn from(error: Exhausted) -> Self {
        Self::Host(error.to_string().into())
    }
}

impl From<InputError> for Stop {
    fn from(error: InputError) -> Self {
        Self::Host(error.to_string().into())
    }
}

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Self::Host(format!("the host refused memory or input for a guest: {error}").into())
    }
}

impl From<elsewhen_net::Error> for Stop {
    fn from(error: elsewhen_net::Error) -> Self {
        match error {
            elsewhen_net::Error::Errno(errno) => Self::Fail(errno),
            elsewhen_net::Error::WouldBlock => EAGAIN,
            elsewhen_net::Error::Unsupported { what, errno } => {
                Self::Unsupported(what.into(), errno)
            }
        }
    }
}
