//! The host's side of running guest code.

mod arena;
mod requirements;
mod signals;
mod switch;
mod x87;

pub(crate) use arena::{Arena, Control, HostFault, layout, slot};
pub use requirements::{UnsupportedHost, check_host};
pub(crate) use signals::FaultCatcher;
pub(crate) use switch::FAULTED;
pub(crate) use x87::{run_transcendental, store_x87_environment};

/// Large guest files each hold a descriptor, and the usual soft limit is 1024.
pub(crate) fn raise_descriptor_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid struct. If one fails, the limit stays as it is.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
