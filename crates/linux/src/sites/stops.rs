//! Stops a thread just before the instructions that triggers wait for.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use elsewhen_cpu::{ADDRESS_LIMIT, Context, Cpu, Exit, Memory, Protection, Ran};
use elsewhen_faults::{Place, TriggerEvent};

use super::Sites;
use crate::base::stop::*;
use crate::memory::space::Label;
use crate::task::Task;

/// A breakpoint costs all translations, and a search arms its trigger just before the instruction.
/// So this many instructions are first run one at a time.
const SINGLE_STEPS: u64 = 200_000;

/// What the host keeps to make stops cheap. No guest can tell.
#[derive(Default)]
pub struct Lookups {
    single_steps: u64,
    /// Addresses of jitter that have breakpoints, for as long as the count of flushes stays the same.
    armed: Option<(Rc<BTreeSet<u64>>, u64)>,
    /// For a function, an address space and its count of executable regions.
    addresses: BTreeMap<(String, u64, usize), Vec<u64>>,
}

/// The stops of one step.
#[derive(Default)]
pub struct Stops {
    addresses: BTreeSet<u64>,
    /// Those of jitter.
    recurring: Option<Rc<BTreeSet<u64>>>,
    /// The thread has already been stopped where it stands.
    passes_first: bool,
    steps_singly: bool,
}

impl Lookups {
    fn arm(&mut self, addresses: &Rc<BTreeSet<u64>>, cpu: &mut Cpu) {
        let is_armed = self.armed.as_ref().is_some_and(|(armed, flushes)| {
            Rc::ptr_eq(armed, addresses) && *flushes == cpu.statistics().flushes
        });
        if !is_armed {
            if !addresses.is_subset(cpu.breakpoints()) {
                cpu.set_breakpoints(&(&**addresses | cpu.breakpoints()));
            }
            self.armed = Some((addresses.clone(), cpu.statistics().flushes));
        }
    }
}

impl Sites {
    pub fn addresses_of(&mut self, place: &Place, task: &Task) -> Vec<u64> {
        let (None, Some(function)) = (place.site, place.functions.first()) else {
            return Vec::from_iter(place.site);
        };
        let space = task.space.borrow();
        let regions = space
            .memory
            .regions(0..ADDRESS_LIMIT)
            .filter(|it| it.protection.contains(Protection::EXECUTE));
        let known = self.lookups.addresses.entry((function.clone(), space.id, regions.count()));
        known.or_insert_with(|| self.unwinder.find(&space.memory, function)).clone()
    }

    #[inline]
    pub fn stops(&mut self, task: &Task, cpu: &mut Cpu, budget: u64) -> Stops {
        let mut stops = Stops::default();
        for (_, place) in task.node.watched.iter().filter(|it| it.0 == TriggerEvent::Reach) {
            stops.addresses.extend(self.addresses_of(place, task));
        }
        stops.recurring = task.node.jitter_addresses().cloned();
        stops.passes_first = task.thread().is_at_trigger;
        if let Some(recurring) = &stops.recurring {
            self.lookups.arm(recurring, cpu);
        }
        if !stops.addresses.is_subset(cpu.breakpoints()) {
            stops.steps_singly = stops.recurring.is_none()
                && self.lookups.single_steps < SINGLE_STEPS
                && budget < 10 * SINGLE_STEPS;
            if !stops.steps_singly {
                cpu.set_breakpoints(&(&stops.addresses | cpu.breakpoints()));
            }
        }
        stops
    }

    pub fn count_steps(&mut self, stops: &Stops, instructions: u64) {
        self.lookups.single_steps += u64::from(stops.steps_singly) * instructions;
    }
}

impl Stops {
    /// How many instructions may run in one piece from `rip`. It is zero at a stop.
    pub fn allowance(&self, cpu: &Cpu, rip: u64, done: u64) -> u64 {
        let recurs = self.recurring.as_ref().is_some_and(|it| it.contains(&rip));
        if (recurs || self.addresses.contains(&rip)) && !(self.passes_first && done == 0) {
            0
        } else if self.steps_singly || cpu.breakpoints().contains(&rip) {
            1
        } else {
            u64::MAX
        }
    }

    /// Has the effect of one [`Cpu::run`], but leaves some of its budget if it comes to a stop.
    #[inline]
    pub fn run(
        &self,
        cpu: &mut Cpu,
        context: &mut Context,
        memory: &mut Memory<Label>,
        budget: u64,
    ) -> Outcome<Ran> {
        if self.addresses.is_empty() && cpu.breakpoints().is_empty() {
            return Ok(cpu.run(context, memory, budget)?);
        }
        let mut all = Ran { instructions: 0, string_bytes: 0, exit: Exit::Budget };
        cpu.forget_accesses();
        while all.exit == Exit::Budget
            && let piece @ 1.. =
                self.allowance(cpu, context.rip, all.instructions).min(budget - all.instructions)
        {
            all = all.followed_by(cpu.run_on(context, memory, piece)?);
        }
        Ok(all)
    }
}
