//! Copies a worker, and hands the coordinator a socket to the copy.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::process::Pid;

/// Returns twice: with `None` in this process, and with its own socket in the copy.
pub fn fork(coordinator: &UnixStream) -> io::Result<Option<UnixStream>> {
    let (near, far) = UnixStream::pair()?;
    let Some(pid) = clone_as_sibling()? else { return Ok(Some(near)) };
    let (mut space, sockets) =
        ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [far.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&sockets));
    let pid = pid.as_raw_nonzero().get().to_ne_bytes();
    sendmsg(coordinator, &[IoSlice::new(&pid)], &mut control, SendFlags::empty())?;
    Ok(None)
}

/// The coordinator's side of [`fork`].
pub fn receive_copy(worker: &UnixStream) -> io::Result<(Pid, UnixStream)> {
    let (mut pid, mut space) = ([0; 4], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(worker, &mut [IoSliceMut::new(&mut pid)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    let copy = Pid::from_raw(i32::from_ne_bytes(pid)).zip(socket.map(UnixStream::from));
    copy.ok_or_else(|| io::Error::other("it made no copy of itself"))
}

/// The copy is the coordinator's child, so it outlives this process and dies with the coordinator.
#[allow(unsafe_code, reason = "no library forks with CLONE_PARENT")]
fn clone_as_sibling() -> io::Result<Option<Pid>> {
    if std::fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("a process with several threads cannot be copied"));
    }
    let flags = libc::c_long::from(libc::CLONE_PARENT | libc::SIGCHLD);
    // SAFETY: without a new stack or CLONE_VM this is a plain fork. There is one thread, so no
    // lock is held, and none of the C library's fork handlers has work to do.
    match unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid as i32)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_process_with_several_threads_is_not_copied() {
        let result = std::thread::spawn(super::clone_as_sibling).join().unwrap();
        assert!(result.unwrap_err().to_string().contains("several threads"));
    }
}
