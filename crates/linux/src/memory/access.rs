//! Copies to and from guest memory. Every byte that crosses enters the digest and costs time.

use bytemuck::Pod;
use elsewhen_cpu::{PAGE_BYTES, Protection};

use crate::stop::*;
use crate::task::Task;

pub const BYTES_PER_NS: u64 = 8;
const PATH_BYTES_MAX: usize = 4096;
const VECTORS_MAX: u64 = 1024;
/// Linux moves no more than this in one call.
const TRANSFER_BYTES_MAX: u64 = 0x7fff_f000;

impl Task<'_, '_> {
    pub fn note_copy(&mut self, bytes: &[u8]) {
        self.cluster.ledger.note(bytes);
        self.node.time_ns += bytes.len() as u64 / BYTES_PER_NS;
    }

    fn note_copy_at(&mut self, address: u64, bytes: &[u8]) {
        self.note_copy(bytes);
        if let Some(trace) = &mut self.cluster.trace {
            trace.note(address, bytes);
        }
    }

    pub fn read_into(&mut self, address: u64, bytes: &mut [u8]) -> Outcome<()> {
        self.space.borrow().memory.read(address, bytes)?;
        self.note_copy_at(address, bytes);
        Ok(())
    }

    pub fn write_bytes(&mut self, address: u64, bytes: &[u8]) -> Outcome<()> {
        self.space.borrow_mut().memory.write(address, bytes)?;
        self.note_copy_at(address, bytes);
        Ok(())
    }

    pub fn read<T: Pod>(&mut self, address: u64) -> Outcome<T> {
        let mut value = T::zeroed();
        self.read_into(address, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    /// The caller bounds `count`.
    pub fn read_array<T: Pod>(&mut self, address: u64, count: usize) -> Outcome<Vec<T>> {
        let mut values = vec![T::zeroed(); count];
        self.read_into(address, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    pub fn write<T: Pod>(&mut self, address: u64, value: &T) -> Outcome<()> {
        self.write_bytes(address, bytemuck::bytes_of(value))
    }

    pub fn read_if_given<T: Pod>(&mut self, address: u64) -> Outcome<Option<T>> {
        if address == 0 { Ok(None) } else { self.read(address).map(Some) }
    }

    pub fn write_if_asked<T: Pod>(&mut self, address: u64, value: &T) -> Outcome<()> {
        if address == 0 { Ok(()) } else { self.write(address, value) }
    }

    /// A C string without its NUL, cut at `len_max` bytes.
    pub fn read_string(&mut self, address: u64, len_max: usize) -> Outcome<Vec<u8>> {
        let mut text = Vec::new();
        let mut chunk = [0; 256];
        while text.len() < len_max {
            let at = address.wrapping_add(text.len() as u64);
            let len = (PAGE_BYTES - at % PAGE_BYTES).min(256) as usize;
            self.space.borrow().memory.read(at, &mut chunk[..len])?;
            let end = chunk[..len].iter().position(|&byte| byte == 0);
            text.extend_from_slice(&chunk[..end.unwrap_or(len)]);
            if end.is_some() {
                break;
            }
        }
        text.truncate(len_max);
        self.note_copy_at(address, &text);
        Ok(text)
    }

    pub fn read_path(&mut self, address: u64) -> Outcome<Vec<u8>> {
        let path = self.read_string(address, PATH_BYTES_MAX)?;
        require(path.len() < PATH_BYTES_MAX, ENAMETOOLONG)?;
        Ok(path)
    }
}

/// The guest's side of a read or a write: addresses with lengths, taken as one run of bytes.
pub struct Buffers(Vec<[u64; 2]>);

impl Buffers {
    pub fn one(address: u64, len: u64) -> Self {
        Self(vec![[address, len.min(TRANSFER_BYTES_MAX)]])
    }

    pub fn from_vectors(task: &mut Task, address: u64, count: u64) -> Outcome<Self> {
        require(count <= VECTORS_MAX, EINVAL)?;
        let mut parts = task.read_array::<[u64; 2]>(address, count as usize)?;
        let mut room = TRANSFER_BYTES_MAX;
        for [_, len] in &mut parts {
            require(*len as i64 >= 0, EINVAL)?;
            *len = (*len).min(room);
            room -= *len;
        }
        Ok(Self(parts))
    }

    pub fn len(&self) -> u64 {
        self.0.iter().map(|[_, len]| len).sum()
    }

    /// Whether each address and each length is a multiple of `unit`.
    pub fn are_aligned_to(&self, unit: u64) -> bool {
        self.0.iter().all(|&[address, len]| len == 0 || (address | len).is_multiple_of(unit))
    }

    /// The part before the first bad address. Checking first means that a bad buffer loses no
    /// data from a pipe or a socket.
    pub fn usable(mut self, task: &Task, needed: Protection) -> Outcome<Self> {
        let space = task.space.borrow();
        for (index, [address, len]) in self.0.iter_mut().enumerate() {
            let reach = space.reach(*address..address.saturating_add(*len), needed);
            if reach < *len {
                *len = reach;
                self.0.truncate(index + 1);
                require(self.len() > 0, EFAULT)?;
                break;
            }
        }
        Ok(self)
    }

    /// The pieces that hold `len` bytes after the first `skip`.
    fn pieces(&self, mut skip: u64, mut len: u64) -> impl Iterator<Item = (u64, usize)> {
        self.0.iter().filter_map(move |&[address, size]| {
            let skipped = skip.min(size);
            let taken = len.min(size - skipped);
            skip -= skipped;
            len -= taken;
            (taken > 0).then_some((address.wrapping_add(skipped), taken as usize))
        })
    }

    pub fn gather(&self, task: &mut Task, skip: u64, len_max: u64) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        for (address, len) in self.pieces(skip, len_max) {
            let start = bytes.len();
            bytes.resize(start + len, 0);
            task.read_into(address, &mut bytes[start..])?;
        }
        Ok(bytes)
    }

    pub fn scatter(&self, task: &mut Task, skip: u64, mut bytes: &[u8]) -> Outcome<()> {
        for (address, len) in self.pieces(skip, bytes.len() as u64) {
            let (piece, rest) = bytes.split_at(len);
            task.write_bytes(address, piece)?;
            bytes = rest;
        }
        Ok(())
    }
}
