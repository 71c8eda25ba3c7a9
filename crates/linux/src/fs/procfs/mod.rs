//! /proc and /sys. Entries about processes are made anew at each look-up.

mod node_files;
mod process_files;

use std::rc::Rc;

pub use node_files::{FIXED_FILES, NODE_FILES, NodeFile, cgroup_files};
use process_files::{PROCESS_FILES, ProcessFile};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::directory::Origin;
use super::inode::{Attributes, Inode, Kind, PROC_DEVICE};
use super::walk::Place;
use crate::process::Pid;
use crate::stop::*;
use crate::task::Task;

/// Linux always has the files under these, so one that is missing is a gap of ours.
const ALWAYS_PRESENT: [&[u8]; 3] = [b"/proc/self/", b"/proc/sys/", b"/proc/net/"];

#[derive(Clone, Copy)]
pub enum ProcDirectory {
    Root,
    /// Of a process or of a thread.
    Task(Pid),
    Threads(Pid),
    Descriptors(Pid),
}

#[derive(Clone, Copy)]
pub enum ProcFile {
    Fixed(&'static str),
    OfNode(NodeFile),
    OfTask(ProcessFile, Pid),
    Name(Pid),
    CoreDumpFilter(Pid),
    OomScoreAdjustment(Pid),
}

impl ProcFile {
    pub fn is_writable(self) -> bool {
        matches!(self, Self::Name(_) | Self::CoreDumpFilter(_) | Self::OomScoreAdjustment(_))
    }
}

pub fn text(task: &mut Task, file: ProcFile) -> Outcome<Vec<u8>> {
    match file {
        ProcFile::Fixed(text) => Ok(text.into()),
        ProcFile::OfNode(generate) => Ok(generate(task).into()),
        ProcFile::OfTask(generate, id) => {
            Ok(generate(&process_files::Subject::find(task.node, id)?))
        }
        ProcFile::Name(id) => {
            Ok([process_files::Subject::find(task.node, id)?.name(), b"\n"].concat())
        }
        ProcFile::CoreDumpFilter(id) => {
            let filter = task.node.process_of(id)?.settings.core_dump_filter;
            Ok(format!("{:08x}\n", filter.unwrap_or(0x33)).into())
        }
        ProcFile::OomScoreAdjustment(id) => {
            Ok(format!("{}\n", task.node.process_of(id)?.settings.oom_score_adjustment).into())
        }
    }
}

pub fn write(task: &mut Task, file: ProcFile, bytes: &[u8]) -> Outcome<usize> {
    let text = String::from_utf8_lossy(bytes);
    let number = match text.trim().strip_prefix("0x") {
        Some(digits) => i32::from_str_radix(digits, 16),
        None => text.trim().parse(),
    };
    match (file, number) {
        (ProcFile::Name(tid), _) => {
            let thread = task.node.threads.get_mut(&tid).ok_or(ESRCH)?;
            require(thread.pid == task.pid, EINVAL)?;
            thread.set_name(bytes);
        }
        (ProcFile::CoreDumpFilter(id), Ok(filter)) => {
            let pid = task.node.process_of(id)?.pid;
            task.node.process_mut(pid).settings.core_dump_filter = Some(filter as u32 & 0x1ff);
        }
        (ProcFile::OomScoreAdjustment(id), Ok(adjustment @ -1000..=1000)) => {
            let pid = task.node.process_of(id)?.pid;
            task.node.process_mut(pid).settings.oom_score_adjustment = adjustment;
        }
        _ => return Err(EINVAL),
    }
    Ok(bytes.len())
}

/// Passes on the result of a look-up for `open`, listing an entry that we lack.
pub fn note_if_missing(task: &mut Task, path: &[u8], place: Outcome<Place>) -> Outcome<Place> {
    let is_missing = matches!(place, Err(ENOENT) | Ok(Place { inode: None, .. }));
    let is_top_level = path.strip_prefix(b"/proc/").is_some_and(|name| !name.contains(&b'/'));
    let is_ours = is_top_level || ALWAYS_PRESENT.iter().any(|folder| path.starts_with(folder));
    // A name that ends in a number is a process or a descriptor, which may well be gone.
    if is_missing && is_ours && !path.last().is_some_and(u8::is_ascii_digit) {
        let path = String::from_utf8_lossy(path).into_owned();
        task.refuse(format!("the file {path}"), crate::RefusalKind::File(path));
    }
    place
}

pub fn generated(inode: &Inode) -> Option<ProcDirectory> {
    match inode.directory().ok()?.borrow().origin {
        Origin::Generated(directory) => Some(directory),
        _ => None,
    }
}

fn names(task: &Task, directory: ProcDirectory) -> Option<Vec<String>> {
    let numbers: Vec<Pid> = match directory {
        ProcDirectory::Root => task.node.processes.keys().copied().collect(),
        ProcDirectory::Threads(id) => task.node.process_of(id).ok()?.threads.clone(),
        ProcDirectory::Descriptors(id) => {
            task.node.process_of(id).ok()?.descriptors.iter().map(|(number, _)| number).collect()
        }
        ProcDirectory::Task(_) => {
            let files = PROCESS_FILES.iter().map(|(name, _)| name);
            let others = [
                "comm",
                "coredump_filter",
                "cwd",
                "exe",
                "fd",
                "net",
                "oom_score_adj",
                "root",
                "task",
            ]
            .iter();
            return Some(files.chain(others).map(|&name| name.into()).collect());
        }
    };
    let links = matches!(directory, ProcDirectory::Root).then_some(["self", "thread-self"]);
    let links = links.into_iter().flatten().map(String::from);
    Some(links.chain(numbers.iter().map(Pid::to_string)).collect())
}

pub fn children(task: &Task, parent: &Rc<Inode>) -> Vec<(Vec<u8>, Rc<Inode>)> {
    let names = generated(parent).and_then(|directory| names(task, directory)).unwrap_or_default();
    let entry =
        |name: String| child(task, parent, name.as_bytes()).map(|inode| (name.into(), inode));
    names.into_iter().filter_map(entry).collect()
}

pub fn child(task: &Task, parent: &Rc<Inode>, name: &[u8]) -> Option<Rc<Inode>> {
    let (directory, text) = (generated(parent)?, std::str::from_utf8(name).ok()?);
    let number = text.parse::<Pid>().ok();
    let folder = |directory| Kind::directory(Origin::Generated(directory));
    let (owner, kind) = match (directory, text) {
        (ProcDirectory::Root, "self") => (task.pid, Kind::Symlink(task.pid.to_string().into())),
        (ProcDirectory::Root, "thread-self") => {
            (task.pid, Kind::Symlink(format!("{}/task/{}", task.pid, task.tid).into()))
        }
        // Containers log to /proc/1/fd/1.
        (ProcDirectory::Root, "1") => {
            let pid = task.node.main_process()?;
            (pid, Kind::Symlink(pid.to_string().into()))
        }
        (ProcDirectory::Root, _) => (number?, folder(ProcDirectory::Task(number?))),
        (ProcDirectory::Threads(id), _) => {
            let tid =
                *task.node.process_of(id).ok()?.threads.iter().find(|&&tid| Some(tid) == number)?;
            (id, folder(ProcDirectory::Task(tid)))
        }
        (ProcDirectory::Descriptors(id), _) => {
            let file = task.node.process_of(id).ok()?.descriptors.file(number?).ok()?;
            (id, magic_link(&file.path, &file.inode))
        }
        (ProcDirectory::Task(id), "fd") => (id, folder(ProcDirectory::Descriptors(id))),
        (ProcDirectory::Task(id), "task") => (id, folder(ProcDirectory::Threads(id))),
        (ProcDirectory::Task(id), _) => (id, task_entry(task, id, text)?),
    };
    let permissions = match kind {
        Kind::Generated(file) if file.is_writable() => 0o644,
        Kind::Generated(_) => 0o444,
        Kind::Directory(_) => 0o555,
        _ => 0o777,
    };
    let process = task.node.process_of(owner).ok()?;
    let (uid, gid) = (process.credentials.user.effective, process.credentials.group.effective);
    let time_ns = task.node.clocks.reading_of(crate::clock::Clock::Real, process.started_ns) as i64;
    let attributes = Attributes { uid, gid, ..Attributes::new(permissions, time_ns) };
    // The same path gets the same number each time, far above any that is counted out.
    let id = xxh3_64_with_seed(name, parent.id) >> 16 | 1 << 48;
    let inode = Inode::new(id, PROC_DEVICE, kind, attributes);
    parent.adopt(name, &inode);
    if let Ok(directory) = inode.directory() {
        directory.borrow_mut().generated_parent = Some(Rc::clone(parent));
    }
    Some(inode)
}

fn task_entry(task: &Task, id: Pid, name: &str) -> Option<Kind> {
    let (process, mounts) = (task.node.process_of(id).ok()?, &task.node.mounts);
    Some(match name {
        "comm" => Kind::Generated(ProcFile::Name(id)),
        "coredump_filter" => Kind::Generated(ProcFile::CoreDumpFilter(id)),
        "oom_score_adj" => Kind::Generated(ProcFile::OomScoreAdjustment(id)),
        "net" => Kind::Symlink(b"/proc/net".into()),
        "root" => magic_link(b"/", &mounts.root),
        "cwd" => magic_link(&mounts.path_of_directory(&process.directory), &process.directory),
        "exe" => {
            process.program.as_ref().map(|program| magic_link(&program.path, &program.inode))?
        }
        _ => {
            let &(_, file) = PROCESS_FILES.iter().find(|(known, _)| *known == name)?;
            Kind::Generated(ProcFile::OfTask(file, id))
        }
    })
}

fn magic_link(path: &[u8], target: &Rc<Inode>) -> Kind {
    const DELETED: &[u8] = b" (deleted)";
    let is_news = target.attributes.get().links == 0 && !path.ends_with(DELETED);
    let text = [path, if is_news { DELETED } else { b"" }].concat();
    Kind::MagicLink { text, target: Rc::clone(target) }
}
