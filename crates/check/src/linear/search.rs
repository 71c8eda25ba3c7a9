//! A depth-first search for a linearization, which can go on when the history grows.
//!
//! The path is the order chosen so far. The search extends it only when it meets the return of an
//! operation that is not on it yet. It then takes that operation, or first another that overlaps
//! it, and steps back if the model allows none. A dead end is remembered as its set of operations
//! and its state, so no other order of that set is explored again.
//!
//! A later event can add no choice to an earlier step. So the path and the dead ends stay valid as
//! the history grows.

use rustc_hash::FxHashSet;

use super::uncertain::Uncertain;
use super::{Model, fingerprint};

/// How many of the states in which the search got stuck are kept for the witness.
const STATES_KEPT: usize = 4;
/// Marks a step that has no alternative to try when the search comes back to it.
const NO_CHOICE_LEFT: usize = usize::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// The history is linearizable so far.
    Holds,
    /// No order gets past the return of the operation with this number.
    Broken(u32),
    /// The search can go on from here if it is given more steps.
    OutOfSteps,
}

struct Record<O> {
    op: O,
    is_read: bool,
    is_taken: bool,
    /// The operation's class in `Uncertain`, if it is an unanswered write.
    class: Option<usize>,
}

#[derive(Clone, Copy)]
enum Event {
    Call(u32),
    Return(u32),
}

/// One operation on the path, with what is needed to undo it.
struct Frame<S> {
    op: u32,
    state: S,
    cursor: usize,
    /// The operation's index in `waiting`, and the length of `waiting` without it.
    waiting: (u32, u32),
    next_choice: usize,
}

pub struct Search<M: Model> {
    records: Vec<Record<M::Op>>,
    events: Vec<Event>,
    uncertain: Uncertain,
    path: Vec<Frame<M::State>>,
    state: M::State,
    /// Every operation that returns before this event is on the path.
    cursor: usize,
    /// Answered operations that are called before the cursor and not on the path.
    waiting: Vec<u32>,
    choices: Vec<u32>,
    next_choice: usize,
    /// A fingerprint of the set of operations on the path.
    taken: u128,
    /// The fingerprints of the dead ends, each made of a set of operations and a state.
    dead_ends: FxHashSet<u128>,
    deepest_dead_end: usize,
    furthest: usize,
    stuck_in: Vec<M::State>,
}

impl<M: Model> Search<M> {
    pub fn new(model: &M) -> Self {
        Self {
            records: Vec::new(),
            events: Vec::new(),
            uncertain: Uncertain::default(),
            path: Vec::new(),
            state: model.initial(),
            cursor: 0,
            waiting: Vec::new(),
            choices: Vec::new(),
            next_choice: 0,
            taken: 0,
            dead_ends: FxHashSet::default(),
            deepest_dead_end: 0,
            furthest: 0,
            stuck_in: Vec::new(),
        }
    }

    /// Adds the call of an operation, and returns its number. One that is not answered may take
    /// effect at any later time, or never.
    pub fn call(&mut self, model: &M, op: M::Op, is_answered: bool) -> u32 {
        let (number, is_read) = (self.records.len() as u32, model.is_read(&op));
        let class = (!is_answered && !is_read).then(|| {
            self.uncertain.add(number, self.events.len(), fingerprint(&op), model.gives(&op))
        });
        self.records.push(Record { op, is_read, is_taken: !is_answered, class });
        self.events.push(Event::Call(number));
        number
    }

    /// Adds the return of an answered operation.
    pub fn answer(&mut self, number: u32) {
        self.events.push(Event::Return(number));
    }

    pub fn op(&self, number: u32) -> &M::Op {
        &self.records[number as usize].op
    }

    /// Some of the states in which a broken search met the return that it could not pass, and
    /// whether those are all.
    pub fn stuck_in(&self) -> (&[M::State], bool) {
        (&self.stuck_in[..self.stuck_in.len().min(STATES_KEPT)], self.stuck_in.len() <= STATES_KEPT)
    }

    /// Forgets all progress. Call it when the model has come to allow more, which may reopen dead
    /// ends.
    pub fn restart(&mut self) {
        while self.step_back() {}
        (self.next_choice, self.furthest) = (0, 0);
        self.dead_ends.clear();
        self.stuck_in.clear();
    }

    /// Searches as far as the history goes. Between calls, `model` may come to allow less; if it
    /// allows more, call [`restart`](Self::restart) first.
    pub fn solve(&mut self, model: &M, steps_left: &mut u64) -> Outcome {
        while let Some(due) = self.pass_events() {
            if *steps_left == 0 {
                return Outcome::OutOfSteps;
            }
            let mut steps = 1;
            let has_moved = self.step_forward(model, due, &mut steps);
            *steps_left = steps_left.saturating_sub(steps);
            if has_moved {
                continue;
            }
            self.note_dead_end();
            if !self.step_back() {
                let (Event::Call(op) | Event::Return(op)) = self.events[self.furthest];
                return Outcome::Broken(op);
            }
        }
        Outcome::Holds
    }

    /// Moves on to the next return of an operation that is not on the path.
    fn pass_events(&mut self) -> Option<u32> {
        loop {
            match *self.events.get(self.cursor)? {
                Event::Call(op) | Event::Return(op) if self.records[op as usize].is_taken => {}
                Event::Call(op) => self.waiting.push(op),
                Event::Return(op) => return Some(op),
            }
            self.cursor += 1;
        }
    }

    fn step_forward(&mut self, model: &M, due: u32, steps: &mut u64) -> bool {
        if self.next_choice == NO_CHOICE_LEFT || model.rules_out(&self.state, self.op(due)) {
            return false;
        }
        if self.next_choice == 0 {
            // A read changes nothing, so one that fits now can be taken with no alternative.
            let reads = self.waiting.iter().filter(|&&op| self.records[op as usize].is_read);
            let mut reads = reads.inspect(|_| *steps += 1);
            let fit = reads.find_map(|&op| Some((op, model.step(&self.state, self.op(op))?)));
            if let Some((op, state)) = fit {
                return self.take(op, state, NO_CHOICE_LEFT);
            }
            // Usually the operation that returns fits, and no list of choices is needed.
            if self.try_choice(model, due, 0) {
                return true;
            }
        }
        self.list_choices(model, due);
        *steps += self.choices.len() as u64;
        let mut choices = self.next_choice.max(1)..self.choices.len();
        choices.any(|choice| self.try_choice(model, self.choices[choice], choice))
    }

    fn list_choices(&mut self, model: &M, due: u32) {
        let Self { choices, waiting, records, uncertain, cursor, .. } = self;
        choices.clear();
        choices.push(due);
        choices.extend(waiting.iter().filter(|&&op| op != due));
        if uncertain.is_empty() {
            return;
        }
        choices.extend(uncertain.free(None, *cursor));
        let (mut tokens, mut asked) = (FxHashSet::default(), 0);
        while let Some(&op) = choices.get(asked) {
            for token in model.needs(&records[op as usize].op).filter(|&it| tokens.insert(it)) {
                choices.extend(uncertain.free(Some(token), *cursor));
            }
            asked += 1;
        }
    }

    fn try_choice(&mut self, model: &M, op: u32, choice: usize) -> bool {
        let record = &self.records[op as usize];
        let Some(state) = (!record.is_read).then(|| model.step(&self.state, &record.op)).flatten()
        else {
            return false;
        };
        !self.is_detour(model, record, &state) && self.take(op, state, choice + 1)
    }

    /// Whether fewer unanswered operations would have led to the same state. That shorter path is
    /// always better, since it leaves more of them for later.
    fn is_detour(&self, model: &M, record: &Record<M::Op>, state: &M::State) -> bool {
        let is_unanswered = |frame: &&Frame<_>| self.records[frame.op as usize].class.is_some();
        let mut earlier = self.path.iter().rev().take_while(is_unanswered).map(|it| &it.state);
        let is_same = |other: &M::State| fingerprint(other) == fingerprint(state);
        record.class.is_some() && earlier.clone().chain([&self.state]).any(is_same)
            || earlier.any(|it| model.step(it, &record.op).as_ref().is_some_and(is_same))
    }

    /// Puts `op` on the path, unless that leads to a known dead end.
    fn take(&mut self, op: u32, state: M::State, next_choice: usize) -> bool {
        let taken = self.taken ^ mark(op);
        if self.path.len() < self.deepest_dead_end
            && self.dead_ends.contains(&(taken ^ fingerprint(&state)))
        {
            return false;
        }
        let record = &mut self.records[op as usize];
        let mut place = 0;
        if let Some(class) = record.class {
            self.uncertain.take(class);
        } else {
            record.is_taken = true;
            place = self.waiting.iter().position(|&it| it == op).expect("it was waiting");
            self.waiting.remove(place);
        }
        let state = std::mem::replace(&mut self.state, state);
        let waiting = (place as u32, self.waiting.len() as u32);
        self.path.push(Frame { op, state, cursor: self.cursor, waiting, next_choice });
        (self.taken, self.next_choice) = (taken, 0);
        true
    }

    fn step_back(&mut self) -> bool {
        let Some(Frame { op, state, cursor, waiting, next_choice }) = self.path.pop() else {
            return false;
        };
        self.waiting.truncate(waiting.1 as usize);
        let record = &mut self.records[op as usize];
        if let Some(class) = record.class {
            self.uncertain.put_back(class);
        } else {
            record.is_taken = false;
            self.waiting.insert(waiting.0 as usize, op);
        }
        (self.state, self.cursor, self.next_choice) = (state, cursor, next_choice);
        self.taken ^= mark(op);
        true
    }

    fn note_dead_end(&mut self) {
        let state = fingerprint(&self.state);
        self.dead_ends.insert(self.taken ^ state);
        self.deepest_dead_end = self.deepest_dead_end.max(self.path.len());
        if self.cursor > self.furthest {
            self.furthest = self.cursor;
            self.stuck_in.clear();
        }
        if self.cursor == self.furthest
            && self.stuck_in.len() <= STATES_KEPT
            && self.stuck_in.iter().all(|known| fingerprint(known) != state)
        {
            self.stuck_in.push(self.state.clone());
        }
    }
}

/// Hashes an operation's number. The seed differs from that of `fingerprint`, so that a state's
/// hash cannot cancel this one under XOR.
fn mark(op: u32) -> u128 {
    xxhash_rust::xxh3::xxh3_128_with_seed(&op.to_le_bytes(), u64::MAX)
}
