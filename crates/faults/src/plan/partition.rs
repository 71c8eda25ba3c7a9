//! The shapes of a partition.

use rand::{
    Rng,
    seq::{IndexedRandom, IteratorRandom, SliceRandom},
};

use super::aim::{Nodes, label, names};
use super::draw::Draw;
use super::random::pick_weighted;
use crate::{Effect, Parameter, Scope, Shape, Target};

/// Divides `members` into `sides` groups, none empty, with every division equally likely.
///
/// It draws until no side is empty, which is quick for the few sides that a partition may have.
pub fn random_sides<T: Copy>(random: &mut impl Rng, members: &[T], sides: usize) -> Vec<Vec<T>> {
    assert!((1..=members.len()).contains(&sides), "each side needs a member");
    loop {
        let mut groups = vec![Vec::new(); sides];
        members.iter().for_each(|&member| groups[random.random_range(0..sides)].push(member));
        if groups.iter().all(|group| !group.is_empty()) {
            return groups;
        }
    }
}

impl<'a> Draw<'a> {
    pub fn partition(&mut self) -> Effect {
        let settings = self.aim.settings;
        if !settings.groups.is_empty() {
            let (groups, one_way) = (settings.groups.clone(), settings.one_way.unwrap_or(false));
            return Effect::Partition { groups, one_way, ring_reach: 0 };
        }
        let shapes = self.aim.shapes();
        let shape = (!shapes.is_empty()).then(|| pick_weighted(&mut self.random, &shapes));
        let (mut groups, ring_reach) = match shape {
            Some(Shape::MajoritiesRing) => self.ring(),
            Some(shape) => (self.shaped(shape), 0),
            None => {
                let victims = self.victims();
                (vec![victims.clone(), self.aim.others(victims).collect()], 0)
            }
        };
        let one_way = settings.one_way.unwrap_or_else(|| ring_reach == 0 && self.sometimes(1, 6));
        if one_way && self.sometimes(1, 2) {
            groups.reverse();
        }
        let in_order = |group: &Nodes| {
            let is_member = |target: &&Target| group.iter().any(|own| own.name == target.name);
            names(&self.aim.targets.iter().filter(is_member).collect::<Nodes>())
        };
        Effect::Partition { groups: groups.iter().map(in_order).collect(), one_way, ring_reach }
    }

    /// Each node is a group, and reaches just enough neighbours for a majority.
    fn ring(&mut self) -> (Vec<Nodes<'a>>, u32) {
        let nodes = self.shuffled();
        let reach = (nodes.len() / 2).div_ceil(2) as u32;
        (nodes.into_iter().map(|node| vec![node]).collect(), reach)
    }

    fn shaped(&mut self, shape: Shape) -> Vec<Nodes<'a>> {
        if let Some(scope) = shape.scope() {
            return self.cut_off(scope);
        }
        let mut nodes = self.shuffled();
        let mut groups = if shape == Shape::Random {
            let usual = if self.sometimes(1, 3) { 3 } else { 2 };
            let sides =
                (self.number(Parameter::Sides, usual, usual) as usize).clamp(2, nodes.len());
            random_sides(&mut self.random, &nodes, sides)
        } else {
            let larger = nodes.split_off(nodes.len() / 2);
            vec![nodes, larger[usize::from(shape == Shape::Bridge)..].into()]
        };
        if self.is_free() {
            let clients = self.aim.others(&self.aim.pool).collect();
            self.place(clients, &mut groups);
        }
        groups
    }

    fn cut_off(&mut self, scope: Scope) -> Vec<Nodes<'a>> {
        let aim = self.aim;
        let mut set = aim.sets(scope).choose(&mut self.random).expect("the shape applies").clone();
        if !self.is_free() {
            let others = aim.others(&set).collect();
            return vec![set, others];
        }
        // Most cuts should run between servers. Now and then a client is cut off like any node.
        if scope == Scope::Node && self.sometimes(1, 8) {
            set = aim.others(&aim.pool).choose(&mut self.random).map_or(set, |client| vec![client]);
        }
        let has_place = |node: &&Target| {
            node.node_faults || scope != Scope::Node && label(node, scope).is_some()
        };
        let (rest, clients): (Nodes, Nodes) = aim.others(&set).partition(has_place);
        if rest.is_empty() {
            return vec![set, clients];
        }
        let mut groups = vec![set, rest];
        self.place(clients, &mut groups);
        groups
    }

    /// Whether the settings leave it open where clients stand.
    fn is_free(&self) -> bool {
        !self.aim.fixed && self.aim.settings.nodes.is_empty() && self.aim.settings.peers.is_empty()
    }

    fn place(&mut self, clients: Nodes<'a>, groups: &mut [Nodes<'a>]) {
        let sides = 0..groups.len();
        match self.random.random_range(0..3) {
            // Left out, clients reach every side and can see them disagree.
            0 => {}
            1 => groups[self.random.random_range(sides)].extend(clients),
            _ => {
                for client in clients {
                    groups[self.random.random_range(sides.clone())].push(client);
                }
            }
        }
    }

    fn shuffled(&mut self) -> Nodes<'a> {
        let mut nodes = self.aim.pool.clone();
        nodes.shuffle(&mut self.random);
        nodes
    }
}
