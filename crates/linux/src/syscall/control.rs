//! The control messages of `sendmsg` and `recvmsg`.

use std::rc::Rc;

use elsewhen_net::settings::CONTROL_BYTES_MAX;
use elsewhen_net::{Ancillary, Control, Parcel, SocketId};
use libc::{SCM_CREDENTIALS, SCM_RIGHTS, SOL_SOCKET};

use crate::base::clock::Clock;
use crate::base::credentials::Capability;
use crate::base::stop::*;
use crate::base::timespec::{TimePair, Unit};
use crate::fs::open_file::OpenFile;
use crate::task::Task;

const HEADER_BYTES: usize = size_of::<libc::cmsghdr>();
const FILES_MAX: usize = 253;

/// What a Unix socket carries for us.
#[derive(Default)]
struct Enclosures {
    files: Vec<Rc<OpenFile>>,
    /// A `ucred`.
    sender: Option<[u32; 3]>,
}

fn parse(mut bytes: &[u8]) -> Outcome<Vec<Control>> {
    let mut controls = Vec::new();
    while let Some(header) = bytes.first_chunk::<HEADER_BYTES>() {
        let [len, kind]: [u64; 2] = bytemuck::pod_read_unaligned(header);
        let data = bytes.get(HEADER_BYTES..len as usize).ok_or(EINVAL)?;
        controls.push(Control {
            level: kind as i32,
            kind: (kind >> 32) as i32,
            data: data.to_vec(),
        });
        bytes = bytes.get((len as usize).next_multiple_of(8)..).unwrap_or_default();
    }
    Ok(controls)
}

pub(super) fn read_ancillary(
    task: &mut Task,
    socket: SocketId,
    address: u64,
    len: u64,
) -> Outcome<Ancillary> {
    require(len <= CONTROL_BYTES_MAX, ENOBUFS)?;
    let controls = parse(&task.read_array(address, len as usize)?)?;
    if controls.is_empty() || !task.cluster.network.is_unix(socket) {
        return Ok(Ancillary { controls, ..Ancillary::default() });
    }
    let mut enclosed = Enclosures::default();
    for Control { kind, data, .. } in controls.iter().filter(|control| control.level == SOL_SOCKET)
    {
        let numbers: Vec<_> =
            data.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        match (*kind, &numbers[..]) {
            (SCM_RIGHTS, _) if enclosed.files.len() + numbers.len() <= FILES_MAX => {
                for &number in &numbers {
                    enclosed.files.push(task.any_file(number.into())?);
                }
            }
            (SCM_CREDENTIALS, &[pid, uid, gid]) => {
                let own = &task.process().credentials;
                let is_true = (pid == task.pid as u32 || own.can(Capability::Administer))
                    && (own.user.contains(uid) || own.can(Capability::SetUser))
                    && (own.group.contains(gid) || own.can(Capability::SetGroup));
                require(is_true, EPERM)?;
                enclosed.sender = Some([pid, uid, gid]);
            }
            _ => return Err(EINVAL),
        }
    }
    let is_empty = enclosed.files.is_empty() && enclosed.sender.is_none();
    Ok(Ancillary { parcel: (!is_empty).then(|| Parcel(Rc::new(enclosed))), ..Ancillary::default() })
}

/// The bytes for a buffer of `room`, and whether something did not fit. `flags` are the call's.
pub(super) fn unpack_ancillary(
    task: &mut Task,
    socket: SocketId,
    ancillary: &Ancillary,
    room: usize,
    flags: i32,
) -> (Vec<u8>, bool) {
    let mut buffer = Buffer { bytes: Vec::new(), room, is_cut: false };
    if let Some((kind, time_ns)) =
        task.cluster.network.timestamp_option(socket).zip(ancillary.arrived_ns)
    {
        let is_fine = matches!(kind, libc::SO_TIMESTAMPNS | libc::SO_TIMESTAMPNS_NEW);
        let age_ns = task.now_ns().saturating_sub(time_ns);
        let real_ns = task.node.read_clock(Clock::Real).saturating_sub(age_ns);
        let time = TimePair::new(real_ns, if is_fine { Unit::Nano } else { Unit::Micro });
        buffer.add(SOL_SOCKET, kind, bytemuck::bytes_of(&time));
    }
    for Control { level, kind, data } in &ancillary.controls {
        buffer.add(*level, *kind, data);
    }
    let enclosed =
        ancillary.parcel.as_ref().and_then(|parcel| parcel.0.downcast_ref::<Enclosures>());
    if task.cluster.network.wants_credentials(socket) {
        let peer = task.cluster.network.peer_credentials(socket).map(|it| [it.pid, it.uid, it.gid]);
        match enclosed.and_then(|it| it.sender).or(peer) {
            Some(sender) => buffer.add(SOL_SOCKET, SCM_CREDENTIALS, bytemuck::bytes_of(&sender)),
            None => {
                _ = task
                    .cluster
                    .refusals
                    .unsupported
                    .insert("SO_PASSCRED on a socket with no peer".into())
            }
        }
    }
    let files = enclosed.map_or(&[][..], |it| &it.files);
    let fitting = (room - buffer.bytes.len()).saturating_sub(HEADER_BYTES) / size_of::<i32>();
    let install =
        |file| task.install_from(0, Rc::clone(file), flags & libc::MSG_CMSG_CLOEXEC != 0).ok();
    let numbers: Vec<_> =
        files.iter().take(fitting).map_while(install).map(|it| it as i32).collect();
    if !numbers.is_empty() {
        buffer.add(SOL_SOCKET, SCM_RIGHTS, bytemuck::cast_slice(&numbers));
    }
    (buffer.bytes, buffer.is_cut || numbers.len() < files.len())
}

struct Buffer {
    bytes: Vec<u8>,
    room: usize,
    is_cut: bool,
}

impl Buffer {
    fn add(&mut self, level: i32, kind: i32, data: &[u8]) {
        let len = (HEADER_BYTES + data.len()).min(self.room - self.bytes.len());
        self.is_cut |= len < HEADER_BYTES + data.len();
        if len >= HEADER_BYTES {
            self.bytes.extend(len.to_le_bytes());
            self.bytes.extend(bytemuck::bytes_of(&[level, kind]));
            self.bytes.extend(&data[..len - HEADER_BYTES]);
            self.bytes.resize(self.bytes.len().next_multiple_of(8).min(self.room), 0);
        }
    }
}
