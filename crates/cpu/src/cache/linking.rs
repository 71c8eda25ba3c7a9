//! Joins translations, so that control stays in the cache.

use super::images::Image;
use super::{Arrival, Cache};
use crate::memory::Origin;
use crate::translate::{
    Edge, JUMP_BYTES, Jump, MARGIN_MAX, Mode, StubKind, emit_bridge, emit_landing, stub_address,
};

impl Cache {
    /// The edge through which control arrived, if it may lead straight into `image`.
    fn linkable(&self, arrival: Arrival, image: Image, mode: Mode) -> Option<(u32, Edge)> {
        let Arrival::Edge(stub) = arrival else { return None };
        let StubKind::Edge(edge) = self.tables.stubs[stub as usize].kind else { return None };
        // Careful blocks have no doors, so each entry into a watched one must be looked up.
        let is_guarded = mode == Mode::Fast || image.range.origin != Origin::Watched;
        (edge.mode == mode && edge.image == image.number && is_guarded).then_some((stub, edge))
    }

    /// Makes an edge into another image go through the table of landings from now on.
    pub(super) fn bridge(&mut self, arrival: Arrival, image: Image, rip: u64) {
        let Arrival::Edge(stub) = arrival else { return };
        let StubKind::Edge(edge) = self.tables.stubs[stub as usize].kind else { return };
        if edge.mode == Mode::Fast && edge.image != image.number {
            self.aim(edge, self.fast.cursor);
            self.assembler.start_at(self.fast.cursor);
            emit_bridge(&mut self.assembler, edge.addressing, rip);
            self.fast.cursor = self.write_assembled();
        }
    }

    /// The margin that control is sure to have whenever it arrives in this way.
    pub(super) fn margin(&self, arrival: Arrival, image: Image, mode: Mode) -> u8 {
        self.linkable(arrival, image, mode).map_or(MARGIN_MAX, |(_, edge)| edge.margin)
    }

    pub(super) fn aim(&mut self, edge: Edge, target: u32) {
        self.arena.write_code(edge.jump_end - 4, &target.wrapping_sub(edge.jump_end).to_le_bytes());
    }

    /// Makes the way by which control arrived lead to an existing translation.
    pub(super) fn link(&mut self, arrival: Arrival, image: Image, mode: Mode, entry: u32) {
        if let Some((_, edge)) = self.linkable(arrival, image, mode) {
            self.aim(edge, entry);
        }
    }

    /// Makes the way by which control arrived lead to the translation that is emitted next. If the
    /// branch is the last thing emitted, it falls through, so paths lie in the order first run.
    pub(super) fn link_to_next(&mut self, arrival: Arrival, image: Image, mode: Mode) {
        let Some((stub, edge)) = self.linkable(arrival, image, mode) else { return };
        let end = self.area(mode).cursor;
        match edge.jump {
            Jump::Always if edge.jump_end == end => {}
            Jump::BeforeOpposite if edge.jump_end + JUMP_BYTES == end => self.invert(stub, edge),
            _ => return self.aim(edge, end),
        }
        self.area(mode).cursor -= JUMP_BYTES;
    }

    /// Hands the `jcc` of `edge` over to the opposite edge, whose `jmp` follows it.
    fn invert(&mut self, stub: u32, edge: Edge) {
        let jump = self.arena.code(edge.jump_end + 1..edge.jump_end + JUMP_BYTES);
        let distance = u32::from_le_bytes(jump.try_into().expect("four bytes"));
        let opposite_target = (edge.jump_end + JUMP_BYTES).wrapping_add(distance);
        self.arena.code(edge.jump_end - 5..edge.jump_end)[0] ^= 1;
        self.aim(edge, opposite_target);
        if opposite_target == stub_address(stub + 1)
            && let StubKind::Edge(opposite) = &mut self.tables.stubs[stub as usize + 1].kind
        {
            *opposite = Edge { jump: Jump::Conditional, distance: opposite.distance, ..edge };
        }
    }

    /// Starts the assembler on a landing for `rip`, at the head of its chain.
    pub(super) fn start_landing(&mut self, image: Image, rip: u64) {
        let head = &mut self.arena.targets()[usize::from(rip as u16)];
        let next = std::mem::replace(head, self.assembler.here().into()) as u32;
        let offset = (rip - image.range.start) as u32;
        emit_landing(&mut self.assembler, image.range.addressing, image.number, offset, next);
    }
}
