//! Java's class files and archives.

use std::io::{Cursor, Read};

use ristretto_classfile::attributes::{Attribute, Instruction};
use ristretto_classfile::{ClassFile, ConstantPool, FieldType};

use crate::{Assertion, FILE_BYTES_MAX, display_type};

const SDK_CLASS: &str = "com/antithesis/sdk/Assert";

/// Scans a jar, and the jars inside it down to `depth` levels.
pub fn scan_archive(bytes: &[u8], depth: u32) -> Option<Vec<Assertion>> {
    let (mut archive, mut found) = (zip::ZipArchive::new(Cursor::new(bytes)).ok()?, Vec::new());
    for index in 0..archive.len() {
        let Ok(member) = archive.by_index(index) else { continue };
        let (is_class, is_archive) =
            (member.name_raw().ends_with(b".class"), member.name_raw().ends_with(b".jar"));
        let mut bytes = Vec::new();
        if (is_class || is_archive && depth > 0)
            && member.take(FILE_BYTES_MAX).read_to_end(&mut bytes).is_ok()
        {
            found.extend(
                if is_class { scan_class(bytes) } else { scan_archive(&bytes, depth - 1) }
                    .unwrap_or_default(),
            );
        }
    }
    Some(found)
}

pub fn scan_class(bytes: Vec<u8>) -> Option<Vec<Assertion>> {
    bytes.windows(SDK_CLASS.len()).position(|window| window == SDK_CLASS.as_bytes())?;
    let (class, mut found) = (ClassFile::from_bytes(&mut Cursor::new(bytes)).ok()?, Vec::new());
    for attribute in class.methods.iter().flat_map(|method| &method.attributes) {
        let Attribute::Code { code, .. } = attribute else { continue };
        let mut stack = Vec::new();
        for instruction in code {
            if step(&class.constant_pool, instruction, &mut stack, &mut found).is_none() {
                stack.clear();
            }
        }
    }
    Some(found)
}

/// Simulates one instruction on the operand stack, to learn which literal string reaches an SDK
/// call. Other values are `None` on the stack. Returns `None` for an instruction that it cannot
/// follow.
fn step<'a>(
    pool: &'a ConstantPool,
    instruction: &Instruction,
    stack: &mut Vec<Option<&'a str>>,
    found: &mut Vec<Assertion>,
) -> Option<()> {
    use Instruction::*;
    let (taken, given) = match *instruction {
        Ldc(index) => (0, Some(pool.try_get_string(index.into()).ok())),
        Ldc_w(index) => (0, Some(pool.try_get_string(index).ok())),
        Invokevirtual(index)
        | Invokespecial(index)
        | Invokestatic(index)
        | Invokeinterface(index, _)
        | Invokedynamic(index) => {
            let method = pool
                .try_get_method_ref(index)
                .or_else(|_| pool.try_get_interface_method_ref(index));
            let class =
                method.as_ref().ok().and_then(|(class, _)| pool.try_get_class(**class).ok());
            let (_, signature) = method.or_else(|_| pool.try_get_invoke_dynamic(index)).ok()?;
            let (&name, &descriptor) = pool.try_get_name_and_type(*signature).ok()?;
            let (parameters, result) =
                FieldType::parse_method_descriptor(pool.try_get_utf8(descriptor).ok()?).ok()?;
            if class == Some(SDK_CLASS) {
                let depth = parameters
                    .iter()
                    .rev()
                    .position(|it| it.descriptor() == "Ljava/lang/String;")?;
                found.push((
                    (*stack.iter().nth_back(depth)?)?.into(),
                    display_type(pool.try_get_utf8(name).ok()?)?,
                ));
            }
            let has_receiver = !matches!(instruction, Invokestatic(_) | Invokedynamic(_));
            (parameters.len() + usize::from(has_receiver), result.map(|_| None))
        }
        // The numbers are the opcodes of the JVM specification.
        _ => match instruction.code() {
            // Constants, loads, dup, getstatic, new.
            1..=45 | 89 | 178 | 187 => (0, Some(None)),
            // Negation, conversion, getfield, new arrays, arraylength, casts.
            116..=119 | 133..=147 | 180 | 188..=190 | 192 | 193 => (1, Some(None)),
            // Array loads, arithmetic, comparison.
            46..=53 | 96..=115 | 120..=131 | 148..=152 => (2, Some(None)),
            // Tests of one value. A goto inside an expression ends an arm, whose value the other
            // arm replaces.
            153..=158 | 167 | 198 | 199 => (1, None),
            159..=166 => (2, None),
            // Array stores.
            79..=86 => (3, None),
            _ => return None,
        },
    };
    stack.truncate(stack.len().saturating_sub(taken));
    stack.extend(given);
    Some(())
}
