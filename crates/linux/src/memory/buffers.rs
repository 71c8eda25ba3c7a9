//! The guest's side of a read or a write.

use elsewhen_cpu::Protection;

use super::access::GuestMemory;
use super::space::AddressSpace;
use crate::base::stop::*;

const VECTORS_MAX: u64 = 1024;
/// Linux moves no more than this in one call.
const TRANSFER_BYTES_MAX: u64 = 0x7fff_f000;

/// Addresses with lengths, taken as one run of bytes.
#[derive(Clone)]
pub struct Buffers(Vec<[u64; 2]>);

impl Buffers {
    pub fn one(address: u64, len: u64) -> Self {
        Self(vec![[address, len.min(TRANSFER_BYTES_MAX)]])
    }

    pub fn from_vectors(memory: &mut GuestMemory, address: u64, count: u64) -> Outcome<Self> {
        require(count <= VECTORS_MAX, EINVAL)?;
        let mut parts = memory.read_array::<[u64; 2]>(address, count as usize)?;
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
    pub fn usable(mut self, space: &AddressSpace, needed: Protection) -> Outcome<Self> {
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

    pub fn gather(&self, memory: &mut GuestMemory, skip: u64, len_max: u64) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        for (address, len) in self.pieces(skip, len_max) {
            let start = bytes.len();
            bytes.resize(start + len, 0);
            memory.read_into(address, &mut bytes[start..])?;
        }
        Ok(bytes)
    }

    pub fn scatter(&self, memory: &mut GuestMemory, skip: u64, mut bytes: &[u8]) -> Outcome<()> {
        for (address, len) in self.pieces(skip, bytes.len() as u64) {
            let (piece, rest) = bytes.split_at(len);
            memory.write_bytes(address, piece)?;
            bytes = rest;
        }
        Ok(())
    }
}
