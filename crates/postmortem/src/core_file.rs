//! An ELF core file, laid out as Linux does.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use elsewhen_cpu::{Context, PAGE_BYTES, Protection};
use object::elf;
use object::write::elf::{FileHeader, ProgramHeader, Writer};

use crate::Process;

const USER_CODE_SEGMENT: u64 = 0x33;
const USER_DATA_SEGMENT: u64 = 0x2b;
const FXSAVE_BYTES: usize = 512;
/// A larger mapping, such as a sanitizer's shadow, is listed without its bytes.
const DUMPED_BYTES_MAX: u64 = 64 << 30;

impl Process<'_> {
    /// The first thread is the one that stopped. Pages of zeros become holes in the file.
    pub fn write_core(&self, signal: u8, file: &File) -> io::Result<()> {
        let (notes, mut head) = (self.notes(signal), Vec::new());
        let count = u16::try_from(self.mappings.len() + 1).map_err(io::Error::other)?;
        let mut writer = Writer::new(object::Endianness::Little, true, &mut head);
        writer.reserve_file_header();
        writer.reserve_program_headers(count.into());
        let p_offset = writer.reserve(notes.len(), 4) as u64;
        let header = FileHeader {
            os_abi: 0,
            abi_version: 0,
            e_type: elf::ET_CORE,
            e_machine: elf::EM_X86_64,
            e_entry: 0,
            e_flags: 0,
        };
        writer.write_file_header(&header).map_err(io::Error::other)?;
        let p_filesz = notes.len() as u64;
        let mut segment = ProgramHeader {
            p_type: elf::PT_NOTE,
            p_flags: 0,
            p_offset,
            p_vaddr: 0,
            p_paddr: 0,
            p_filesz,
            p_memsz: 0,
            p_align: 4,
        };
        writer.write_program_header(&segment);
        for mapping in &self.mappings {
            let (protection, p_memsz) =
                (mapping.protection, mapping.range.end - mapping.range.start);
            let flags = [
                (Protection::READ, elf::PF_R),
                (Protection::WRITE, elf::PF_W),
                (Protection::EXECUTE, elf::PF_X),
            ];
            segment = ProgramHeader {
                p_type: elf::PT_LOAD,
                p_flags: flags.iter().filter(|it| protection.contains(it.0)).map(|it| it.1).sum(),
                p_offset: (segment.p_offset + segment.p_filesz).next_multiple_of(PAGE_BYTES),
                p_vaddr: mapping.range.start,
                p_paddr: 0,
                p_filesz: if protection.is_empty() || p_memsz > DUMPED_BYTES_MAX {
                    0
                } else {
                    p_memsz
                },
                p_memsz,
                p_align: PAGE_BYTES,
            };
            writer.write_program_header(&segment);
            self.write_pages(&segment, file)?;
        }
        writer.write(&notes);
        file.write_all_at(&head, 0)?;
        file.set_len(segment.p_offset + segment.p_filesz)
    }

    fn write_pages(&self, segment: &ProgramHeader, file: &File) -> io::Result<()> {
        let mut page = [0; PAGE_BYTES as usize];
        for offset in (0..segment.p_filesz).step_by(page.len()) {
            if (self.read)(segment.p_vaddr + offset, &mut page) && page != [0; PAGE_BYTES as usize]
            {
                file.write_all_at(&page, segment.p_offset + offset)?;
            }
        }
        Ok(())
    }

    fn notes(&self, signal: u8) -> Vec<u8> {
        let mut notes = vec![(elf::NT_PRPSINFO, self.summary())];
        for (tid, context) in &self.threads {
            notes.push((elf::NT_PRSTATUS, status(*tid, signal, context)));
            notes.push((elf::NT_FPREGSET, context.save_extended()[..FXSAVE_BYTES].into()));
        }
        notes.extend([(elf::NT_AUXV, self.auxiliary.clone()), (elf::NT_FILE, self.files())]);
        let mut bytes = Vec::new();
        for (kind, body) in notes {
            bytes.extend(bytemuck::bytes_of(&[b"CORE\0".len() as u32, body.len() as u32, kind]));
            bytes.extend(b"CORE\0\0\0\0".iter().chain(&body));
            bytes.resize(bytes.len().next_multiple_of(4), 0);
        }
        bytes
    }

    /// Builds Linux's `struct elf_prpsinfo`.
    fn summary(&self) -> Vec<u8> {
        let mut bytes = vec![0; 136];
        bytes[24..28].copy_from_slice(&self.pid.to_le_bytes());
        bytes[40..55].iter_mut().zip(&self.name).for_each(|(to, from)| *to = *from);
        let len = (self.arguments.end - self.arguments.start).saturating_sub(1).min(79);
        let arguments = &mut bytes[56..][..len as usize];
        (self.read)(self.arguments.start, arguments);
        arguments.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = b' ');
        bytes
    }

    fn files(&self) -> Vec<u8> {
        let (mut words, mut names) = (vec![0, PAGE_BYTES], Vec::new());
        for mapping in &self.mappings {
            let Some(file) = &mapping.file else { continue };
            words[0] += 1;
            words.extend([mapping.range.start, mapping.range.end, file.offset / PAGE_BYTES]);
            names.extend(file.path.iter().chain(&[0]));
        }
        [bytemuck::cast_slice(&words), &names[..]].concat()
    }
}

/// Builds Linux's `struct elf_prstatus`.
fn status(tid: i32, signal: u8, it: &Context) -> Vec<u8> {
    let mut bytes = vec![0; 336];
    (bytes[0], bytes[12], bytes[328]) = (signal, signal, 1);
    bytes[32..36].copy_from_slice(&tid.to_le_bytes());
    #[rustfmt::skip]
    let registers = [
        it.r15, it.r14, it.r13, it.r12, it.rbp, it.rbx, it.r11, it.r10, it.r9, it.r8, it.rax,
        it.rcx, it.rdx, it.rsi, it.rdi, u64::MAX, it.rip, USER_CODE_SEGMENT, it.rflags, it.rsp,
        USER_DATA_SEGMENT, it.fs_base,
    ];
    bytes[112..][..size_of_val(&registers)].copy_from_slice(bytemuck::bytes_of(&registers));
    bytes
}
