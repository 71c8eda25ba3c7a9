//! Names the Python functions that a thread of CPython is in.

use object::{Object, ObjectSymbol};

use crate::symbols::linked_address;
use crate::{Frame, Reader, number};

const THREADS_MAX: usize = 10_000;
const FRAMES_MAX: usize = 100;
const OBJECT_BYTES_MAX: u64 = 1 << 20;
/// From release 3.14 on, the low bits of a frame's reference to its code are tags.
const TAG_BITS: u64 = 7;

// These offsets are the same in every release that has a layout.
const TYPE: u64 = 8;
const LENGTH: u64 = 16;
const STRING_STATE: u64 = 32;
const BYTES: u64 = 32;
const NEXT_THREAD: u64 = 8;
const INSTRUCTION: u64 = 56;
const FILE_NAME: u64 = 112;
const QUALIFIED_NAME: u64 = 128;
const LOCATIONS: u64 = 136;

/// Where one release keeps the other fields.
struct Layout {
    /// The first interpreter in the runtime, and its first thread. Newer releases publish these.
    lists: Option<[u64; 2]>,
    thread_id: u64,
    /// The pointers that lead from a thread to its innermost frame.
    innermost: &'static [u64],
    code: u64,
    caller: u64,
    first_line: u64,
    instructions: u64,
    /// Where the characters start in a string that is ASCII, and in any other.
    characters: [u64; 2],
}

const PYTHON_3_11: Layout = Layout {
    lists: Some([40, 16]),
    thread_id: 152,
    innermost: &[56, 8],
    code: 32,
    caller: 48,
    first_line: 72,
    instructions: 184,
    characters: [48, 72],
};
const PYTHON_3_12: Layout = Layout {
    lists: Some([40, 72]),
    thread_id: 136,
    innermost: &[56, 0],
    code: 0,
    caller: 8,
    first_line: 68,
    instructions: 192,
    characters: [40, 56],
};
const PYTHON_3_13: Layout =
    Layout { lists: None, thread_id: 152, innermost: &[72], instructions: 200, ..PYTHON_3_12 };
const PYTHON_3_14: Layout = Layout { instructions: 208, ..PYTHON_3_13 };
const PYTHON_3_15: Layout = Layout { thread_id: 176, ..PYTHON_3_14 };
/// Where the runtime's table for debuggers has the offsets of `lists`.
const PUBLISHED_LISTS: [u64; 2] = [40, 72];

/// Its exports, each by its distance from the start of the code.
pub struct CPython {
    runtime: u64,
    version: u64,
    code_type: u64,
}

impl CPython {
    /// `bytes` are those of a program or a library, whose code starts at `offset`.
    pub fn find(bytes: &[u8], offset: u64) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let export = |name| {
            let mut symbols = file.dynamic_symbols().filter(ObjectSymbol::is_definition);
            let address = symbols.find(|it| it.name() == Ok(name))?.address();
            Some(address.wrapping_sub(linked_address(&file, offset)?))
        };
        Some(Self {
            runtime: export("_PyRuntime")?,
            version: export("Py_Version")?,
            code_type: export("PyCode_Type")?,
        })
    }

    /// The innermost comes first, and the standard library's are left out. The process has the
    /// code at `start`, and Python knows a thread by the address that is also its `fs` base.
    pub fn frames(&self, read: &Reader, start: u64, thread_id: u64) -> Option<Vec<Frame>> {
        let word = |base: u64, offset| number(read, base.wrapping_add(offset), 8);
        let pointer = |base, offset| word(base, offset).filter(|&it| it != 0);
        let layout = match word(start, self.version)? as u32 >> 16 {
            0x30b => &PYTHON_3_11,
            0x30c => &PYTHON_3_12,
            0x30d => &PYTHON_3_13,
            0x30e => &PYTHON_3_14,
            0x30f => &PYTHON_3_15,
            _ => return None,
        };
        let runtime = start.wrapping_add(self.runtime);
        let published = || PUBLISHED_LISTS.map(|it| word(runtime, it).unwrap_or(0));
        let first = layout.lists.unwrap_or_else(published).into_iter().try_fold(runtime, pointer);
        let thread = std::iter::successors(first, |&it| pointer(it, NEXT_THREAD))
            .take(THREADS_MAX)
            .find(|&it| word(it, layout.thread_id) == Some(thread_id))?;
        let innermost = layout.innermost.iter().copied().try_fold(thread, pointer);
        let frames = std::iter::successors(innermost, |&it| pointer(it, layout.caller));
        let named = frames.take(FRAMES_MAX).filter_map(|frame| {
            let code = word(frame, layout.code)? & !TAG_BITS;
            let is_code = word(code, TYPE)? == start.wrapping_add(self.code_type);
            is_code.then(|| layout.name(read, code, word(frame, INSTRUCTION)?))?
        });
        Some(named.collect())
    }
}

impl Layout {
    fn name(&self, read: &Reader, code: u64, instruction: u64) -> Option<Frame> {
        let field = |offset| number(read, code + offset, 8);
        let path = self.string(read, field(FILE_NAME)?).filter(|it| !is_standard(it))?;
        let module = path.rsplit('/').next()?.trim_end_matches(".py");
        let name = self.string(read, field(QUALIFIED_NAME)?)?;
        let table = contents(read, field(LOCATIONS)?, BYTES, 1)?;
        let index = instruction.saturating_sub(code + self.instructions) / 2;
        let line = number(read, code + self.first_line, 4)? as i64 + lines_to(&table, index);
        let (function, source) = (format!("{module}.{name}"), format!("{path}:{line}"));
        Some(Frame { function: Some(function), source: Some(source), ..Frame::default() })
    }

    fn string(&self, read: &Reader, object: u64) -> Option<String> {
        let state = number(read, object.checked_add(STRING_STATE)?, 1)?;
        let (width, is_ascii) = ((state >> 2 & 7).max(1), state & 64 != 0);
        let bytes = contents(read, object, self.characters[usize::from(!is_ascii)], width)?;
        let code = |bytes: &[u8]| bytes.iter().rfold(0, |sum, &it| sum << 8 | u32::from(it));
        bytes.chunks(width as usize).map(code).map(char::from_u32).collect()
    }
}

fn contents(read: &Reader, object: u64, start: u64, width: u64) -> Option<Vec<u8>> {
    let count = number(read, object.checked_add(LENGTH)?, 8).filter(|&it| it < OBJECT_BYTES_MAX)?;
    let mut bytes = vec![0; (count * width) as usize];
    read(object + start, &mut bytes).then_some(bytes)
}

fn is_standard(path: &str) -> bool {
    match path.strip_prefix('<') {
        Some(rest) => !["string>", "stdin>"].contains(&rest),
        None => path.contains("/lib/python3") && !path.contains("-packages/"),
    }
}

/// How many lines an instruction lies after the function's first. Each entry of the table starts
/// with a byte that has its top bit set, its form and how many instructions it covers.
fn lines_to(table: &[u8], index: u64) -> i64 {
    let (mut lines, mut covered) = (0, 0);
    for entry in table.chunk_by(|_, next| *next < 0x80) {
        lines += match entry[0] >> 3 & 15 {
            form @ 10..=12 => i64::from(form - 10),
            13 | 14 => {
                let len = entry[1..].iter().position(|it| it & 64 == 0).map_or(0, |last| last + 1);
                let sum = entry[1..=len].iter().rfold(0, |sum, it| sum << 6 | u32::from(it & 63));
                i64::from(sum >> 1) * if sum & 1 == 0 { 1 } else { -1 }
            }
            _ => 0,
        };
        covered += u64::from(entry[0] & 7) + 1;
        if covered > index {
            break;
        }
    }
    lines
}
