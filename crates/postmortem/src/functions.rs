//! The functions of a program or a library, by its tables of symbols.

use std::cell::OnceCell;
use std::ops::Range;

use elsewhen_cpu::{FrozenPages, edges_of_function};
use object::elf::DT_SONAME;
use object::read::elf::{Dyn, ElfFile64};
use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};
use serde::{Deserialize, Serialize};

use crate::go::GoTable;

pub struct Function {
    /// Where its code lies in the file.
    pub offsets: Range<u64>,
    symbol: String,
    name: OnceCell<String>,
}

/// They are sorted by their place.
#[derive(Default)]
pub struct Functions(Vec<Function>);

/// A function that cannot run far without taking one of these edges.
#[derive(Clone, Serialize, Deserialize)]
pub struct Branching {
    /// It has yet to be [demangled](demangle).
    pub symbol: String,
    pub edges: Range<u64>,
}

pub fn demangle(symbol: &str) -> String {
    addr2line::demangle_auto(symbol.into(), None).into_owned()
}

pub(crate) fn bytes_of(pages: &FrozenPages) -> Vec<u8> {
    let mut bytes = vec![0; pages.len() as usize];
    pages.read_at(0, &mut bytes);
    bytes
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Program,
    Library,
    /// Go links its own packages into each program.
    GoPackage,
}

/// The stretches of a file that have another origin than the program, in order.
pub(crate) fn borrowed_code(bytes: &[u8]) -> (Origin, Vec<Range<u64>>) {
    // A program that can be loaded anywhere is the same kind of file, but has no name for linking.
    let has_name = |file: ElfFile64| {
        let (entries, _) = file.elf_section_table().dynamic(file.endian(), bytes).ok()??;
        Some(entries.iter().any(|entry| entry.tag32(file.endian()) == Some(DT_SONAME)))
    };
    if ElfFile64::parse(bytes).ok().and_then(has_name) == Some(true) {
        return (Origin::Library, Vec::from_iter(Some(0..u64::MAX)));
    }
    let table = object::File::parse(bytes).ok().and_then(|file| GoTable::of(&file));
    (Origin::GoPackage, table.map(GoTable::standard_code).unwrap_or_default())
}

/// A stripped program has none, since the few names that it exports say little.
pub fn branching_functions(program: &FrozenPages) -> Vec<Branching> {
    let bytes = bytes_of(program);
    if !object::File::parse(&*bytes).is_ok_and(|file| file.symbol_table().is_some()) {
        return Vec::new();
    }
    let branching = |Function { offsets, symbol, .. }| {
        let code = bytes.get(offsets.start as usize..offsets.end as usize)?;
        Some(Branching { symbol, edges: edges_of_function(program, offsets.start, code)? })
    };
    Functions::read(&bytes).0.into_iter().filter_map(branching).collect()
}

impl Function {
    pub fn name(&self) -> &str {
        self.name.get_or_init(|| demangle(&self.symbol))
    }
}

impl Functions {
    /// A file that has no symbols, or is no program, has none.
    pub fn read(bytes: &[u8]) -> Self {
        let Ok(file) = object::File::parse(bytes) else { return Self::default() };
        let segments = Vec::from_iter(file.segments().map(|it| (it.address(), it.file_range())));
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let functions = symbols
            .filter(|it| it.kind() == SymbolKind::Text && it.size() > 0)
            .filter_map(|symbol| {
                let start = segments.iter().find_map(|&(address, (start, len))| {
                    start.checked_add(symbol.address().checked_sub(address).filter(|&it| it < len)?)
                })?;
                let offsets = start..start.saturating_add(symbol.size());
                Some(Function {
                    offsets,
                    symbol: symbol.name().ok()?.into(),
                    name: OnceCell::new(),
                })
            });
        let mut functions = Vec::from_iter(functions);
        if file.symbol_table().is_none() {
            let of_go = GoTable::of(&file).into_iter().flat_map(GoTable::functions);
            let new = |(offsets, name): (_, &str)| Function {
                offsets,
                symbol: name.into(),
                name: OnceCell::new(),
            };
            functions.extend(of_go.map(new));
        }
        functions.sort_by_key(|it| it.offsets.start);
        functions.dedup_by_key(|it| it.offsets.start);
        Self(functions)
    }

    pub fn at(&self, offset: u64) -> Option<&Function> {
        let before = &self.0[..self.0.partition_point(|it| it.offsets.start <= offset)];
        before.last().filter(|it| it.offsets.contains(&offset))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Function> {
        self.0.iter()
    }
}
