//! Most indirect branches only ever have one target. Each guesses that it goes where it first
//! went, and falls through to there. After one wrong guess it uses the table of landings for good.

use super::images::Image;
use super::{Arrival, Cache};
use crate::translate::{
    Edge, JUMP_BYTES, Mode, Place, Stub, StubKind, emit_guess, emit_table_jump, stub_address,
};

impl Cache {
    /// Completes the branch that left through `stub`, and says how control now comes to `rip`.
    pub(super) fn guess(&mut self, stub: u32, image: Image, rip: u64, mode: Mode) -> Arrival {
        let (StubKind::Unguessed(edge), Mode::Fast) = (self.tables.stubs[stub as usize].kind, mode)
        else {
            return Arrival::Indirect;
        };
        if edge.jump_end == self.fast.cursor {
            self.fast.cursor -= JUMP_BYTES;
        } else {
            self.aim(edge, self.fast.cursor);
        }
        self.assembler.start_at(self.fast.cursor);
        // Another process may have other code there, and only a landing checks that.
        if edge.image != image.number {
            emit_table_jump(&mut self.assembler);
            self.fast.cursor = self.write_assembled();
            return Arrival::Indirect;
        }
        self.tables.stubs[stub as usize].kind = StubKind::WrongGuess(self.fast.cursor);
        emit_guess(&mut self.assembler, edge.addressing, rip, stub_address(stub));
        let onward = self.tables.stubs.len() as u32;
        self.assembler.jump(stub_address(onward));
        self.fast.cursor = self.write_assembled();
        let kind = StubKind::Edge(Edge { jump_end: self.fast.cursor, ..edge });
        self.tables.stubs.push(Stub { kind, place: Place::settled(rip, edge.addressing) });
        self.write_stubs();
        Arrival::Edge(onward)
    }

    /// Writes a jump through the table over the guess at `host`, which is longer.
    pub fn stop_guessing(&mut self, host: u32) {
        self.assembler.start_at(host);
        emit_table_jump(&mut self.assembler);
        self.write_assembled();
    }
}
