//! Makes a shared library of one page from a few functions in machine code.

use elsewhen_cpu::PAGE_BYTES;
use object::elf;
use object::elf::{PF_R, PF_W, PF_X};
use object::write::elf::{FileHeader, ProgramHeader, Sym, Verdef, Writer};

pub const RETURN: &[u8] = &[0xc3];
/// The library's own name is the first version, and the one that its functions have is the second.
const VERSION_COUNT: u16 = 2;

/// `mov eax, number; syscall`
pub fn call(number: u32) -> Vec<u8> {
    [&[0xb8][..], &number.to_le_bytes(), &[0x0f, 0x05]].concat()
}

pub struct Library {
    pub name: &'static str,
    pub functions: Vec<(&'static str, Vec<u8>)>,
    /// What it does if it is run as a program.
    pub command: Vec<u8>,
    /// A library with a version is one that the kernel maps, in one piece that is never written.
    pub version: Option<&'static str>,
}

impl Library {
    /// Gives the file, and where each function starts in it.
    pub fn link(&self) -> (Vec<u8>, Vec<usize>) {
        let (mut bytes, functions) = (Vec::new(), &self.functions);
        let mut writer = Writer::new(object::Endianness::Little, true, &mut bytes);
        writer.reserve_file_header();
        writer.reserve_program_headers(if self.version.is_some() { 3 } else { 4 });
        writer.reserve_null_dynamic_symbol_index();
        let own_name = writer.add_dynamic_string(self.name.as_bytes());
        let version = self.version.map(|name| writer.add_dynamic_string(name.as_bytes()));
        let mut names = Vec::new();
        for (name, _) in functions {
            writer.reserve_dynamic_symbol_index();
            names.push(writer.add_dynamic_string(name.as_bytes()));
        }
        let symbol_count = writer.dynamic_symbol_count();
        let mut entries = vec![
            (elf::DT_SYMENT, size_of::<libc::Elf64_Sym>()),
            (elf::DT_SYMTAB, writer.reserve_dynsym()),
            (elf::DT_STRTAB, writer.reserve_dynstr()),
            (elf::DT_STRSZ, writer.dynstr_len()),
            (elf::DT_HASH, writer.reserve_hash(1, symbol_count)),
        ];
        if version.is_some() {
            let count = VERSION_COUNT.into();
            entries.push((elf::DT_VERSYM, writer.reserve_gnu_versym()));
            entries.push((elf::DT_VERDEF, writer.reserve_gnu_verdef(count, count)));
            entries.push((elf::DT_VERDEFNUM, count));
        }
        entries.push((elf::DT_NULL, 0));
        let dynamic = writer.reserve_dynamic(entries.len() + 1) as u64;
        let dynamic = dynamic..writer.reserved_len() as u64;
        let starts: Vec<_> =
            functions.iter().map(|(_, code)| writer.reserve(code.len(), 8)).collect();
        let entry = writer.reserve(self.command.len(), 8);

        self.write_headers(&mut writer, entry as u64, dynamic);
        writer.write_null_dynamic_symbol();
        for ((&name, &start), (_, code)) in names.iter().zip(&starts).zip(functions) {
            writer.write_dynamic_symbol(&Sym {
                name: Some(name),
                section: None,
                st_info: elf::STB_GLOBAL << 4 | elf::STT_FUNC,
                st_other: 0,
                st_shndx: 1,
                st_value: start as u64,
                st_size: code.len() as u64,
            });
        }
        writer.write_dynstr();
        writer.write_hash(1, symbol_count, |index| (index > 0).then_some(0));
        if let Some(version) = version {
            writer.write_null_gnu_versym();
            functions.iter().for_each(|_| writer.write_gnu_versym(VERSION_COUNT));
            writer.write_align_gnu_verdef();
            for (index, flags, name) in
                [(1, elf::VER_FLG_BASE, own_name), (VERSION_COUNT, 0, version)]
            {
                writer.write_gnu_verdef(&Verdef {
                    version: elf::VER_DEF_CURRENT,
                    flags,
                    index,
                    aux_count: 1,
                    name,
                });
            }
        }
        writer.write_align_dynamic();
        writer.write_dynamic_string(elf::DT_SONAME, own_name);
        entries.into_iter().for_each(|(tag, value)| writer.write_dynamic(tag, value as u64));
        let codes = functions.iter().map(|(_, code)| code);
        for (&start, code) in starts.iter().zip(codes).chain([(&entry, &self.command)]) {
            writer.pad_until(start);
            writer.write(code);
        }
        (bytes, starts)
    }

    /// A loader may write to the dynamic section of what it maps, so then the page is mapped twice.
    fn write_headers(&self, writer: &mut Writer, e_entry: u64, dynamic: std::ops::Range<u64>) {
        let (e_type, e_machine, len) = (elf::ET_DYN, elf::EM_X86_64, writer.reserved_len() as u64);
        let header =
            FileHeader { os_abi: 0, abi_version: 0, e_type, e_machine, e_entry, e_flags: 0 };
        writer.write_file_header(&header).expect("a vector has room");
        writer.write_align_program_headers();
        let (flags, data) =
            if self.version.is_some() { (PF_R, 0) } else { (PF_R | PF_W, PAGE_BYTES) };
        let segments = [
            Some((elf::PT_LOAD, PF_R | PF_X, 0, 0, len, PAGE_BYTES)),
            (data > 0).then_some((elf::PT_LOAD, flags, 0, data, len, PAGE_BYTES)),
            Some((
                elf::PT_DYNAMIC,
                flags,
                dynamic.start,
                data + dynamic.start,
                dynamic.end - dynamic.start,
                8,
            )),
            Some((elf::PT_GNU_STACK, PF_R | PF_W, 0, 0, 0, 16)),
        ];
        for (p_type, p_flags, p_offset, p_vaddr, size, p_align) in segments.into_iter().flatten() {
            let (p_paddr, p_filesz, p_memsz) = (p_vaddr, size, size);
            writer.write_program_header(&ProgramHeader {
                p_type,
                p_flags,
                p_offset,
                p_vaddr,
                p_paddr,
                p_filesz,
                p_memsz,
                p_align,
            });
        }
    }
}
