//! Operations that got no answer. They stay candidates for ever, so they are indexed.

use rustc_hash::FxHashMap;

/// Equal operations. The earliest that is free is as good as any later one.
#[derive(Default)]
struct Class {
    /// Each with the place of its call.
    members: Vec<(u32, usize)>,
    taken: usize,
}

#[derive(Default)]
pub struct Uncertain {
    classes: Vec<Class>,
    by_fingerprint: FxHashMap<u128, usize>,
    /// Those that give no token are under `None`.
    by_token: FxHashMap<Option<u64>, Vec<usize>>,
}

impl Uncertain {
    /// Returns its class.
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

    /// One of each class that gives `token` and was called before `place`, the latest first.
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
