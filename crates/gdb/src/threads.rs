//! Threads, registers and memory.

use elsewhen_world::{Pid, ThreadState};
use gdbstub::common::Tid;
use gdbstub::target::ext::base::multithread::{MultiThreadBase, MultiThreadResumeOps};
use gdbstub::target::ext::thread_extra_info::{ThreadExtraInfo, ThreadExtraInfoOps};
use gdbstub::target::{TargetError, TargetResult};
use gdbstub_arch::x86::reg::X86_64CoreRegs;

use crate::{Session, fill};

/// The encoding of each register, in gdb's order.
const REGISTERS: [usize; 16] = [0, 3, 1, 2, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15];
const USER_CODE_SEGMENT: u32 = 0x33;
const USER_DATA_SEGMENT: u32 = 0x2b;

pub fn to_gdb(tid: Pid) -> Tid {
    Tid::new(tid as usize).expect("threads count from 1")
}

impl Session<'_> {
    fn thread(&self, tid: Tid) -> Option<&ThreadState> {
        self.state.threads.iter().find(|thread| to_gdb(thread.tid) == tid)
    }
}

impl MultiThreadBase for Session<'_> {
    fn read_registers(&mut self, to: &mut X86_64CoreRegs, tid: Tid) -> TargetResult<(), Self> {
        let ThreadState { registers, rip, rflags, extended, .. } = self.thread(tid).ok_or(())?;
        (to.regs, to.rip, to.eflags) = (REGISTERS.map(|it| registers[it]), *rip, *rflags as u32);
        (to.segments.cs, to.segments.ss) = (USER_CODE_SEGMENT, USER_DATA_SEGMENT);
        // The offsets follow the layout of `fxsave`.
        let slot = |at: usize| {
            u128::from_le_bytes(*extended[at..].first_chunk().expect("it is long enough"))
        };
        (to.fpu.fctrl, to.fpu.fstat, to.mxcsr) =
            ((slot(0) as u16).into(), (slot(2) as u16).into(), slot(24) as u32);
        to.st =
            std::array::from_fn(|index| std::array::from_fn(|at| extended[32 + 16 * index + at]));
        to.xmm = std::array::from_fn(|index| slot(160 + 16 * index));
        Ok(())
    }

    fn write_registers(&mut self, _: &X86_64CoreRegs, _: Tid) -> TargetResult<(), Self> {
        Err(TargetError::NonFatal)
    }

    fn read_addrs(&mut self, address: u64, buffer: &mut [u8], _: Tid) -> TargetResult<usize, Self> {
        let bytes =
            self.rewinder.read_memory(address, buffer.len() as u64).map_err(TargetError::Fatal)?;
        if bytes.is_empty() { Err(TargetError::NonFatal) } else { Ok(fill(buffer, &bytes, 0)) }
    }

    fn write_addrs(&mut self, _: u64, _: &[u8], _: Tid) -> TargetResult<(), Self> {
        Err(TargetError::NonFatal)
    }

    /// gdb starts in the first, so that is the one that was running.
    fn list_active_threads(&mut self, list: &mut dyn FnMut(Tid)) -> Result<(), Self::Error> {
        let (running, all) = (self.rewinder.here().tid, self.state.threads.iter().map(|it| it.tid));
        all.clone()
            .filter(|&tid| tid == running)
            .chain(all.filter(|&tid| tid != running))
            .map(to_gdb)
            .for_each(list);
        Ok(())
    }

    fn support_resume(&mut self) -> Option<MultiThreadResumeOps<'_, Self>> {
        Some(self)
    }

    fn support_thread_extra_info(&mut self) -> Option<ThreadExtraInfoOps<'_, Self>> {
        Some(self)
    }
}

impl ThreadExtraInfo for Session<'_> {
    fn thread_extra_info(&self, tid: Tid, buffer: &mut [u8]) -> Result<usize, Self::Error> {
        let name = self.thread(tid).map(|thread| thread.name.escape_debug().to_string());
        Ok(fill(buffer, name.unwrap_or_default().as_bytes(), 0))
    }
}
