//! Says in words who waits for what.

use std::rc::Rc;

use crate::base::id::Pid;
use crate::base::wait::Key;
use crate::cluster::Cluster;
use crate::fs::inode::Kind;
use crate::fs::open_file::OpenFile;
use crate::node::Node;
use crate::process::Process;
use crate::process::call::name_of;
use crate::process::thread::Thread;

pub fn describe(cluster: &Cluster, node: &Node) -> Vec<String> {
    let line = |(&tid, thread): (&Pid, &Thread)| {
        let (name, pid) = (thread.display_name(), thread.pid);
        Some(format!("{name} (process {pid}, thread {tid}) {}", state(cluster, node, tid)?))
    };
    node.threads.iter().filter_map(line).collect()
}

/// `None` if the thread can run.
pub fn state(cluster: &Cluster, node: &Node, tid: Pid) -> Option<String> {
    let thread = &node.threads[&tid];
    let process = &node.processes[&thread.pid];
    if process.stopped {
        return Some("is stopped, and waits for SIGCONT".into());
    }
    let (call, wait) = thread.call.as_ref().zip(cluster.waits.of(node.task_id(tid)))?;
    let subjects = wait.keys.iter().map(|&(key, _)| subject(cluster, process, &call.file, key));
    let subjects = subjects.collect::<Vec<_>>().join(" or ");
    let subjects = if subjects.is_empty() { "a signal" } else { &subjects };
    Some(format!("waits in {} for {subjects}", name_of(call.number)))
}

fn subject(cluster: &Cluster, process: &Process, held: &Option<Rc<OpenFile>>, key: Key) -> String {
    let files = process.descriptors.iter().map(|(_, descriptor)| descriptor.file);
    let mut files = held.iter().cloned().chain(files);
    match key {
        Key::Futex { address, .. } => format!("the futex at {address:#x}"),
        Key::SharedFutex { offset, .. } => format!("the futex at {offset:#x} in shared memory"),
        Key::Child(_) => "a child process".into(),
        Key::Exit(process) => format!("the end of process {}", process.id),
        Key::Ipc(_) => "a System V semaphore or message queue".into(),
        Key::Disk(_) => "the disk".into(),
        Key::Aio(_) => "asynchronous I/O".into(),
        Key::ThreadEnd(_) => "the end of its owner".into(),
        Key::Signal(_) => "a signal".into(),
        Key::Lock { inode } => match files.find(|file| file.inode.id == inode) {
            Some(file) => format!("a lock on {}", file_name(cluster, &file)),
            None => "a file lock".into(),
        },
        Key::Inode(_) | Key::Socket(_) => match files.find(|file| file.inode.key() == key) {
            Some(file) => file_name(cluster, &file),
            None => "a file that has been closed".into(),
        },
    }
}

fn file_name(cluster: &Cluster, file: &OpenFile) -> String {
    match &file.inode.kind {
        Kind::Socket(socket) => cluster.network.describe(*socket),
        Kind::Epoll(epoll) => {
            let names: Vec<_> = epoll.files().iter().map(|file| file_name(cluster, file)).collect();
            format!("any of [{}]", names.join(", "))
        }
        _ => String::from_utf8_lossy(&file.path).into_owned(),
    }
}
