//! Names the stack of a running thread. It only reads, so no guest can tell.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use elsewhen_cpu::{
    ADDRESS_LIMIT, Backing, Context, FrozenPages, Memory, Protection, Region, edge_target,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::Frame;
use crate::cpython::CPython;
use crate::frame_rules::FrameRules;
use crate::functions::{Functions, Origin, borrowed_code, bytes_of};
use crate::hotspot::HotSpot;
use crate::symbols::frames_at;

/// Libraries put a dozen calls between a program and the kernel.
const FRAMES_MAX: usize = 24;
/// The JVM has more code than this, and few other libraries do.
const JVM_BYTES_MIN: u64 = 4 << 20;
const PYTHON_BYTES_MIN: u64 = 1 << 20;

/// The number of a module, and an offset in its file.
pub type CodePlace = (usize, u64);
/// In place of a module, this marks the address of a Java bytecode, or the hash of a line of Python.
const INTERPRETED: usize = usize::MAX;

/// It keeps what it has learned of each file.
#[derive(Default)]
pub struct Unwinder {
    modules: Vec<Module>,
    /// The last stack.
    calls: Vec<CodePlace>,
    /// The regions of code that it passed through, each with the place of its start.
    regions: Vec<(Range<u64>, CodePlace)>,
    /// Where that came to generated code, if it did: `rbp` there.
    generated_rbp: Option<u64>,
    /// Bytecodes are named at once, since their names lie in their process's memory.
    bytecodes: BTreeMap<u64, Option<Frame>>,
}

struct Module {
    pages: FrozenPages,
    rules: FrameRules,
    functions: OnceCell<Functions>,
    is_jvm: OnceCell<bool>,
    /// The JVM's table can be read only once it has started.
    hotspot: Option<Rc<HotSpot>>,
    python: OnceCell<Option<CPython>>,
    borrowed: OnceCell<(Origin, Vec<Range<u64>>)>,
}

impl Module {
    fn functions(&self) -> &Functions {
        self.functions.get_or_init(|| Functions::read(&bytes_of(&self.pages)))
    }
}

fn reader<L: Clone + PartialEq>(memory: &Memory<L>) -> impl Fn(u64, &mut [u8]) -> bool {
    |address, bytes| memory.read(address, bytes).is_ok()
}

impl Unwinder {
    /// It is the same in every process that runs the same files, however deep a recursion is.
    pub fn hash<L: Clone + PartialEq>(&mut self, memory: &Memory<L>, thread: &Context) -> u64 {
        self.walk(memory, thread);
        let mut offsets = Vec::from_iter(self.calls.iter().map(|call| call.1));
        offsets.sort_unstable();
        offsets.dedup();
        xxh3_64(bytemuck::cast_slice(&offsets))
    }

    /// The innermost comes first. Inlined functions, and those without a symbol, are left out.
    pub fn functions<L: Clone + PartialEq>(
        &mut self,
        memory: &Memory<L>,
        thread: &Context,
    ) -> Vec<&str> {
        self.walk(memory, thread);
        self.calls.iter().filter_map(|&place| self.function_at(place)).collect()
    }

    /// The innermost comes first.
    pub fn stack<L: Clone + PartialEq>(
        &mut self,
        memory: &Memory<L>,
        thread: &Context,
    ) -> &[CodePlace] {
        self.walk(memory, thread);
        if let Some(rbp) = self.generated_rbp
            && let Some(hotspot) = self.hotspot(memory)
        {
            let r13 = self.calls.is_empty().then_some(thread.r13);
            let bytecodes = hotspot.bytecodes(&reader(memory), rbp, r13).into_iter();
            let interpreted = Vec::from_iter(bytecodes.filter_map(|it| self.bytecode(memory, it)));
            if !interpreted.is_empty() {
                self.calls = interpreted;
            }
        }
        if let Some((interpreter, frames)) = self.python_frames(memory, thread) {
            // The calls of a library that Python has called stay.
            self.calls.truncate(self.calls.iter().take_while(|it| it.0 != interpreter).count());
            for frame in frames.into_iter().take(FRAMES_MAX) {
                let hash = xxh3_64(frame.to_string().as_bytes());
                self.bytecodes.insert(hash, Some(frame));
                self.calls.push((INTERPRETED, hash));
            }
        }
        &self.calls
    }

    /// Also gives the interpreter's module. `None` unless the thread is in Python code.
    fn python_frames<L: Clone + PartialEq>(
        &mut self,
        memory: &Memory<L>,
        thread: &Context,
    ) -> Option<(usize, Vec<Frame>)> {
        let is_large = |it: &&Region<L>| it.end - it.start >= PYTHON_BYTES_MIN;
        memory.regions(0..ADDRESS_LIMIT).filter(is_large).find_map(|region| {
            let (index, offset) = self.module_of(region)?;
            let Module { pages, python, .. } = &self.modules[index];
            let python = python.get_or_init(|| CPython::find(&bytes_of(pages), offset)).as_ref()?;
            let frames = python.frames(&reader(memory), region.start, thread.fs_base)?;
            (!frames.is_empty()).then_some((index, frames))
        })
    }

    /// `None` unless it is one of Java's.
    pub fn bytecode<L: Clone + PartialEq>(
        &mut self,
        memory: &Memory<L>,
        address: u64,
    ) -> Option<CodePlace> {
        if !self.bytecodes.contains_key(&address) {
            let frame = self.hotspot(memory)?.frame(&reader(memory), address);
            self.bytecodes.insert(address, frame);
        }
        self.bytecodes[&address].as_ref().map(|_| (INTERPRETED, address))
    }

    pub fn has_jvm<L: Clone + PartialEq>(&mut self, memory: &Memory<L>) -> bool {
        self.hotspot(memory).is_some()
    }

    fn hotspot<L: Clone + PartialEq>(&mut self, memory: &Memory<L>) -> Option<Rc<HotSpot>> {
        let is_large = |it: &&Region<L>| it.end - it.start >= JVM_BYTES_MIN;
        memory.regions(0..ADDRESS_LIMIT).filter(is_large).find_map(|region| {
            let (index, offset) = self.module_of(region)?;
            let Module { pages, is_jvm, hotspot, .. } = &mut self.modules[index];
            if hotspot.is_none() && *is_jvm.get_or_init(|| HotSpot::is_in(&bytes_of(pages))) {
                let bias = region.start.wrapping_sub(offset);
                *hotspot = HotSpot::find(&bytes_of(pages), bias, &reader(memory)).map(Rc::new);
            }
            hotspot.clone()
        })
    }

    pub fn place<L: Clone + PartialEq>(
        &mut self,
        memory: &Memory<L>,
        address: u64,
    ) -> Option<CodePlace> {
        let region = memory.regions(address..address.saturating_add(1)).next()?;
        let (module, first) = self.module_of(region)?;
        Some((module, address - region.start + first))
    }

    /// Where an edge leads, in a file that some stack has passed through. The branches of an
    /// interpreter or of Go's own packages say nothing of the program, and so have no place.
    pub fn place_of_edge(&self, edge: u64) -> Option<CodePlace> {
        let in_module = |(index, module): (usize, &Module)| {
            let is_interpreter =
                module.hotspot.is_some() || module.python.get().is_some_and(Option::is_some);
            Some((index, edge_target(&module.pages, edge).filter(|_| !is_interpreter)?))
        };
        let place = self.modules.iter().enumerate().find_map(in_module)?;
        (self.origin(place) != Origin::GoPackage).then_some(place)
    }

    pub fn function_at(&self, (module, offset): CodePlace) -> Option<&str> {
        match module {
            INTERPRETED => self.bytecodes.get(&offset)?.as_ref()?.function.as_deref(),
            _ => Some(self.modules[module].functions().at(offset)?.name()),
        }
    }

    pub fn origin(&self, (module, offset): CodePlace) -> Origin {
        let module = &self.modules[module];
        let (origin, ranges) =
            module.borrowed.get_or_init(|| borrowed_code(&bytes_of(&module.pages)));
        let range = ranges.get(ranges.partition_point(|it| it.end <= offset));
        if range.is_some_and(|it| it.start <= offset) { *origin } else { Origin::Program }
    }

    /// Names these places, with their inlined calls and source lines. Their addresses are offsets.
    pub fn frames(&self, places: &BTreeSet<CodePlace>) -> BTreeMap<CodePlace, Vec<Frame>> {
        let mut named = BTreeMap::new();
        for of_module in Vec::from_iter(places).chunk_by(|a, b| a.0 == b.0) {
            let offsets = Vec::from_iter(of_module.iter().map(|it| it.1));
            let all = match of_module[0].0 {
                INTERPRETED => {
                    offsets.iter().map(|it| Vec::from_iter(self.bytecodes[it].clone())).collect()
                }
                module => frames_at(&bytes_of(&self.modules[module].pages), &offsets),
            };
            for (&&place, mut frames) in of_module.iter().zip(all) {
                frames.iter_mut().for_each(|frame| frame.address = place.1);
                named.insert(place, frames);
            }
        }
        named
    }

    /// The addresses of the functions whose names end in `name`.
    pub fn find<L: Clone + PartialEq>(&mut self, memory: &Memory<L>, name: &str) -> Vec<u64> {
        let mut addresses = Vec::new();
        for region in memory.regions(0..ADDRESS_LIMIT) {
            let Some((module, first)) = self.module_of(region) else { continue };
            let named =
                self.modules[module].functions().iter().filter(|it| it.name().ends_with(name));
            let distances = named.filter_map(|it| it.offsets.start.checked_sub(first));
            addresses.extend(distances.map(|it| region.start + it).filter(|&it| it < region.end));
        }
        addresses
    }

    /// Also gives the offset at which the region starts. Generated code has no module.
    fn module_of<L>(&mut self, region: &Region<L>) -> Option<(usize, u64)> {
        let Backing::Private { pages, offset } = &region.backing else { return None };
        if !region.protection.contains(Protection::EXECUTE) {
            return None;
        }
        let index = self.modules.iter().position(|it| it.pages.same(pages)).unwrap_or_else(|| {
            let rules = FrameRules::read(&bytes_of(pages));
            let (functions, is_jvm, hotspot, python, borrowed) = Default::default();
            self.modules.push(Module {
                pages: pages.clone(),
                rules,
                functions,
                is_jvm,
                hotspot,
                python,
                borrowed,
            });
            self.modules.len() - 1
        });
        Some((index, *offset))
    }

    /// A stack stays within a few regions, and a process may have thousands to look through.
    fn place_in_walk<L: Clone + PartialEq>(
        &mut self,
        memory: &Memory<L>,
        address: u64,
    ) -> Option<CodePlace> {
        if !self.regions.iter().any(|it| it.0.contains(&address)) {
            let region = memory.regions(address..address.saturating_add(1)).next()?;
            let start = self.module_of(region)?;
            self.regions.push((region.start..region.end, start));
        }
        let (range, (module, first)) = self.regions.iter().find(|it| it.0.contains(&address))?;
        Some((*module, address - range.start + first))
    }

    fn walk<L: Clone + PartialEq>(&mut self, memory: &Memory<L>, thread: &Context) -> Option<()> {
        let word = |address| {
            let mut bytes = [0; 8];
            memory.read(address, &mut bytes).ok().map(|()| u64::from_le_bytes(bytes))
        };
        let (mut rip, mut rsp, mut rbp) = (thread.rip, thread.rsp, thread.rbp);
        self.calls.clear();
        self.regions.clear();
        for _ in 0..FRAMES_MAX {
            let place = self.place_in_walk(memory, rip);
            self.generated_rbp = place.is_none().then_some(rbp);
            let (module, offset) = place?;
            self.calls.push((module, offset));
            let rule = self.modules[module].rules.at(offset)?;
            rsp = if rule.is_from_rbp { rbp } else { rsp }.wrapping_add_signed(rule.offset);
            rbp = rule.rbp_slot.map_or(Some(rbp), |slot| word(rsp.wrapping_add_signed(slot)))?;
            // A return address lies after its call, perhaps in the next function.
            rip = word(rsp.wrapping_sub(8))?.wrapping_sub(1);
        }
        Some(())
    }
}
