//! Copies to and from guest memory. Every byte that crosses enters the digest and costs time.

use std::cell::RefCell;

use bytemuck::Pod;
use elsewhen_cpu::PAGE_BYTES;

use super::space::AddressSpace;
use crate::base::ledger::Ledger;
use crate::base::stop::*;

pub const BYTES_PER_NS: u64 = 8;

/// An address space, with the record and the clock that copies are charged to. It needs no thread.
pub struct GuestMemory<'a> {
    pub space: &'a RefCell<AddressSpace>,
    pub ledger: &'a mut Ledger,
    /// The time of the space's node.
    pub time_ns: &'a mut u64,
}

impl GuestMemory<'_> {
    /// Accounts for bytes that the kernel moves between two files.
    pub fn note_copy(&mut self, bytes: &[u8]) {
        self.ledger.note(bytes);
        *self.time_ns += bytes.len() as u64 / BYTES_PER_NS;
    }

    fn note_copy_at(&mut self, address: u64, bytes: &[u8]) {
        self.ledger.note_copy(address, bytes);
        *self.time_ns += bytes.len() as u64 / BYTES_PER_NS;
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
}
