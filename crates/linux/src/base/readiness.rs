//! The poll events by which a file says what would not block.

pub const READABLE: u32 = (libc::EPOLLIN | libc::EPOLLRDNORM) as u32;
pub const WRITABLE: u32 = (libc::EPOLLOUT | libc::EPOLLWRNORM) as u32;
pub const FAILED: u32 = libc::EPOLLERR as u32;
pub const HUNG_UP: u32 = libc::EPOLLHUP as u32;

/// `POLLIN` and `POLLOUT` each have a second bit that means the same.
pub fn with_synonyms(events: u32) -> u32 {
    let pairs = [READABLE, WRITABLE].into_iter().filter(|pair| events & pair != 0);
    pairs.fold(events, |events, pair| events | pair)
}
