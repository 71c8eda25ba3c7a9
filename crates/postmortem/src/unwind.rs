//! Walks a stack: by each file's call frame information, or else by frame pointers.

use std::collections::BTreeSet;

use addr2line::gimli::{self, CfaRule, Register, RegisterRule, UnwindSection};
use elsewhen_cpu::{Context, Protection};
use object::{Object, ObjectSection};
use xxhash_rust::xxh3::xxh3_64;

use crate::symbols::Module;
use crate::{Frame, Process};

const FRAMES_MAX: usize = 64;

/// The registers are indexed by their DWARF numbers.
type Registers = [u64; 17];
const RBP: usize = 6;
const RSP: usize = 7;
const RIP: usize = 16;

/// `mov rax, 15; syscall`, to which a signal handler returns.
const SIGNAL_RETURN: [u8; 9] = [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
/// Where a `ucontext_t` has each of the [`Registers`], in words.
const SIGNAL_SLOTS: [u64; 17] = [18, 17, 19, 16, 14, 13, 15, 20, 5, 6, 7, 8, 9, 10, 11, 12, 21];

/// One frame, before it is named.
struct Call {
    address: u64,
    /// The address to look up, which lies within the calling instruction. It is `None` for the
    /// frame that marks a signal handler.
    inside: Option<u64>,
}

impl Process<'_> {
    /// The innermost call comes first.
    pub fn stack(&self, thread: &Context) -> Vec<Frame> {
        let (mut frames, mut modules) = (Vec::new(), Vec::new());
        for Call { address, inside } in self.calls(thread, &mut modules) {
            let named = match inside {
                Some(inside) => Module::at(inside, &self.mappings, &mut modules)
                    .and_then(|module| module.frames(inside)),
                None => {
                    let function = Some("<signal handler called>".into());
                    Some(vec![Frame { function, ..Frame::default() }])
                }
            };
            let named = named.unwrap_or(vec![Frame::default()]);
            frames.extend(named.into_iter().map(|it| Frame { address, ..it }));
        }
        frames.truncate(FRAMES_MAX);
        frames
    }

    /// A hash of the places in the stack, whatever their order and however often they recur. It
    /// stops at a signal handler or at generated code, since what lies beyond varies by chance.
    pub fn call_path(&self, thread: &Context) -> u64 {
        let mut modules = Vec::new();
        let places = self.calls(thread, &mut modules).into_iter().map_while(|call| {
            let inside = call.inside?;
            Some(Module::at(inside, &self.mappings, &mut modules)?.offset_of(inside))
        });
        xxh3_64(bytemuck::cast_slice(&Vec::from_iter(places.collect::<BTreeSet<_>>())))
    }

    fn calls(&self, thread: &Context, modules: &mut Vec<Module>) -> Vec<Call> {
        let mut registers = [thread.rip; 17];
        for (register, encoded) in
            registers.iter_mut().zip([0, 2, 1, 3, 6, 7, 5, 4].into_iter().chain(8..16))
        {
            *register = thread.registers()[encoded];
        }
        let mut calls = Vec::new();
        // A return address lies after its call, perhaps in the next function. So it is looked up
        // one byte earlier, unless it is the exact place where the thread stopped.
        let mut is_exact = true;
        while calls.len() < FRAMES_MAX {
            let (address, mut code) = (registers[RIP], [0; SIGNAL_RETURN.len()]);
            let is_mapped = (self.read)(address, &mut code[..1]);
            let caller = if (self.read)(address, &mut code) && code == SIGNAL_RETURN {
                calls.push(Call { address, inside: None });
                is_exact = true;
                self.interrupted(&registers)
            } else {
                let was_exact = std::mem::take(&mut is_exact);
                let inside = address.wrapping_sub(u64::from(!was_exact));
                calls.push(Call { address, inside: Some(inside) });
                let module = Module::at(inside, &self.mappings, modules);
                match module.and_then(|module| self.by_table(module, inside, &registers)) {
                    Some(caller) => caller,
                    // After a call through a bad pointer, the return address is on top of the
                    // stack.
                    None if was_exact && !is_mapped => self.returned(registers, registers[RSP]),
                    None => self.by_frame_pointer(registers),
                }
            };
            match caller {
                Some(caller) if caller != registers && (is_exact || caller[RIP] != 0) => {
                    registers = caller
                }
                _ => break,
            }
        }
        calls
    }

    fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        (self.read)(address, &mut bytes).then(|| u64::from_le_bytes(bytes))
    }

    fn interrupted(&self, registers: &Registers) -> Option<Registers> {
        let saved = SIGNAL_SLOTS.map(|slot| self.word(registers[RSP].wrapping_add(8 * slot)));
        saved.into_iter().collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    /// The registers after a return through the address that is stored at `slot`.
    fn returned(&self, mut registers: Registers, slot: u64) -> Option<Registers> {
        (registers[RIP], registers[RSP]) = (self.word(slot)?, slot + 8);
        let mapping = self.mappings.iter().find(|it| it.range.contains(&registers[RIP]))?;
        mapping.protection.contains(Protection::EXECUTE).then_some(registers)
    }

    /// The caller's frame may lie anywhere, since a runtime may have switched stacks.
    fn by_frame_pointer(&self, mut registers: Registers) -> Option<Registers> {
        let frame = registers[RBP];
        registers[RBP] = self.word(frame)?;
        self.returned(registers, frame + 8)
    }

    /// Finds the caller's registers from `.eh_frame`. Returns `None` if the table says nothing, and
    /// `Some(None)` if it says that there is no caller.
    fn by_table(
        &self,
        module: &Module,
        address: u64,
        registers: &Registers,
    ) -> Option<Option<Registers>> {
        let (file, address) = module.open(address)?;
        let section = file.section_by_name(".eh_frame")?;
        let table = gimli::EhFrame::new(section.data().ok()?, gimli::LittleEndian);
        let bases = gimli::BaseAddresses::default().set_eh_frame(section.address());
        let mut context = gimli::UnwindContext::new();
        let row = table
            .unwind_info_for_address(&bases, &mut context, address, gimli::EhFrame::cie_from_offset)
            .ok()?;
        let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
        let frame = registers.get(usize::from(register.0))?.wrapping_add_signed(offset);
        let mut caller = *registers;
        (caller[RSP], caller[RIP]) = (frame, 0);
        for &(Register(number), ref rule) in row.registers() {
            if let (Some(register), RegisterRule::Offset(offset)) =
                (caller.get_mut(usize::from(number)), rule)
            {
                *register = self.word(frame.wrapping_add_signed(*offset))?;
            }
        }
        Some((caller[RIP] != 0).then_some(caller))
    }
}
