//! Making, naming and connecting sockets. The network decides; this only copies and waits.

use std::rc::Rc;

use elsewhen_net::{Address, Credentials, Error, SocketId};

use crate::file::{OpenFile, READABLE, WRITABLE};
use crate::fs::inode::Kind;
use crate::fs::walk::{CURRENT_DIRECTORY, Follow};
use crate::stop::*;
use crate::task::{Args, Task};

const ADDRESS_BYTES_MAX: u32 = 128;
const OPTION_BYTES_MAX: u32 = 4096;

impl Task<'_, '_> {
    pub(super) fn socket(&mut self, descriptor: u64) -> Outcome<(Rc<OpenFile>, SocketId)> {
        let file = self.held_file(descriptor)?;
        let Kind::Socket(socket) = file.inode.kind else { return Err(ENOTSOCK) };
        Ok((file, socket))
    }

    fn socket_file(&mut self, socket: SocketId, flags: u64) -> Rc<OpenFile> {
        self.anonymous_file(libc::O_RDWR | flags as i32 & libc::O_NONBLOCK, |_| {
            Kind::Socket(socket)
        })
    }

    fn socket_credentials(&self) -> Credentials {
        let own = &self.process().credentials;
        Credentials { pid: self.pid as u32, uid: own.user.effective, gid: own.group.effective }
    }

    fn read_address(&mut self, address: u64, len: u64) -> Outcome<Address> {
        require(len as u32 <= ADDRESS_BYTES_MAX, EINVAL)?;
        Ok(Address::decode(&self.read_array(address, len as u32 as usize)?)?)
    }

    /// An address to reach, with a Unix path looked up.
    pub(super) fn read_destination(&mut self, address: u64, len: u64) -> Outcome<Address> {
        let destination = self.read_address(address, len)?;
        let Some(path) = destination.path() else { return Ok(destination) };
        let inode = self.walk(CURRENT_DIRECTORY, path, Follow::Yes)?.existing()?;
        self.check_access(&inode, libc::W_OK)?;
        require(matches!(inode.kind, Kind::SocketName), ECONNREFUSED)?;
        Ok(destination.with_key(inode.id))
    }

    /// Writes as much of `bytes` as the length at `len_address` allows, and returns how much.
    fn write_bounded(&mut self, bytes: &[u8], address: u64, len_address: u64) -> Outcome<u32> {
        let room = usize::try_from(self.read::<i32>(len_address)?).map_err(|_| EINVAL)?;
        let bytes = &bytes[..bytes.len().min(room)];
        self.write_bytes(address, bytes).map(|()| bytes.len() as u32)
    }

    pub(super) fn write_address(
        &mut self,
        value: Option<&Address>,
        address: u64,
        len: u64,
    ) -> Outcome {
        let bytes = value.map(Address::encode).unwrap_or_default();
        self.write_bounded(&bytes, address, len)?;
        self.write(len, &(bytes.len() as u32)).map(|()| 0)
    }
}

pub fn socket(task: &mut Task, [domain, kind, protocol, ..]: Args) -> Outcome {
    let (host, credentials) = (task.node.host, task.socket_credentials());
    let network = &mut task.cluster.network;
    let socket = network.socket(host, domain as i32, kind as i32, protocol as i32, credentials)?;
    let file = task.socket_file(socket, kind);
    task.install(file, kind as i32)
}

pub fn socketpair(task: &mut Task, [domain, kind, protocol, address, ..]: Args) -> Outcome {
    let (host, credentials) = (task.node.host, task.socket_credentials());
    let network = &mut task.cluster.network;
    let pair = network.pair(host, domain as i32, kind as i32, protocol as i32, credentials)?;
    let files = [pair.0, pair.1].map(|socket| task.socket_file(socket, kind));
    task.install_pair(files, kind as i32, address)
}

pub fn bind(task: &mut Task, [descriptor, address, len, ..]: Args) -> Outcome {
    let (_, socket) = task.socket(descriptor)?;
    let address = task.read_address(address, len)?;
    let Some(path) = address.path() else {
        return Ok(task.cluster.network.bind(socket, &address).map(|()| 0)?);
    };
    let place = task.walk(CURRENT_DIRECTORY, path, Follow::Never)?;
    require(place.inode.is_none(), EADDRINUSE)?;
    let inode = task.create(&place, 0o777 & !task.process().umask, |_| Kind::SocketName)?;
    let bound = task.cluster.network.bind(socket, &address.with_key(inode.id));
    bound.inspect_err(|_| task.set_entries([(&place, None)]))?;
    Ok(0)
}

pub fn listen(task: &mut Task, [descriptor, backlog, ..]: Args) -> Outcome {
    let (_, socket) = task.socket(descriptor)?;
    Ok(task.cluster.network.listen(socket, backlog as i32).map(|()| 0)?)
}

pub fn accept4(task: &mut Task, [descriptor, address, len, flags, ..]: Args) -> Outcome {
    require(flags as i32 & !(libc::O_CLOEXEC | libc::O_NONBLOCK) == 0, EINVAL)?;
    let (listener, socket) = task.socket(descriptor)?;
    task.free_descriptor(0)?;
    let (accepted, peer) = match task.cluster.network.accept(socket) {
        Err(Error::WouldBlock) => return Err(task.wait_until_ready(&listener, READABLE)),
        other => other?,
    };
    let file = task.socket_file(accepted, flags);
    if address != 0 {
        task.write_address(Some(&peer), address, len)?;
    }
    task.install(file, flags as i32)
}

pub fn connect(task: &mut Task, [descriptor, address, len, ..]: Args) -> Outcome {
    let (file, socket) = task.socket(descriptor)?;
    let destination = task.read_destination(address, len)?;
    let (now_ns, blocking) = (task.now_ns(), !file.has_flag(libc::O_NONBLOCK));
    match task.cluster.network.connect(now_ns, socket, &destination, blocking) {
        Err(Error::WouldBlock) => Err(match task.wait_until_ready(&file, WRITABLE) {
            EAGAIN if matches!(destination, Address::Inet(_) | Address::Inet6(_)) => EINPROGRESS,
            other => other,
        }),
        other => Ok(other.map(|()| 0)?),
    }
}

pub fn shutdown(task: &mut Task, [descriptor, how, ..]: Args) -> Outcome {
    let ((_, socket), now_ns) = (task.socket(descriptor)?, task.now_ns());
    Ok(task.cluster.network.shutdown(now_ns, socket, how as i32).map(|()| 0)?)
}

pub fn getsockname(task: &mut Task, [descriptor, address, len, ..]: Args) -> Outcome {
    let (_, socket) = task.socket(descriptor)?;
    task.write_address(Some(&task.cluster.network.local_address(socket)), address, len)
}

pub fn getpeername(task: &mut Task, [descriptor, address, len, ..]: Args) -> Outcome {
    let (_, socket) = task.socket(descriptor)?;
    task.write_address(Some(&task.cluster.network.peer_address(socket)?), address, len)
}

pub fn getsockopt(task: &mut Task, [descriptor, level, name, address, len, _]: Args) -> Outcome {
    let (_, socket) = task.socket(descriptor)?;
    let value = task.cluster.network.get_option(socket, level as i32, name as i32)?;
    let written = task.write_bounded(&value, address, len)?;
    task.write(len, &written).map(|()| 0)
}

pub fn setsockopt(task: &mut Task, [descriptor, level, name, address, len, _]: Args) -> Outcome {
    let ((_, socket), now_ns) = (task.socket(descriptor)?, task.now_ns());
    require(len as i32 >= 0, EINVAL)?;
    let value = task.read_array(address, (len as u32).min(OPTION_BYTES_MAX) as usize)?;
    let network = &mut task.cluster.network;
    Ok(network.set_option(now_ns, socket, level as i32, name as i32, &value).map(|()| 0)?)
}
