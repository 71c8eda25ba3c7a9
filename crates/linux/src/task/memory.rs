//! A caller's own memory, as system calls read and write it.

use bytemuck::Pod;
use elsewhen_cpu::PAGE_BYTES;

use super::Task;
use crate::base::stop::*;
use crate::memory::access::GuestMemory;
use crate::memory::space::AddressSpace;

const PATH_BYTES_MAX: usize = 4096;

impl Task<'_, '_> {
    #[inline]
    pub fn memory(&mut self) -> GuestMemory<'_> {
        let (ledger, time_ns) = (&mut self.cluster.ledger, &mut self.node.time_ns);
        GuestMemory { space: &self.space, ledger, time_ns }
    }

    pub fn read<T: Pod>(&mut self, address: u64) -> Outcome<T> {
        self.memory().read(address)
    }

    pub fn read_if_given<T: Pod>(&mut self, address: u64) -> Outcome<Option<T>> {
        self.memory().read_if_given(address)
    }

    /// A structure that grows with Linux. What it lacks is zero, and so must be what it has beyond.
    pub fn read_extensible<T: Pod>(&mut self, address: u64, len: u64) -> Outcome<T> {
        require(len <= PAGE_BYTES, E2BIG)?;
        let mut bytes = self.read_array::<u8>(address, len as usize)?;
        require(bytes.iter().skip(size_of::<T>()).all(|&byte| byte == 0), E2BIG)?;
        bytes.resize(size_of::<T>(), 0);
        Ok(bytemuck::pod_read_unaligned(&bytes))
    }

    pub fn read_array<T: Pod>(&mut self, address: u64, count: usize) -> Outcome<Vec<T>> {
        self.memory().read_array(address, count)
    }

    pub fn read_string(&mut self, address: u64, len_max: usize) -> Outcome<Vec<u8>> {
        self.memory().read_string(address, len_max)
    }

    pub fn write<T: Pod>(&mut self, address: u64, value: &T) -> Outcome<()> {
        self.memory().write(address, value)
    }

    pub fn write_bytes(&mut self, address: u64, bytes: &[u8]) -> Outcome<()> {
        self.memory().write_bytes(address, bytes)
    }

    pub fn write_if_asked<T: Pod>(&mut self, address: u64, value: &T) -> Outcome<()> {
        if address == 0 { Ok(()) } else { self.write(address, value) }
    }

    pub fn read_path(&mut self, address: u64) -> Outcome<Vec<u8>> {
        let path = self.read_string(address, PATH_BYTES_MAX)?;
        require(path.len() < PATH_BYTES_MAX, ENAMETOOLONG)?;
        Ok(path)
    }

    pub fn claim_memory(&mut self, wanted: impl FnOnce(&AddressSpace) -> u64) -> Outcome<()> {
        let wanted = wanted(&self.space.borrow());
        // A leak can fill the host long before the next weighing is due by time.
        self.node.unweighed_bytes = self.node.unweighed_bytes.saturating_add(wanted);
        if self.node.unweighed_bytes > self.node.memory_bytes() / 4 {
            self.node.weigh_processes(self.cluster)?;
        }
        self.node.claim_memory(self.cluster, wanted)
    }
}
