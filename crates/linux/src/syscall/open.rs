//! Opening and creating files.

use std::rc::Rc;

use crate::api::refusal::RefusalKind;
use crate::base::stop::*;
use crate::base::wait::ANY;
use crate::file::device::Device;
use crate::file::flags::{can_read, can_write};
use crate::file::pipe::Pipe;
use crate::file::terminal::Side;
use crate::fs::inode::{ANONYMOUS_DEVICE, Inode, Kind, PROC_DEVICE};
use crate::fs::open_file::OpenFile;
use crate::fs::place::Place;
use crate::fs::walk::{CONFINED, Follow};
use crate::process::call::Args;
use crate::procfs;
use crate::task::Task;
use crate::task::terminal::{new_terminal, open_slave, own_terminal};

pub(super) const LARGE_FILE: i32 = 0o100_000;
const TEMPORARY: i32 = libc::O_TMPFILE & !libc::O_DIRECTORY;
/// These only steer the opening; `F_GETFL` does not show them.
const FORGOTTEN: i32 =
    libc::O_CREAT | libc::O_EXCL | libc::O_NOCTTY | libc::O_TRUNC | libc::O_CLOEXEC;
/// `open` ignores any other bit, so `F_GETFL` must not show it.
const KNOWN: i32 = libc::O_ACCMODE
    | FORGOTTEN
    | PATH_ONLY
    | TEMPORARY
    | libc::O_APPEND
    | libc::O_NONBLOCK
    | libc::O_SYNC
    | libc::O_ASYNC
    | libc::O_DIRECT
    | libc::O_NOATIME;
const PATH_ONLY: i32 = libc::O_PATH | libc::O_DIRECTORY | libc::O_NOFOLLOW;
/// Linux always has the files under these, so one that is missing is a gap of ours.
const ALWAYS_PRESENT: [&[u8]; 3] = [b"/proc/self/", b"/proc/sys/", b"/proc/net/"];
/// The files that a common kernel has in /proc itself. Programs also probe for other systems'.
const PROC_FILES: &str = "buddyinfo cgroups cmdline consoles cpuinfo crypto devices diskstats \
    execdomains filesystems interrupts iomem ioports kallsyms key-users loadavg locks meminfo misc \
    modules mounts pagetypeinfo partitions schedstat slabinfo softirqs stat swaps uptime version \
    vmallocinfo vmstat zoneinfo";

/// `open_how`.
#[derive(Clone, Copy)]
struct How {
    flags: i32,
    mode: u32,
    limits: u64,
}

pub fn openat(task: &mut Task, [directory, path, flags, mode, ..]: Args) -> Outcome {
    let how = How { flags: flags as i32, mode: mode as u32 & 0o7777, limits: 0 };
    open_and_install(task, directory, path, how)
}

/// Unlike `openat`, it ignores nothing that it is given.
pub fn openat2(task: &mut Task, [directory, path, address, len, ..]: Args) -> Outcome {
    const LIMITS: u64 = 2 * libc::RESOLVE_CACHED - 1;
    require(len >= 24, EINVAL)?;
    let [flags, mode, limits] = task.read_extensible(address, len)?;
    let has = |any: i32| flags & any as u64 != 0;
    let known = if has(libc::O_PATH) { PATH_ONLY | libc::O_CLOEXEC } else { KNOWN | LARGE_FILE };
    let modes = if has(libc::O_CREAT | TEMPORARY) { 0o7777 } else { 0 };
    require(flags & !(known as u64) == 0 && mode & !modes == 0, EINVAL)?;
    require(limits & !LIMITS == 0 && limits & CONFINED != CONFINED, EINVAL)?;
    let needs_disk = has(libc::O_CREAT | libc::O_TRUNC | TEMPORARY);
    require(limits & libc::RESOLVE_CACHED == 0 || !needs_disk, EAGAIN)?;
    open_and_install(task, directory, path, How { flags: flags as i32, mode: mode as u32, limits })
}

fn open_and_install(task: &mut Task, directory: u64, path: u64, how: How) -> Outcome {
    let file = match task.call.file.clone() {
        Some(file) => file,
        None => {
            task.free_descriptor(0)?;
            let path = task.read_path(path)?;
            open(task, directory, &path, how)?
        }
    };
    if let Kind::Pipe(pipe) = &file.inode.kind {
        meet_peer(task, &file, pipe)?;
    }
    task.install(file, how.flags)
}

fn open(task: &mut Task, at: u64, path: &[u8], how: How) -> Outcome<Rc<OpenFile>> {
    let How { flags, mode, limits } = how;
    let flags = match flags & libc::O_PATH {
        0 if flags & libc::O_SYNC != 0 => flags & KNOWN | LARGE_FILE | libc::O_DSYNC,
        0 => flags & KNOWN | LARGE_FILE,
        _ => flags & PATH_ONLY,
    };
    let has = |wanted: i32| flags & wanted == wanted;
    let exclusive = has(libc::O_CREAT | libc::O_EXCL);
    require(!has(libc::O_CREAT | libc::O_DIRECTORY), EINVAL)?;
    let place =
        task.walk_within(at, path, Follow::unless(exclusive || has(libc::O_NOFOLLOW)), limits);
    let place = note_if_missing(task, path, place)?;
    let permissions = mode & !task.process().fs.umask.get();
    let mut path = task.path_of(&place);
    let inode = if has(TEMPORARY) {
        path.extend(b"/#temporary (deleted)");
        unnamed_file(task, &place, flags, permissions)?
    } else if has(libc::O_CREAT) && (exclusive || place.inode.is_none()) {
        require(!place.trailing_slash, EISDIR)?;
        task.create(&place, permissions, |_| Kind::empty_file())?
    } else {
        let inode = place.existing()?;
        require(!has(libc::O_DIRECTORY) || inode.is_directory(), ENOTDIR)?;
        if !has(libc::O_PATH) {
            prepare(task, &inode, &path, flags)?;
        }
        match inode.kind {
            Kind::Device(Device::Terminal) if !has(libc::O_PATH) => own_terminal(task)?,
            Kind::Device(Device::NewTerminal) if !has(libc::O_PATH) => new_terminal(task)?,
            _ => inode,
        }
    };
    // Through a link in /proc, a file keeps the name that it was first opened by.
    if place.parent.device == PROC_DEVICE
        && let Some(link) = procfs::child(task.viewer(), &place.parent, &place.name)
        && let Kind::MagicLink { text, target } = &link.kind
        && target.id == inode.id
    {
        path.clone_from(text);
    }
    Ok(task.cluster.open(inode, path, flags & !FORGOTTEN))
}

/// Passes on the result of a look-up for `open`, listing an entry of /proc that we lack.
fn note_if_missing(task: &mut Task, path: &[u8], place: Outcome<Place>) -> Outcome<Place> {
    let is_missing = matches!(place, Err(ENOENT) | Ok(Place { inode: None, .. }));
    let is_top_level = path
        .strip_prefix(b"/proc/")
        .is_some_and(|name| PROC_FILES.split(' ').any(|known| known.as_bytes() == name));
    let is_ours = is_top_level || ALWAYS_PRESENT.iter().any(|folder| path.starts_with(folder));
    let is_ours = is_ours && !procfs::net::is_optional(path);
    // A name that ends in a number is a process or a descriptor, which may well be gone.
    if is_missing && is_ours && !path.last().is_some_and(u8::is_ascii_digit) {
        let path = String::from_utf8_lossy(path).into_owned();
        task.refuse(format!("the file {path}"), RefusalKind::File(path));
    }
    place
}

fn unnamed_file(
    task: &mut Task,
    place: &Place,
    flags: i32,
    permissions: u32,
) -> Outcome<Rc<Inode>> {
    require(flags & libc::O_DIRECTORY != 0 && can_write(flags), EINVAL)?;
    let folder = place.existing()?;
    folder.directory()?;
    task.check_access(&folder, libc::W_OK | libc::X_OK)?;
    let inode = task.new_inode(folder.device, permissions, |_| Kind::empty_file());
    inode.change(task.timestamp_ns(), |attributes| attributes.links = 0);
    inode.is_linkable.set(flags & libc::O_EXCL == 0);
    Ok(inode)
}

/// Checks that an existing file may be opened this way, and truncates it if asked.
fn prepare(task: &mut Task, inode: &Rc<Inode>, path: &[u8], flags: i32) -> Outcome<()> {
    let truncates = flags & libc::O_TRUNC != 0;
    let writes = can_write(flags) || truncates;
    match &inode.kind {
        Kind::Symlink(_) | Kind::MagicLink { .. } => return Err(ELOOP),
        Kind::Directory(_) if writes || flags & libc::O_CREAT != 0 => return Err(EISDIR),
        Kind::Generated(file) if writes && !file.is_writable() => return Err(EROFS),
        _ => {}
    }
    let wanted = if can_read(flags) { libc::R_OK } else { 0 } | if writes { libc::W_OK } else { 0 };
    task.check_access(inode, wanted)?;
    require(flags & libc::O_NOATIME == 0 || inode.is_owned_by(&task.process().credentials), EPERM)?;
    require(flags & libc::O_DIRECT == 0 || inode.takes_direct_io(), EINVAL)?;
    match &inode.kind {
        Kind::File(_) if truncates => task.disk().resize_file(inode, path, 0),
        Kind::File(contents) => contents.borrow_mut().load(task.cluster.images.inputs),
        Kind::Pipe(pipe) if flags & libc::O_NONBLOCK != 0 && !can_read(flags) => {
            require(pipe.readers.open_now.get() > 0, ENXIO)
        }
        Kind::Terminal(terminal, Side::Slave) => open_slave(task, terminal, flags),
        Kind::Terminal(..) | Kind::SocketName | Kind::Socket(_) => Err(ENXIO),
        _ if inode.file_type() == 0 => Err(ENXIO),
        _ => Ok(()),
    }
}

/// A named pipe opens only once its other end has.
fn meet_peer(task: &mut Task, file: &Rc<OpenFile>, pipe: &Pipe) -> Outcome<()> {
    let peers = if file.can_read() { &pipe.writers } else { &pipe.readers };
    if !task.call.resumed {
        task.call.progress = peers.opened_ever.get();
    }
    if file.has_flag(libc::O_NONBLOCK | libc::O_PATH)
        || file.inode.device == ANONYMOUS_DEVICE
        || peers.open_now.get() > 0
        || peers.opened_ever.get() > task.call.progress
    {
        return Ok(());
    }
    task.call.file = Some(Rc::clone(file));
    Err(task.wait_for(file.inode.key(), ANY))
}
