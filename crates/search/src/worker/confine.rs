//! Takes the network and new programs away from a worker, and from every copy of it.

use std::io;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, TargetArch};

/// A worker talks only through the pair of sockets that it was given, or that it makes for a copy.
const REFUSED: [i64; 10] = [
    libc::SYS_socket,
    libc::SYS_connect,
    libc::SYS_bind,
    libc::SYS_listen,
    libc::SYS_execve,
    libc::SYS_execveat,
    // These would be ways around the others.
    libc::SYS_io_uring_setup,
    libc::SYS_ptrace,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
];

/// It holds for the calling thread, for good.
#[allow(unsafe_code, reason = "seccompiler's own call takes no flags")]
pub fn confine() -> io::Result<()> {
    let rules = REFUSED.into_iter().map(|call| (call, Vec::new())).collect();
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let program = SeccompFilter::new(rules, SeccompAction::Allow, refuse, TargetArch::x86_64)
        .and_then(BpfProgram::try_from)
        .map_err(io::Error::other)?;
    let filter = program.as_ptr().cast_mut().cast();
    let header = libc::sock_fprog { len: program.len() as u16, filter };
    rustix::thread::set_no_new_privs(true)?;
    // Before Linux 5.16, a filter otherwise turns on defences against speculation that slow guests.
    let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel only reads the header and the program, and both outlive the call.
    match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &header) }
    {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, UdpSocket};
    use std::process::Command;

    use super::*;

    fn attempts() -> [Option<i32>; 3] {
        let tcp = TcpListener::bind("127.0.0.1:0").err();
        let udp = UdpSocket::bind("127.0.0.1:0").err();
        [tcp, udp, Command::new("true").status().err()].map(|error| error?.raw_os_error())
    }

    #[test]
    fn sockets_and_programs_are_refused() {
        let both = std::thread::spawn(|| (attempts(), confine().map(|()| attempts()).unwrap()));
        assert_eq!(both.join().unwrap(), ([None; 3], [Some(libc::EPERM); 3]));
    }
}
