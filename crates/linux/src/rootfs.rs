//! Builds a node's tree: the image, the parts that we simulate, and the volumes.

use std::rc::Rc;

use elsewhen_inputs::HostPath;

use crate::api::paths::{
    LIBRARY_PATH, OUTPUT_FOLDER, OWN_PROGRAM_PATH, REPORT_PATH, STOP_FAULTS_PATH,
};
use crate::api::spec::{NodeSpec, Volume, VolumeSource};
use crate::base::stop::*;
use crate::file::device::Device;
use crate::fs::directory::{Images, Origin};
use crate::fs::generated::ProcDirectory;
use crate::fs::inode::{
    Attributes, CGROUP_DEVICE, Inode, Kind, MEMORY_DEVICE, PROC_DEVICE, SYS_DEVICE,
};
use crate::fs::mounts::{MountPoint, Mounts, Volumes};
use crate::platform;
use crate::procfs;

pub const BUILD_FAILURE: &str = "cannot set up volumes and working folder";
const LINKS_MAX: u32 = 40;
const LINKS: [(&str, &str); 6] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/etc/mtab", "/proc/self/mounts"),
    ("/proc/mounts", "self/mounts"),
];

fn empty() -> Kind {
    Kind::directory(Origin::Nowhere)
}

pub fn build(images: &mut Images, volumes: &mut Volumes, spec: &NodeSpec) -> Outcome<Mounts> {
    let (id, device) = (images.serials.next(), images.serials.next());
    // The root's own attributes change whenever the host adds a name to it.
    let attributes = Attributes::new(0o755, spec.date_ns as i64);
    let origin = Origin::Image(spec.image.clone().unwrap_or(HostPath::new("/")));
    let root = Inode::new(id, device, Kind::directory(origin), attributes);
    let terminals = Inode::new(images.serials.next(), MEMORY_DEVICE, empty(), attributes);
    let mut mounts = Mounts::new(root, terminals, spec.is_read_only);
    let mut tree = Tree { mounts: &mut mounts, images, volumes, spec };
    if spec.image.is_none() {
        tree.hide_running_host()?;
    }
    tree.add_kernel_parts()?;
    tree.add_own_programs()?;
    for (path, text) in &spec.files {
        tree.put_file(path, 0o644, text.as_bytes())?;
    }
    for path in &spec.kept_paths {
        tree.keep(path)?;
    }
    tree.mount_all()?;
    tree.folder(&spec.working_directory)?;
    Ok(mounts)
}

/// Empties what lives in memory on a real node.
pub fn clear_memory(
    images: &mut Images,
    volumes: &mut Volumes,
    mounts: &mut Mounts,
    spec: &NodeSpec,
) -> Outcome<()> {
    let mut tree = Tree { images, volumes, mounts, spec };
    if spec.volumes.iter().any(|volume| volume.source == VolumeSource::Memory) {
        tree.mounts.unmount_all();
        tree.mount_all()?;
    }
    let devices = tree.folder(b"/dev")?;
    let hidden = devices
        .child(tree.images, b"shm")?
        .filter(|it| tree.mounts.uncover(Rc::clone(it)).id != it.id);
    if hidden.is_none() {
        tree.put("/dev/shm", 0o1777, empty())?;
    }
    Ok(())
}

struct Tree<'a, 'host> {
    images: &'a mut Images<'host>,
    volumes: &'a mut Volumes,
    mounts: &'a mut Mounts,
    spec: &'a NodeSpec,
}

impl Tree<'_, '_> {
    fn hide_running_host(&mut self) -> Outcome<()> {
        self.put("/run", 0o755, empty())?;
        for path in ["/tmp", "/run/lock"] {
            self.put(path, 0o1777, empty())?;
        }
        self.put("/var/run", 0o777, Kind::Symlink("/run".into())).map(drop)
    }

    fn add_kernel_parts(&mut self) -> Outcome<()> {
        let generated = Kind::directory(Origin::Generated(ProcDirectory::Root));
        self.put_on(Some(PROC_DEVICE), "/proc", 0o555, generated)?;
        self.put_on(Some(SYS_DEVICE), "/sys", 0o555, empty())?;
        self.put_on(Some(CGROUP_DEVICE), procfs::cgroup::FOLDER, 0o555, empty())?;
        let devices = self.put_on(Some(MEMORY_DEVICE), "/dev", 0o755, empty())?;
        devices.set_child(b"pts", Some(Rc::clone(&self.mounts.terminals)));
        self.put("/dev/shm", 0o1777, empty())?;
        for (name, device) in Device::ALL {
            self.put(&format!("/dev/{name}"), 0o666, Kind::Device(device))?;
        }
        for (path, target) in LINKS {
            self.put(path, 0o777, Kind::Symlink(target.into()))?;
        }
        let processors = (0..self.spec.limits.processors()).flat_map(procfs::processors::links);
        for (path, target) in processors.chain(procfs::net::links(self.spec.networks.len())) {
            self.put(&path, 0o777, Kind::Symlink(target.into()))?;
        }
        // There are hundreds in every timeline, so neighbours share the walk to their folder.
        for files in procfs::node_paths(self.spec).chunk_by(|a, b| a.0 == b.0) {
            let folder = self.folder(files[0].0.as_bytes())?;
            for &(_, name, file) in files {
                let inode = self.inode(folder.device, 0o444, Kind::Generated(file));
                folder.set_child(name.as_bytes(), Some(inode));
            }
        }
        Ok(())
    }

    fn add_own_programs(&mut self) -> Outcome<()> {
        for path in [LIBRARY_PATH, STOP_FAULTS_PATH] {
            self.put_file(path, 0o755, platform::library())?;
        }
        let (folder, name) = split(OWN_PROGRAM_PATH);
        let folder = self.folder(folder.as_bytes())?;
        let program = self.image_inode(folder.device, HostPath::own_program())?;
        folder.set_child(name.as_bytes(), Some(program));
        Ok(())
    }

    /// Unlike a mount point, it can be renamed and removed.
    fn keep(&mut self, path: &HostPath) -> Outcome<()> {
        let (folder, name) = path.split().ok_or(EINVAL)?;
        let folder = self.folder(folder.as_bytes())?;
        let inode = self.image_inode(folder.device, path.clone())?;
        folder.set_child(name.as_bytes(), Some(inode));
        Ok(())
    }

    fn mount_all(&mut self) -> Outcome<()> {
        // An outer volume first, so that it does not hide an inner one.
        let mut volumes: Vec<_> = self.spec.volumes.iter().collect();
        volumes.sort_by_key(|volume| volume.target.len());
        for volume in volumes {
            self.mount(volume, self.spec.image.is_some())?;
        }
        self.put_on(Some(MEMORY_DEVICE), OUTPUT_FOLDER, 0o1777, empty())?;
        self.put(REPORT_PATH, 0o666, Kind::empty_file()).map(drop)
    }

    fn put_file(&mut self, path: &str, permissions: u32, bytes: &[u8]) -> Outcome<()> {
        let file = self.put(path, permissions, Kind::empty_file())?;
        file.contents().expect("made as a file").borrow_mut().write(0, bytes)
    }

    fn inode(&mut self, device: u64, permissions: u32, kind: Kind) -> Rc<Inode> {
        let attributes = Attributes::new(permissions, self.spec.date_ns as i64);
        Inode::new(self.images.serials.next(), device, kind, attributes)
    }

    fn image_inode(&mut self, device: u64, path: HostPath) -> Outcome<Rc<Inode>> {
        let metadata = self.images.inputs.metadata(&path)?.ok_or(ENOENT)?;
        Ok(Inode::from_image(self.images.serials.next(), device, path, metadata))
    }

    /// Puts a new inode at `path`, in place of whatever the image has there.
    fn put(&mut self, path: &str, permissions: u32, kind: Kind) -> Outcome<Rc<Inode>> {
        self.put_on(None, path, permissions, kind)
    }

    /// With no `device`, it is on its folder's.
    fn put_on(
        &mut self,
        device: Option<u64>,
        path: &str,
        permissions: u32,
        kind: Kind,
    ) -> Outcome<Rc<Inode>> {
        let (folder, name) = split(path);
        let folder = self.folder(folder.as_bytes())?;
        let inode = self.inode(device.unwrap_or(folder.device), permissions, kind);
        folder.set_child(name.as_bytes(), Some(Rc::clone(&inode)));
        Ok(inode)
    }

    /// Finds or makes a folder, as `mkdir -p` would.
    fn folder(&mut self, path: &[u8]) -> Outcome<Rc<Inode>> {
        let folder = self.reach(Rc::clone(&self.mounts.root), path, true, &mut 0)?.root;
        require(folder.is_directory(), ENOTDIR)?;
        Ok(folder)
    }

    /// Follows `path` and its links, making what is missing. No process exists yet to do it.
    fn reach(
        &mut self,
        start: Rc<Inode>,
        path: &[u8],
        ends_in_folder: bool,
        links: &mut u32,
    ) -> Outcome<MountPoint> {
        let start = if path.starts_with(b"/") { Rc::clone(&self.mounts.root) } else { start };
        let mut at = MountPoint { parent: Rc::clone(&start), name: Vec::new(), root: start };
        let names = path.split(|&byte| byte == b'/');
        let mut names = names.filter(|&name| !name.is_empty() && name != b".").peekable();
        while let Some(name) = names.next() {
            let (parent, is_folder) = (at.root, ends_in_folder || names.peek().is_some());
            let child = match name {
                b".." => self.mounts.parent_of(&parent),
                _ => self.child_or_new(&parent, name, is_folder)?,
            };
            at = if let Kind::Symlink(target) = &child.kind {
                *links += 1;
                require(*links <= LINKS_MAX, ELOOP)?;
                self.reach(parent, target, is_folder, links)?
            } else {
                MountPoint { parent, name: name.to_vec(), root: child }
            };
        }
        Ok(at)
    }

    fn child_or_new(
        &mut self,
        parent: &Rc<Inode>,
        name: &[u8],
        folder: bool,
    ) -> Outcome<Rc<Inode>> {
        if let Some(child) = parent.child(self.images, name)? {
            return Ok(self.mounts.uncover(child));
        }
        let kind = if folder { empty() } else { Kind::empty_file() };
        let child = self.inode(parent.device, 0o755, kind);
        parent.set_child(name, Some(Rc::clone(&child)));
        Ok(child)
    }

    fn mount(&mut self, volume: &Volume, has_image: bool) -> Outcome<()> {
        let root = match self.volumes.get(&volume.source) {
            Some(root) => Rc::clone(root),
            None => self.new_volume(volume, has_image)?,
        };
        let start = Rc::clone(&self.mounts.root);
        let place = self.reach(start, &volume.target, root.is_directory(), &mut 0)?;
        require(place.root.is_directory() == root.is_directory(), ENOTDIR)?;
        require(!place.name.is_empty() && place.name != b".." && place.root.id != root.id, EBUSY)?;
        let point = MountPoint { parent: place.parent, name: place.name, root };
        self.mounts.add(
            &place.root,
            point,
            volume.read_only && volume.source != VolumeSource::Memory,
        );
        Ok(())
    }

    fn new_volume(
        &mut self,
        Volume { source, target, .. }: &Volume,
        has_image: bool,
    ) -> Outcome<Rc<Inode>> {
        let origin = match source {
            VolumeSource::Memory => return Ok(self.inode(MEMORY_DEVICE, 0o1777, empty())),
            VolumeSource::Host(path) => Origin::Image(path.clone()),
            VolumeSource::Seeded(_) if has_image => {
                self.folder(target)?.directory()?.borrow().origin.clone()
            }
            _ => Origin::Nowhere,
        };
        let device = self.images.serials.next();
        let root = match origin {
            Origin::Image(path) => self.image_inode(device, path)?,
            // No image says who should own it, so any user may write it.
            _ => self.inode(device, 0o1777, empty()),
        };
        self.volumes.insert(source.clone(), Rc::clone(&root));
        Ok(root)
    }
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').expect("an absolute path")
}
