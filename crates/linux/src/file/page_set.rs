//! A set of a file's pages, such as its holes.

use std::collections::BTreeMap;
use std::ops::Range;

/// Ranges of numbers that do not overlap, each stored as its start and its end.
#[derive(Default)]
pub struct PageSet(BTreeMap<u64, u64>);

impl PageSet {
    pub fn add(&mut self, pages: Range<u64>) {
        if !pages.is_empty() {
            self.remove(pages.clone());
            self.0.insert(pages.start, pages.end);
        }
    }

    pub fn remove(&mut self, pages: Range<u64>) {
        for run in self.overlapping(&pages).collect::<Vec<_>>() {
            self.0.remove(&run.start);
            let rest = [run.start..pages.start, pages.end..run.end];
            self.0.extend(rest.iter().filter(|it| !it.is_empty()).map(|it| (it.start, it.end)));
        }
    }

    /// The parts of `pages` that are in the set, in order.
    pub fn within(&self, pages: &Range<u64>) -> Vec<Range<u64>> {
        let clip = |run: Range<u64>| run.start.max(pages.start)..run.end.min(pages.end);
        let mut parts: Vec<_> = self.overlapping(pages).map(clip).collect();
        parts.reverse();
        parts
    }

    fn overlapping(&self, pages: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let earlier = self.0.range(..pages.end).rev().map(|(&start, &end)| start..end);
        earlier.take_while(|run| run.end > pages.start && !pages.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;

    #[test]
    fn a_set_behaves_as_a_flag_for_each_page() {
        let mut random = Pcg64Mcg::seed_from_u64(1);
        let (mut set, mut model) = (PageSet::default(), [false; 40]);
        for _ in 0..2_000 {
            let (start, is_in) = (random.random_range(0..30), random.random());
            let pages = start..start + random.random_range(0..10);
            model[pages.start as usize..pages.end as usize].fill(is_in);
            if is_in {
                set.add(pages)
            } else {
                set.remove(pages)
            }
            let found: Vec<_> = set.within(&(5..35)).into_iter().flatten().collect();
            assert_eq!(found, (5..35).filter(|&page| model[page as usize]).collect::<Vec<_>>());
        }
    }
}
