//! The luck of one power cut: how much of what was at risk reached the disk.

use std::ops::Range;

use elsewhen_faults::{Durability, Odds};
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64Mcg;

use super::Stamp;

/// A disk writes this much at once, or not at all.
pub const SECTOR_BYTES: u64 = 512;
/// Half shreds a write; nine in ten leaves the odd hole in what otherwise looks whole.
const LANDING_ODDS: [Odds; 2] = [Odds(500_000), Odds(900_000)];

#[derive(Clone, Copy)]
enum Mood {
    /// Whole changes landed, up to this sequence number.
    Orderly { before: u64 },
    /// Each part landed with these odds.
    Scattered(Odds),
}

pub struct Fate<'a> {
    mood: Mood,
    pub is_strict: bool,
    random: &'a mut Pcg64Mcg,
}

impl<'a> Fate<'a> {
    pub fn draw(durability: Durability, at_risk: Vec<Stamp>, random: &'a mut Pcg64Mcg) -> Self {
        let mood = if random.random_ratio(1, 3) {
            Mood::Orderly { before: 0 }
        } else if durability == Durability::Gentle {
            Mood::Orderly { before: at_risk.choose(random).map_or(0, |stamp| stamp.sequence) }
        } else {
            Mood::Scattered(*LANDING_ODDS.choose(random).expect("there are some"))
        };
        Self { mood, is_strict: durability == Durability::Strict, random }
    }

    /// How many of these changes, which reach the disk in order, did.
    pub fn prefix(&mut self, stamps: impl ExactSizeIterator<Item = Stamp>) -> usize {
        let count = stamps.len();
        match self.mood {
            Mood::Orderly { before } => stamps.take_while(|stamp| stamp.sequence < before).count(),
            // Recovery code goes wrong most often at the very end.
            Mood::Scattered(_) if self.random.random() => {
                count.saturating_sub(self.random.random_range(0..=2))
            }
            Mood::Scattered(_) => self.random.random_range(0..=count),
        }
    }

    /// Whether a part of a change that can reach the disk in any order did.
    pub fn lands(&mut self, stamp: Stamp) -> bool {
        match self.mood {
            Mood::Orderly { before } => stamp.sequence < before,
            Mood::Scattered(odds) => odds.draw(self.random),
        }
    }

    /// Where an append that did not finish broke off, if part of it landed.
    pub fn tear(&mut self, appended: Range<u64>) -> Option<u64> {
        let boundaries = appended.start / SECTOR_BYTES + 1..appended.end.div_ceil(SECTOR_BYTES);
        let tears = matches!(self.mood, Mood::Scattered(_)) && !boundaries.is_empty();
        (tears && self.random.random()).then(|| self.random.random_range(boundaries) * SECTOR_BYTES)
    }
}
