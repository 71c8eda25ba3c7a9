//! Operations that got no answer. Each may take effect at any later time, so they pile up, and the
//! search needs an index to try only those that matter.

use rustc_hash::FxHashMap;

/// Equal operations. The earliest that is free is as good as any later one.
#[derive(Default)]
struct Class {
    /// Each operation, with the place of its call among the events.
    members: Vec<(u32, usize)>,
    taken: usize,
}

#[derive(Default)]
pub struct Uncertain {
    classes: Vec<Class>,
    by_fingerprint: FxHashMap<u128, usize>,
    /// The classes that give each token. Those that give none are under `None`.
    by_token: FxHashMap<Option<u64>, Vec<usize>>,
}

impl Uncertain {
    /// Adds an operation, and returns its class.
    pub fn add(&mut self, op: u32, called: usize, fingerprint: u128, token: Option<u64>) -> usize {
        let class = *self.by_fingerprint.entry(fingerprint).or_insert_with(|| {
            self.by_token.entry(token).or_default().push(self.classes.len());
            self.classes.push(Class::default());
            self.classes.len() - 1
        });
        self.classes[class].members.push((op, called));
        class
    }

    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    /// Yields a free operation of each class that gives `token`, if one was called before `place`.
    /// The latest class comes first.
    pub fn free(&self, token: Option<u64>, place: usize) -> impl Iterator<Item = u32> {
        let classes = self.by_token.get(&token).map_or(&[][..], Vec::as_slice);
        let begun = classes.partition_point(|&class| self.classes[class].members[0].1 < place);
        classes[..begun].iter().rev().filter_map(move |&class| {
            let Class { members, taken } = &self.classes[class];
            members.get(*taken).filter(|(_, called)| *called < place).map(|&(op, _)| op)
        })
    }

    pub fn take(&mut self, class: usize) {
        self.classes[class].taken += 1;
    }

    pub fn put_back(&mut self, class: usize) {
        self.classes[class].taken -= 1;
    }
}
