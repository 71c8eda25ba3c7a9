//! Saves and loads of x87, SSE and AVX state, in images that are the same on every host.

use std::ops::Range;

use iced_x86::Mnemonic;

use super::Emulator;
use crate::context::{EXTENDED_BYTES, component, image};
use crate::host::store_x87_environment;
use crate::{Access, Fault};

const FXSAVE_BYTES: u64 = 512;

/// The parts of an image that hold the `wanted` components.
fn parts(wanted: u64) -> impl Iterator<Item = Range<usize>> + Clone {
    [
        (component::X87, 0..image::X87_POINTERS.end),
        (component::SSE | component::AVX, image::MXCSR.start..image::MXCSR_MASK.end),
        (component::X87, image::X87_STACK),
        (component::SSE, image::XMM),
        (component::AVX, image::YMM_HIGH),
    ]
    .into_iter()
    .filter_map(move |(owners, part)| (wanted & owners != 0).then_some(part))
}

impl<L: Clone + PartialEq> Emulator<'_, L> {
    pub(super) fn load_mxcsr(&mut self) -> Result<(), Fault> {
        let value = self.read_operand(0)?;
        self.context.set_mxcsr(value as u32).map_err(|_| Fault::Protection)
    }

    fn aligned_address(&self, alignment: u64) -> Result<u64, Fault> {
        Some(self.address(0)).filter(|at| at.is_multiple_of(alignment)).ok_or(Fault::Protection)
    }

    fn requested_components(&self) -> u64 {
        self.context.rax & component::ALL
    }

    fn store_parts(&mut self, address: u64, wanted: u64) -> Result<(), Fault> {
        let bytes = self.context.save_extended();
        parts(wanted)
            .try_for_each(|part| self.memory.store(address + part.start as u64, &bytes[part]))
    }

    fn load_parts(
        &self,
        address: u64,
        mut parts: impl Iterator<Item = Range<usize>>,
    ) -> Result<[u8; EXTENDED_BYTES], Fault> {
        let mut bytes = [0; EXTENDED_BYTES];
        parts.try_for_each(|part| {
            self.memory.load(
                address.wrapping_add(part.start as u64),
                &mut bytes[part],
                Access::Read,
            )
        })?;
        Ok(bytes)
    }

    pub(super) fn fxsave(&mut self) -> Result<(), Fault> {
        let address = self.aligned_address(16)?;
        self.memory.check(address, FXSAVE_BYTES, Access::Write)?;
        self.store_parts(address, component::X87 | component::SSE)
    }

    pub(super) fn fxrstor(&mut self) -> Result<(), Fault> {
        let wanted = component::X87 | component::SSE;
        let mut bytes = self.load_parts(self.aligned_address(16)?, parts(wanted))?;
        bytes[image::PRESENT].copy_from_slice(&wanted.to_le_bytes());
        self.context.load_components(&bytes, wanted).map_err(|_| Fault::Protection)
    }

    /// Marks every requested component as in use, which a processor is free to do.
    pub(super) fn xsave(&mut self) -> Result<(), Fault> {
        let (address, wanted) = (self.aligned_address(64)?, self.requested_components());
        let end = if wanted & component::AVX != 0 { EXTENDED_BYTES } else { image::PRESENT.end };
        self.memory.check(address, end as u64, Access::Write)?;
        self.store_parts(address, wanted)?;
        let header = address + image::PRESENT.start as u64;
        self.store(header, 8, self.load(header, 8)? | wanted)
    }

    pub(super) fn xrstor(&mut self) -> Result<(), Fault> {
        let (address, wanted) = (self.aligned_address(64)?, self.requested_components());
        let header = [image::PRESENT, image::MUST_BE_ZERO];
        let bytes = self.load_parts(address, parts(wanted).chain(header))?;
        self.context.load_components(&bytes, wanted).map_err(|_| Fault::Protection)
    }

    /// `fnstenv` and `fnsave`.
    pub(super) fn store_environment(&mut self) -> Result<(), Fault> {
        let stored = store_x87_environment(&self.context.x87);
        self.memory.store(self.address(0), &stored[..self.instruction.memory_size().size()])?;
        match self.instruction.mnemonic() {
            Mnemonic::Fnsave => self.context.x87.reset(),
            _ => self.context.x87.mask_exceptions(),
        }
        Ok(())
    }
}
