//! Readiness bits, with the values that `poll` and `epoll` share.

pub const IN: u32 = libc::EPOLLIN as u32;
pub const OUT: u32 = libc::EPOLLOUT as u32;
pub const ERR: u32 = libc::EPOLLERR as u32;
pub const HUP: u32 = libc::EPOLLHUP as u32;
pub const RDHUP: u32 = libc::EPOLLRDHUP as u32;

pub(crate) const READABLE: u32 = IN | libc::EPOLLRDNORM as u32;
pub(crate) const WRITABLE: u32 = OUT | libc::EPOLLWRNORM as u32;
/// Every kind of socket but TCP also reports the priority band.
pub(crate) const WRITABLE_ANY_BAND: u32 = WRITABLE | libc::EPOLLWRBAND as u32;

pub(crate) fn when(condition: bool, bits: u32) -> u32 {
    if condition { bits } else { 0 }
}
