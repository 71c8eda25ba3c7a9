//! How a node's file systems are joined into one tree.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::inode::{CGROUP_DEVICE, Inode, PROC_DEVICE, SYS_DEVICE};
use crate::api::spec::VolumeSource;

/// The root of each volume, which all nodes that mount it share.
pub type Volumes = BTreeMap<VolumeSource, Rc<Inode>>;

pub struct MountPoint {
    pub parent: Rc<Inode>,
    pub name: Vec<u8>,
    pub root: Rc<Inode>,
}

pub struct Mounts {
    pub root: Rc<Inode>,
    /// /dev/pts.
    pub terminals: Rc<Inode>,
    /// By the inode that the mount hides.
    points: BTreeMap<u64, MountPoint>,
    read_only_devices: BTreeSet<u64>,
}

impl Mounts {
    pub fn new(root: Rc<Inode>, terminals: Rc<Inode>, is_read_only: bool) -> Self {
        let mut read_only_devices = BTreeSet::from([PROC_DEVICE, SYS_DEVICE, CGROUP_DEVICE]);
        read_only_devices.extend(is_read_only.then_some(root.device));
        Self { root, terminals, points: BTreeMap::new(), read_only_devices }
    }

    pub fn unmount_all(&mut self) {
        self.points.clear();
    }

    pub fn add(&mut self, hidden: &Inode, point: MountPoint, read_only: bool) {
        if read_only {
            self.read_only_devices.insert(point.root.device);
        }
        self.points.insert(hidden.id, point);
    }

    pub fn points(&self) -> impl Iterator<Item = &MountPoint> {
        self.points.values()
    }

    /// The file systems that the node has mounted.
    pub fn devices(&self) -> impl Iterator<Item = u64> {
        self.points().map(|point| point.root.device).chain([self.root.device])
    }

    pub fn is_read_only(&self, inode: &Inode) -> bool {
        self.read_only_devices.contains(&inode.device)
    }

    /// What a path that reaches `inode` really leads to.
    pub fn uncover(&self, inode: Rc<Inode>) -> Rc<Inode> {
        match self.points.get(&inode.id) {
            Some(point) => self.uncover(Rc::clone(&point.root)),
            None => inode,
        }
    }

    /// A directory's parent, and its name there. The root has neither.
    pub fn place_of(&self, directory: &Inode) -> Option<(Rc<Inode>, Vec<u8>)> {
        if let Some(point) = self.points().find(|point| point.root.id == directory.id) {
            return Some((Rc::clone(&point.parent), point.name.clone()));
        }
        let (parent, name) = &*directory.home.borrow();
        Some((parent.upgrade()?, name.clone()))
    }

    pub fn parent_of(&self, directory: &Rc<Inode>) -> Rc<Inode> {
        self.place_of(directory).map_or_else(|| Rc::clone(directory), |(parent, _)| parent)
    }

    pub fn path_of_directory(&self, directory: &Inode) -> Vec<u8> {
        match self.place_of(directory) {
            Some((parent, name)) => self.path_of(&parent, &name),
            None => b"/".to_vec(),
        }
    }

    pub fn path_of(&self, parent: &Inode, name: &[u8]) -> Vec<u8> {
        let mut names = vec![name.to_vec()];
        let mut place = self.place_of(parent);
        while let Some((parent, name)) = place {
            names.push(name);
            place = self.place_of(&parent);
        }
        names.push(Vec::new());
        names.reverse();
        names.join(&b'/')
    }
}
