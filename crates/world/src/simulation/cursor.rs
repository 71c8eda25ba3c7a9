//! How far a simulation has got along its timeline.

use elsewhen_faults::SinceStart;
use elsewhen_linux::Point;

use crate::{Inherited, Timeline, Turn};

pub struct Cursor {
    timeline: Timeline,
    turns_taken: usize,
    inherited: Inherited,
    /// The latest point that the simulation was asked to run to.
    paused_at: Point,
    is_over: bool,
    corrupts_turns: bool,
}

impl Cursor {
    pub fn new(timeline: Timeline) -> Self {
        let (inherited, paused_at) = Default::default();
        Self {
            timeline,
            turns_taken: 0,
            inherited,
            paused_at,
            is_over: false,
            corrupts_turns: false,
        }
    }

    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    pub fn inherited(&self) -> &Inherited {
        &self.inherited
    }

    pub fn paused_at(&self) -> Point {
        self.paused_at
    }

    pub fn is_over(&self) -> bool {
        self.is_over
    }

    pub fn pause_at(&mut self, point: Point) {
        self.paused_at = self.paused_at.max(point);
    }

    pub fn end(&mut self) {
        self.is_over = true;
    }

    pub fn next_turn_before(&self, point: Point) -> Option<Turn> {
        let turn = self.timeline.turns.get(self.turns_taken).filter(|turn| turn.at < point)?;
        Some(Turn { seed: turn.seed ^ u64::from(self.corrupts_turns), ..*turn })
    }

    pub fn take_turn(&mut self, inherited: Inherited) {
        self.turns_taken += 1;
        self.inherited = inherited;
    }

    /// Changes to a timeline with the same past, and says how many faults that past has.
    pub fn switch_to(&mut self, timeline: Timeline, ready_ns: Option<SinceStart>) -> usize {
        let past = self.timeline.past(self.paused_at, ready_ns);
        assert!(past == timeline.past(self.paused_at, ready_ns), "the past cannot change");
        let past_faults = past.faults.len();
        self.timeline = timeline;
        past_faults
    }

    pub fn corrupt_later_turns(&mut self) {
        self.corrupts_turns = true;
    }
}
