//! The pages of a file that nothing has been written to.

use std::collections::BTreeMap;
use std::ops::Range;

/// Ranges of page numbers that do not overlap, each stored as its start and its end.
#[derive(Default)]
pub struct Holes(BTreeMap<u64, u64>);

impl Holes {
    pub fn add(&mut self, pages: Range<u64>) {
        if !pages.is_empty() {
            self.fill(pages.clone());
            self.0.insert(pages.start, pages.end);
        }
    }

    pub fn fill(&mut self, pages: Range<u64>) {
        for hole in self.overlapping(&pages).collect::<Vec<_>>() {
            self.0.remove(&hole.start);
            let rest = [hole.start..pages.start, pages.end..hole.end];
            self.0.extend(rest.iter().filter(|it| !it.is_empty()).map(|it| (it.start, it.end)));
        }
    }

    /// The parts of `pages` that are holes.
    pub fn within(&self, pages: &Range<u64>) -> Vec<Range<u64>> {
        let clip = |hole: Range<u64>| hole.start.max(pages.start)..hole.end.min(pages.end);
        self.overlapping(pages).map(clip).collect()
    }

    fn overlapping(&self, pages: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let earlier = self.0.range(..pages.end).rev().map(|(&start, &end)| start..end);
        earlier.take_while(|hole| hole.end > pages.start && !pages.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;

    #[test]
    fn holes_behave_as_a_flag_for_each_page() {
        let mut random = Pcg64Mcg::seed_from_u64(1);
        let (mut holes, mut model) = (Holes::default(), [false; 40]);
        for _ in 0..2_000 {
            let (start, is_hole) = (random.random_range(0..30), random.random());
            let pages = start..start + random.random_range(0..10);
            model[pages.start as usize..pages.end as usize].fill(is_hole);
            if is_hole {
                holes.add(pages)
            } else {
                holes.fill(pages)
            }
            let mut found: Vec<_> = holes.within(&(5..35)).into_iter().flatten().collect();
            found.sort_unstable();
            assert_eq!(found, (5..35).filter(|&page| model[page as usize]).collect::<Vec<_>>());
        }
    }
}
