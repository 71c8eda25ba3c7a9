//! Which system calls are sites, and on what they act.

use std::net::SocketAddr;

use elsewhen_cpu::Access;
use elsewhen_faults::CallKind;
use elsewhen_net::{HostId, SocketId};
use syscalls::Sysno;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::base::readiness::READABLE;
use crate::fs::inode::{Kind, MEMORY_DEVICE};
use crate::task::Task;

const PATH_BYTES_READ: u64 = 256;

pub struct SiteCall {
    pub kind: CallKind,
    object: Object,
    /// One loop often sends every kind of message, and their sizes differ.
    pub size_class: u32,
    /// Whether this attempt is the one in which the call begins to act.
    pub is_beginning: bool,
}

enum Object {
    Path(Vec<u8>),
    /// The port is the lower of the two, which is the listening one.
    Socket {
        port: u16,
        peer: Option<HostId>,
        id: SocketId,
    },
}

impl SiteCall {
    pub fn of(task: &Task) -> Option<Self> {
        use CallKind::*;
        use Sysno::*;
        let [first, second, third, fourth, ..] = task.call.args;
        let creates = |flags: u64| flags as i32 & (libc::O_CREAT | libc::O_TRUNC) != 0;
        let on_path =
            |kind, address| Some(Self::new(task, kind, Object::Path(path_at(task, address))));
        match Sysno::new(task.call.number as usize)? {
            write | sendto => Self::on_file(task, Some(Write), Some(Send), third),
            writev | sendmsg | sendmmsg | sendfile => {
                Self::on_file(task, Some(Write), Some(Send), 0)
            }
            pwrite64 | pwritev | pwritev2 => Self::on_file(task, Some(Write), None, 0),
            read | readv | recvfrom | recvmsg | recvmmsg => {
                Self::on_file(task, None, Some(Receive), 0)
            }
            accept | accept4 => Self::on_file(task, None, Some(Accept), 0),
            connect => Self::on_file(task, None, Some(Connect), 0),
            fsync | fdatasync => {
                Self::on_file(task, Some(Fsync), None, 0).or_else(|| on_path(Fsync, 0))
            }
            msync | sync | syncfs => on_path(Fsync, 0),
            ftruncate | fallocate => Self::on_file(task, Some(Truncate), None, 0),
            flock => Self::on_file(task, Some(Lock), None, 0),
            fcntl => match second as i32 {
                libc::F_SETLK | libc::F_SETLKW | libc::F_OFD_SETLK | libc::F_OFD_SETLKW => {
                    Self::on_file(task, Some(Lock), None, 0)
                }
                _ => None,
            },
            truncate => on_path(Truncate, first),
            creat | mkdir => on_path(Create, first),
            open if creates(second) => on_path(Create, first),
            openat if creates(third) => on_path(Create, second),
            mkdirat | link => on_path(Create, second),
            linkat => on_path(Create, fourth),
            rename => on_path(Rename, second),
            renameat | renameat2 => on_path(Rename, fourth),
            unlink | rmdir => on_path(Unlink, first),
            unlinkat => on_path(Unlink, second),
            _ => None,
        }
    }

    fn new(task: &Task, kind: CallKind, object: Object) -> Self {
        Self { kind, object, size_class: 0, is_beginning: !task.call.resumed }
    }

    fn on_file(
        task: &Task,
        on_disk: Option<CallKind>,
        on_socket: Option<CallKind>,
        len: u64,
    ) -> Option<Self> {
        let file = task.call.file.clone().or_else(|| task.file(task.call.args[0]).ok())?;
        match file.inode.kind {
            Kind::File(_) | Kind::Directory(_) if file.inode.device != MEMORY_DEVICE => {
                Some(Self::new(task, on_disk?, Object::Path(file.path.clone())))
            }
            Kind::Socket(socket) if task.cluster.network.is_internet(socket) => {
                let mut call = Self::new(task, on_socket?, socket_object(task, socket));
                call.size_class = len.max(1).ilog2() / 2;
                if let CallKind::Receive | CallKind::Accept = call.kind {
                    call.is_beginning = task.readiness(&file) & READABLE != 0;
                }
                Some(call)
            }
            _ => None,
        }
    }

    /// It is the same on every node, and for each file of a numbered series.
    pub fn object_name(&self) -> String {
        match &self.object {
            Object::Path(path) => without_numbers(&String::from_utf8_lossy(path)),
            Object::Socket { port: 0, .. } => "a socket".into(),
            Object::Socket { port, .. } => format!("port {port}"),
        }
    }

    pub fn exact_name(&self) -> String {
        match &self.object {
            Object::Path(path) => String::from_utf8_lossy(path).into(),
            Object::Socket { .. } => self.object_name(),
        }
    }

    /// The addresses of a connection, its own first. They look the same from a socket of IPv6.
    pub fn ends(&self, task: &Task) -> Option<[SocketAddr; 2]> {
        let (&Object::Socket { id, .. }, network) = (&self.object, &task.cluster.network) else {
            return None;
        };
        let ends = [network.local_address(id).inet()?, network.peer_address(id).ok()?.inet()?];
        Some(ends.map(|it| SocketAddr::new(it.ip().to_canonical(), it.port())))
    }

    pub fn object(&self) -> u64 {
        super::name(&[xxh3_64_with_seed(self.object_name().as_bytes(), self.kind as u64)])
    }

    pub fn is_on(&self, part: &str) -> bool {
        let name = self.object_name();
        name.contains(part)
            || matches!(self.object, Object::Path(_)) && name.contains(&without_numbers(part))
    }

    pub fn peer(&self) -> Option<HostId> {
        if let Object::Socket { peer, .. } = self.object { peer } else { None }
    }
}

fn socket_object(task: &Task, socket: SocketId) -> Object {
    /// The kernel chooses the ports from here on.
    const EPHEMERAL: u16 = 32_768;
    let network = &task.cluster.network;
    let ends = [Some(network.local_address(socket)), network.peer_address(socket).ok()];
    let ports = ends.into_iter().filter_map(|end| Some(end?.inet()?.port()));
    let port = ports.filter(|port| (1..EPHEMERAL).contains(port)).min().unwrap_or(0);
    Object::Socket { port, peer: network.peer_host(socket), id: socket }
}

/// The task's own way to read would put the bytes in the digest.
pub fn path_at(task: &Task, address: u64) -> Vec<u8> {
    let memory = &task.space.borrow().memory;
    let mut bytes = vec![0; memory.accessible(address, PATH_BYTES_READ, Access::Read) as usize];
    let _ = memory.read(address, &mut bytes);
    bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
    bytes
}

/// Puts `#` for each number, id and random suffix.
fn without_numbers(path: &str) -> String {
    let blank = |piece: &str| {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let capitals = stem.bytes().skip(1).filter(u8::is_ascii_uppercase).count();
        let is_random = stem.contains(|c: char| c.is_ascii_digit())
            || word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
            || (2..stem.len().saturating_sub(1)).contains(&capitals) && stem.len() <= 10;
        let kept = if is_random { "" } else { stem };
        format!("{kept}{}{}", if kept == word { "" } else { "#" }, &piece[word.len()..])
    };
    path.split_inclusive(|c: char| !c.is_alphanumeric()).map(blank).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_of_a_series_have_one_name() {
        for (path, name) in [
            ("/db1/wal/000000000000000a-0000ffe0.wal", "/db#/wal/#-#.wal"),
            ("/tmp/cache.aZ3kQx", "/tmp/cache.#"),
            ("/tmp/cache.aZrkQx", "/tmp/cache.#"),
            ("/data/CURRENT", "/data/CURRENT"),
            ("/data/currentEpoch.tmp", "/data/currentEpoch.tmp"),
        ] {
            assert_eq!(without_numbers(path), name);
        }
    }
}
