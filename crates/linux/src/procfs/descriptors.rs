//! The files that describe open files and their locks.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::mounts;
use crate::base::id::Pid;
use crate::base::stop::*;
use crate::file::locks::{Lock, Owner, WHOLE_FILE};
use crate::fs::open_file::OpenFile;
use crate::node::Node;

/// A file in `fdinfo`.
pub fn details(node: &Node, id: Pid, number: i32) -> Outcome<String> {
    let mut descriptors = node.process_of(id)?.descriptors.iter();
    let (_, descriptor) = descriptors.find(|it| it.0 == number).ok_or(ENOENT)?;
    let OpenFile { inode, flags, position, .. } = &*descriptor.file;
    let flags = flags.get() | if descriptor.close_on_exec { libc::O_CLOEXEC } else { 0 };
    let position = if descriptor.file.is_seekable() { position.get() } else { 0 };
    Ok(format!(
        "pos:\t{position}\nflags:\t0{flags:o}\nmnt_id:\t{}\nino:\t{}\n",
        mounts::id_of(node, inode.device),
        inode.id
    ))
}

/// Each by its id, with the oldest process that has it.
pub fn open_files(node: &Node) -> BTreeMap<u64, (Pid, Rc<OpenFile>)> {
    let each = node.processes.values().rev().flat_map(|process| {
        process.descriptors.iter().map(|(_, it)| (it.file.id, (process.pid, it.file)))
    });
    each.collect()
}

/// Those that the node's own processes hold. Another node may hold more on a shared volume.
pub fn locks(node: &Node) -> String {
    let files = open_files(node);
    let inodes: BTreeMap<_, _> = files.values().map(|(_, it)| (it.inode.id, &it.inode)).collect();
    let mut lines = Vec::new();
    for inode in inodes.into_values() {
        for Lock { owner, range, exclusive } in inode.locks.borrow().held() {
            let (kind, pid) = match owner {
                Owner::Process(process) if process.node == node.id => ("POSIX ", process.id),
                Owner::OpenFile(file) if files.contains_key(file) => ("OFDLCK", -1),
                Owner::Flock(file) if files.contains_key(file) => ("FLOCK ", files[file].0),
                _ => continue,
            };
            let (number, mode) = (lines.len() + 1, if *exclusive { "WRITE" } else { "READ" });
            let end = if range.end == WHOLE_FILE.end {
                "EOF".into()
            } else {
                (range.end - 1).to_string()
            };
            let file = format!("00:{:02x}:{}", inode.device, inode.id);
            lines.push(format!(
                "{number}: {kind} ADVISORY  {mode} {pid} {file} {} {end}\n",
                range.start
            ));
        }
    }
    lines.concat()
}
