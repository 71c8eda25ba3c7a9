//! Names the Java methods that HotSpot interprets.
//!
//! The JVM exports a table of its own structures, for debuggers. That gives the place of each field
//! which leads from a bytecode to its method, its class and its line.

use std::collections::BTreeMap;

use object::{Object, ObjectSymbol};

use crate::{Frame, Reader, number};

const ENTRIES_MAX: u64 = 10_000;
const NAME_BYTES_MAX: u64 = 100;
const CODE_BYTES_MAX: u64 = 1 << 16;
const FRAMES_MAX: usize = 24;
/// An interpreted frame keeps its method and its bytecode this far below `rbp`.
const METHOD_SLOT: u64 = 24;
const BYTECODE_SLOT: u64 = 64;
/// From this release on, a compressed number has no byte that is zero.
const NO_ZERO_BYTES_FROM: u64 = 20;

pub struct HotSpot {
    /// Offsets by `Type::field`, and sizes by `Type`. A static field has its address.
    layout: BTreeMap<String, u64>,
    release: u64,
}

fn c_string(read: &Reader, address: u64) -> String {
    let byte = |index| number(read, address + index, 1).filter(|&it| it != 0);
    (0..NAME_BYTES_MAX).map_while(byte).map(|it| char::from(it as u8)).collect()
}

impl HotSpot {
    pub fn is_in(bytes: &[u8]) -> bool {
        let file = object::File::parse(bytes);
        file.is_ok_and(|it| it.dynamic_symbols().any(|it| it.name() == Ok("gHotSpotVMStructs")))
    }

    /// `bytes` are those of a library, which the process has `bias` above its own addresses.
    pub fn find(bytes: &[u8], bias: u64, read: &Reader) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let word = |address| number(read, address, 8);
        let export = |name: &str| {
            let symbol = file
                .dynamic_symbols()
                .find(|it| it.name().is_ok_and(|it| it.strip_prefix("gHotSpotVM") == Some(name)))?;
            word(bias + symbol.address())
        };
        let entries = |table: &str, entry: &str| {
            let (first, stride) = (export(table)?, export(&format!("{entry}ArrayStride"))?);
            let name = export(&format!("{entry}TypeNameOffset"))?;
            Some((0..ENTRIES_MAX).map(move |index| first + index * stride).map_while(move |at| {
                Some((at, c_string(read, word(at + name).filter(|&it| it != 0)?)))
            }))
        };
        let mut layout = BTreeMap::new();
        let fields = entries("Structs", "StructEntry")?;
        let [field, offset, address] =
            ["FieldName", "Offset", "Address"].map(|it| export(&format!("StructEntry{it}Offset")));
        for (at, name) in fields {
            let place = word(at + address?).filter(|&it| it != 0).or(word(at + offset?))?;
            layout.insert(format!("{name}::{}", c_string(read, word(at + field?)?)), place);
        }
        let size = export("TypeEntrySizeOffset")?;
        for (at, name) in entries("Types", "TypeEntry")? {
            layout.insert(name, word(at + size)?);
        }
        let release = number(read, *layout.get("Abstract_VM_Version::_vm_major_version")?, 4)
            .filter(|&it| it > 0)?;
        Some(Self { layout, release })
    }

    fn field(&self, read: &Reader, base: u64, name: &str, len: usize) -> Option<u64> {
        number(read, base.wrapping_add(*self.layout.get(name)?), len)
    }

    /// Where the code of a method lies. It follows the structure directly.
    fn code(&self, read: &Reader, method: u64) -> Option<std::ops::Range<u64>> {
        let start = method.checked_add(*self.layout.get("ConstMethod")?)?;
        Some(start..start.checked_add(self.field(read, method, "ConstMethod::_code_size", 2)?)?)
    }

    /// The bytecode that each interpreted frame is at, from the innermost. A thread that is in the
    /// interpreter has the first in `r13`. Compiled methods leave no such frame.
    pub fn bytecodes(&self, read: &Reader, mut rbp: u64, mut r13: Option<u64>) -> Vec<u64> {
        let mut all = Vec::new();
        for _ in 0..FRAMES_MAX {
            let slot = |distance| number(read, rbp.wrapping_sub(distance), 8);
            let method =
                slot(METHOD_SLOT).and_then(|it| self.field(read, it, "Method::_constMethod", 8));
            if let Some(code) = method.and_then(|it| self.code(read, it)) {
                all.extend(
                    r13.take().into_iter().chain(slot(BYTECODE_SLOT)).find(|it| code.contains(it)),
                );
            }
            let Some(caller) = slot(0).filter(|&it| it > rbp) else { break };
            rbp = caller;
        }
        all
    }

    pub fn frame(&self, read: &Reader, bytecode: u64) -> Option<Frame> {
        let field = |base, name| self.field(read, base, name, 8);
        let owner = |method| {
            let code = self.code(read, method).filter(|code| code.contains(&bytecode))?;
            let pool = field(method, "ConstMethod::_constants")?;
            let class = field(pool, "ConstantPool::_pool_holder")?;
            (field(class, "InstanceKlass::_constants")? == pool)
                .then_some((method, code, pool, class))
        };
        let (method, code, pool, class) = (0..CODE_BYTES_MAX / 8)
            .find_map(|back| owner((bytecode & !7).checked_sub(8 * back)?))?;
        let symbol = |address: u64| {
            let mut bytes = vec![0; self.field(read, address, "Symbol::_length", 2)? as usize];
            read(address + self.layout.get("Symbol::_body")?, &mut bytes)
                .then(|| String::from_utf8_lossy(&bytes).into_owned())
        };
        let constant = |index: u64| {
            symbol(number(read, pool + self.layout.get("ConstantPool")? + 8 * index, 8)? & !1)
        };
        let name = constant(self.field(read, method, "ConstMethod::_name_index", 2)?)?;
        let file = self.field(read, pool, "ConstantPool::_source_file_name_index", 2);
        let file = file.or(self.field(read, class, "InstanceKlass::_source_file_name_index", 2));
        let file = file.filter(|&index| index != 0).and_then(constant);
        let line = || self.line(read, code.end, bytecode - code.start);
        Some(Frame {
            function: Some(format!(
                "{}.{name}",
                symbol(field(class, "Klass::_name")?)?.replace('/', ".")
            )),
            source: file.and_then(|file| Some(format!("{file}:{}", line()?))),
            ..Frame::default()
        })
    }

    /// The table has the differences of each bytecode's index and its line, mostly both in one byte.
    fn line(&self, read: &Reader, table: u64, index: u64) -> Option<i64> {
        let least = u64::from(self.release >= NO_ZERO_BYTES_FROM);
        let mut bytes = (table..table + CODE_BYTES_MAX).map_while(|at| number(read, at, 1));
        let signed = |bytes: &mut dyn Iterator<Item = u64>| {
            let mut sum = 0;
            for shift in [0, 6, 12, 18, 24] {
                let byte = bytes.next()?;
                sum += byte.checked_sub(least)? << shift;
                if byte < 192 {
                    break;
                }
            }
            Some((sum >> 1) as i64 ^ -((sum & 1) as i64))
        };
        let (mut at, mut best) = ((0, 0), None);
        while let Some(byte @ 1..) = bytes.next() {
            at = match byte as i64 {
                0xff => (at.0 + signed(&mut bytes)?, at.1 + signed(&mut bytes)?),
                both => (at.0 + (both >> 3), at.1 + (both & 7)),
            };
            best = best.max(Some(at).filter(|it| it.0 <= index as i64));
        }
        best.map(|it| it.1)
    }
}
