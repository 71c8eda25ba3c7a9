//! Names addresses, by a file's debugging information or its tables of symbols.

use std::borrow::Cow;
use std::convert::Infallible;
use std::ops::Range;

use addr2line::gimli;
use object::{Object, ObjectSection, ObjectSegment};

use crate::functions::Functions;
use crate::go::GoTable;
use crate::{Frame, Mapping};

/// The code of a program or a library.
pub struct Module {
    range: Range<u64>,
    offset: u64,
    path: String,
    bytes: Vec<u8>,
}

impl Module {
    /// Finds the module that holds `address`. `known` caches modules, since each is a copy of a
    /// whole file.
    pub fn at<'a>(
        address: u64,
        mappings: &[Mapping],
        known: &'a mut Vec<Self>,
    ) -> Option<&'a Self> {
        if let Some(index) = known.iter().position(|it| it.range.contains(&address)) {
            return Some(&known[index]);
        }
        let Mapping { range, file, .. } = mappings.iter().find(|it| it.range.contains(&address))?;
        let file = file.as_ref()?;
        let mut bytes = vec![0; file.pages.len() as usize];
        file.pages.read_at(0, &mut bytes);
        let path = String::from_utf8_lossy(&file.path).into();
        known.push(Self { range: range.clone(), offset: file.offset, path, bytes });
        known.last()
    }

    pub fn offset_of(&self, address: u64) -> u64 {
        address - self.range.start + self.offset
    }

    /// Parses the file, and converts `address` to the address that the file was linked for.
    pub fn open(&self, address: u64) -> Option<(object::File<'_>, u64)> {
        let file = object::File::parse(&*self.bytes).ok()?;
        let address = linked_address(&file, self.offset_of(address))?;
        Some((file, address))
    }

    /// Names the code at `address`. Inlined calls give more than one frame.
    pub fn frames(&self, address: u64) -> Option<Vec<Frame>> {
        let frames = frames_at(&self.bytes, &[self.offset_of(address)]).pop()?.into_iter();
        Some(frames.map(|frame| Frame { module: Some(self.path.clone()), ..frame }).collect())
    }
}

pub fn linked_address(file: &object::File, offset: u64) -> Option<u64> {
    file.segments().find_map(|segment| {
        let (start, len) = segment.file_range();
        Some(segment.address().wrapping_add(offset.checked_sub(start).filter(|&it| it < len)?))
    })
}

/// At least one frame for each of these offsets in a program, whose debugging information is read once.
pub fn frames_at(bytes: &[u8], offsets: &[u64]) -> Vec<Vec<Frame>> {
    let Ok(file) = object::File::parse(bytes) else {
        return vec![vec![Frame::default()]; offsets.len()];
    };
    let Ok(sections) = gimli::DwarfSections::load(|id| {
        let section = file.section_by_name(id.name());
        Ok::<Cow<[u8]>, Infallible>(
            section.and_then(|it| it.uncompressed_data().ok()).unwrap_or_default(),
        )
    });
    let dwarf = sections.borrow(|bytes| gimli::EndianSlice::new(bytes, gimli::LittleEndian));
    let (context, functions) = (addr2line::Context::from_dwarf(dwarf).ok(), Functions::read(bytes));
    let go = GoTable::of(&file);
    let name = |&offset: &u64| {
        let described = context.as_ref().zip(linked_address(&file, offset));
        let described = described.and_then(|(context, address)| describe(context, address).ok());
        let plain = || Frame { source: go.and_then(|it| it.source(offset)), ..Frame::default() };
        let frames = described.filter(|it| !it.is_empty()).unwrap_or_else(|| vec![plain()]);
        let symbol = || functions.at(offset).map(|it| it.name().into());
        frames.into_iter().map(|it| Frame { function: it.function.or_else(symbol), ..it }).collect()
    };
    offsets.iter().map(name).collect()
}

fn describe(
    context: &addr2line::Context<impl gimli::Reader>,
    address: u64,
) -> gimli::Result<Vec<Frame>> {
    let (mut found, mut frames) = (context.find_frames(address).skip_all_loads()?, Vec::new());
    while let Some(frame) = found.next()? {
        frames.push(Frame {
            function: frame.function.and_then(|name| Some(name.demangle().ok()?.into())),
            source: frame.location.and_then(|at| Some(format!("{}:{}", at.file?, at.line?))),
            ..Frame::default()
        });
    }
    Ok(frames)
}
