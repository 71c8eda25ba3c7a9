//! The table of functions and lines that Go's runtime needs, and so keeps in a stripped program.
//! `go test` strips every program that it runs.

use std::ffi::CStr;
use std::ops::Range;

use addr2line::gimli::{EndianSlice, LittleEndian, leb128};
use object::{Object, ObjectSection};

/// Go 1.18 and 1.19 have the first, and later releases the second.
const MAGICS: [u32; 2] = [0xffff_fff0, 0xffff_fff1];

/// The words of the header that follow its first.
#[derive(Clone, Copy)]
enum Header {
    FunctionCount = 1,
    Names = 4,
    Units,
    Files,
    Values,
    Functions,
}

/// The places of some fields in the record of a function.
const NAME: usize = 4;
const FILE_VALUES: usize = 20;
const LINE_VALUES: usize = 24;
const UNIT: usize = 32;

#[derive(Clone, Copy)]
pub struct GoTable<'a> {
    bytes: &'a [u8],
    /// Where the code starts in the file.
    text: u64,
}

impl<'a> GoTable<'a> {
    /// A program that another linker has made may begin with other code, and then has none.
    pub fn of(file: &object::File<'a>) -> Option<Self> {
        let bytes = file.section_by_name(".gopclntab")?.data().ok()?;
        let table = Self { bytes, text: file.section_by_name(".text")?.file_range()?.0 };
        let is_usable =
            MAGICS.contains(&table.number(0)?) && file.section_by_name(".init").is_none();
        is_usable.then_some(table)
    }

    fn number(self, at: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?))
    }

    fn header(self, field: Header) -> usize {
        self.number(8 * field as usize).unwrap_or(0) as usize
    }

    fn text(self, table: Header, offset: u32) -> Option<&'a str> {
        let bytes = self.bytes.get(self.header(table) + offset as usize..)?;
        CStr::from_bytes_until_nul(bytes).ok()?.to_str().ok()
    }

    /// Where each function's code lies in the file, and where its record lies in the table.
    fn records(self) -> impl Iterator<Item = (Range<u64>, usize)> {
        let first = self.header(Header::Functions);
        (0..self.header(Header::FunctionCount)).map_while(move |index| {
            let [start, record, end] = [0, 4, 8].map(|it| self.number(first + 8 * index + it));
            let offsets = self.text + u64::from(start?)..self.text + u64::from(end?);
            Some((offsets, first + record? as usize))
        })
    }

    pub fn functions(self) -> impl Iterator<Item = (Range<u64>, &'a str)> {
        self.records().filter_map(move |(offsets, record)| {
            Some((offsets, self.text(Header::Names, self.number(record + NAME)?)?))
        })
    }

    /// The code of Go's own packages, which lie in one folder with the runtime, and of its stubs.
    pub fn standard_code(self) -> Vec<Range<u64>> {
        let files =
            self.records().filter_map(|(offsets, record)| Some((offsets, self.own_file(record)?)));
        let files = Vec::from_iter(files);
        let root = files.iter().find_map(|it| it.1.strip_suffix("runtime/proc.go"));
        // `-trimpath` leaves no folder.
        let is_standard = |file: &str| {
            root.is_some_and(|it| !it.is_empty() && file.starts_with(it))
                || file.ends_with(".s")
                || file.starts_with(['<', '_'])
        };
        files.into_iter().filter(|it| is_standard(it.1)).map(|it| it.0).collect()
    }

    fn own_file(self, record: usize) -> Option<&'a str> {
        let own = self.values(record + FILE_VALUES)?.next()?.1;
        let index = self.number(record + UNIT)? as usize + usize::try_from(own).ok()?;
        self.text(Header::Files, self.number(self.header(Header::Units) + 4 * index)?)
    }

    /// Gives `FILE:LINE`. Code from another file has been inlined, and gets the line before it.
    pub fn source(self, offset: u64) -> Option<String> {
        let (offsets, record) = self.records().find(|it| it.0.contains(&offset))?;
        let distance = offset - offsets.start;
        let files = Vec::from_iter(self.values(record + FILE_VALUES)?);
        let own = files.first()?.1;
        let (stretch, _) = files.iter().rfind(|it| it.1 == own && it.0.start <= distance)?;
        let distance = distance.min(stretch.end.saturating_sub(1));
        let (_, line) = self.values(record + LINE_VALUES)?.find(|it| it.0.contains(&distance))?;
        Some(format!("{}:{line}", self.own_file(record)?))
    }

    /// Decodes the value of each stretch of a function. They are stored as differences.
    fn values(self, field: usize) -> Option<impl Iterator<Item = (Range<u64>, i64)>> {
        let start = self.header(Header::Values) + self.number(field)? as usize;
        let mut reader = EndianSlice::new(self.bytes.get(start..)?, LittleEndian);
        let (mut value, mut end) = (-1_i64, 0_u64);
        Some(std::iter::from_fn(move || {
            let zigzag =
                leb128::read::unsigned(&mut reader).ok().filter(|&it| it != 0 || end == 0)?;
            value = value.checked_add((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))?;
            let start = end;
            end = end.checked_add(leb128::read::unsigned(&mut reader).ok()?)?;
            Some((start..end, value))
        }))
    }
}
