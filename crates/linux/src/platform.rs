//! What Antithesis's SDKs expect of the platform: one small ELF file that is both
//! `libvoidstar.so` and the command that stops faults.

use std::sync::LazyLock;

use elsewhen_cpu::PAGE_BYTES;
use object::elf;
use object::elf::{PF_R, PF_W, PF_X};
use object::write::elf::{FileHeader, ProgramHeader, Sym, Writer};

/// The system calls that the stubs make, with numbers far above Linux's.
pub const REPORT: u32 = 0x45_0000;
pub const DRAW: u32 = REPORT + 1;
pub const STOP_FAULTS: u32 = REPORT + 2;

const RETURN: &[u8] = &[0xc3];
const RETURN_ZERO: &[u8] = &[0x31, 0xc0, 0xc3];
const DYNAMIC_ENTRIES: usize = 7;

/// `mov eax, number; syscall`
fn call(number: u32) -> Vec<u8> {
    [&[0xb8][..], &number.to_le_bytes(), &[0x0f, 0x05]].concat()
}

/// The translator sees every edge by itself, so each coverage hook asks to be left alone.
fn functions() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("fuzz_json_data", [&call(REPORT), RETURN].concat()),
        ("fuzz_json_data_unfilterable", [&call(REPORT), RETURN].concat()),
        ("fuzz_get_random", [&call(DRAW), RETURN].concat()),
        ("fuzz_flush", RETURN.into()),
        ("init_coverage_module", RETURN_ZERO.into()),
        ("notify_coverage", RETURN_ZERO.into()),
        // mov rax, the longest lease of epoch 0; ret
        ("notify_coverage_v2", vec![0x48, 0xb8, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0xc3]),
        // lea rax, [rip + 1]; ret; the word
        (
            "coverage_lease_generation_addr",
            [&[0x48, 0x8d, 0x05, 1, 0, 0, 0], RETURN, &[0; 8]].concat(),
        ),
        // mov eax, 2; cmp rdi, rax; cmovb eax, edi; ret
        (
            "instrumentation_request_abi_version",
            vec![0xb8, 2, 0, 0, 0, 0x48, 0x39, 0xc7, 0x0f, 0x42, 0xc7, 0xc3],
        ),
        // mov eax, 2; ret
        ("instrumentation_max_abi_version", vec![0xb8, 2, 0, 0, 0, 0xc3]),
        ("__sanitizer_cov_trace_pc_guard", RETURN.into()),
        ("__sanitizer_cov_trace_pc_guard_init", RETURN.into()),
        ("__sanitizer_cov_trace_pc_guard_internal", RETURN.into()),
        ("__sanitizer_cov_pcs_init", RETURN.into()),
    ]
}

/// Exits with the call's errno.
fn command() -> Vec<u8> {
    // mov rdi, [rsp + 16]
    let load_argument = [0x48, 0x8b, 0x7c, 0x24, 0x10];
    // mov edi, eax; neg edi
    let load_status = [0x89, 0xc7, 0xf7, 0xdf];
    [&load_argument[..], &call(STOP_FAULTS), &load_status, &call(libc::SYS_exit_group as u32)]
        .concat()
}

pub fn library() -> &'static [u8] {
    static BYTES: LazyLock<Vec<u8>> = LazyLock::new(link);
    &BYTES
}

fn link() -> Vec<u8> {
    let (mut bytes, functions, command) = (Vec::new(), functions(), command());
    let mut writer = Writer::new(object::Endianness::Little, true, &mut bytes);
    writer.reserve_file_header();
    writer.reserve_program_headers(4);
    writer.reserve_null_dynamic_symbol_index();
    let own_name = writer.add_dynamic_string(b"libvoidstar.so");
    let mut names = Vec::new();
    for (name, _) in &functions {
        writer.reserve_dynamic_symbol_index();
        names.push(writer.add_dynamic_string(name.as_bytes()));
    }
    let symbol_count = writer.dynamic_symbol_count();
    let (symbols, strings) = (writer.reserve_dynsym(), writer.reserve_dynstr());
    let (hash, dynamic) =
        (writer.reserve_hash(1, symbol_count), writer.reserve_dynamic(DYNAMIC_ENTRIES));
    let starts: Vec<_> = functions.iter().map(|(_, code)| writer.reserve(code.len(), 8)).collect();
    let entry = writer.reserve(command.len(), 8);

    write_headers(&mut writer, entry as u64, dynamic as u64);
    writer.write_null_dynamic_symbol();
    for ((&name, &start), (_, code)) in names.iter().zip(&starts).zip(&functions) {
        let (st_info, st_value, st_size) =
            (elf::STB_GLOBAL << 4 | elf::STT_FUNC, start as u64, code.len() as u64);
        writer.write_dynamic_symbol(&Sym {
            name: Some(name),
            section: None,
            st_info,
            st_other: 0,
            st_shndx: 1,
            st_value,
            st_size,
        });
    }
    writer.write_dynstr();
    writer.write_hash(1, symbol_count, |index| (index > 0).then_some(0));
    writer.write_align_dynamic();
    writer.write_dynamic_string(elf::DT_SONAME, own_name);
    let sizes =
        [(elf::DT_STRSZ, writer.dynstr_len()), (elf::DT_SYMENT, size_of::<libc::Elf64_Sym>())];
    let places = [
        (elf::DT_HASH, hash),
        (elf::DT_STRTAB, strings),
        (elf::DT_SYMTAB, symbols),
        (elf::DT_NULL, 0),
    ];
    for (tag, value) in sizes.into_iter().chain(places) {
        writer.write_dynamic(tag, value as u64);
    }
    for (start, code) in
        starts.into_iter().zip(functions.iter().map(|(_, code)| code)).chain([(entry, &command)])
    {
        writer.pad_until(start);
        writer.write(code);
    }
    bytes
}

/// The file's one page is mapped twice, since a loader may write to the dynamic section.
fn write_headers(writer: &mut Writer, e_entry: u64, dynamic: u64) {
    let (e_type, e_machine, len) = (elf::ET_DYN, elf::EM_X86_64, writer.reserved_len() as u64);
    let header = FileHeader { os_abi: 0, abi_version: 0, e_type, e_machine, e_entry, e_flags: 0 };
    writer.write_file_header(&header).expect("a vector has room");
    writer.write_align_program_headers();
    for (p_type, p_flags, p_offset, p_vaddr, size, p_align) in [
        (elf::PT_LOAD, PF_R | PF_X, 0, 0, len, PAGE_BYTES),
        (elf::PT_LOAD, PF_R | PF_W, 0, PAGE_BYTES, len, PAGE_BYTES),
        (
            elf::PT_DYNAMIC,
            PF_R | PF_W,
            dynamic,
            PAGE_BYTES + dynamic,
            DYNAMIC_ENTRIES as u64 * 16,
            8,
        ),
        (elf::PT_GNU_STACK, PF_R | PF_W, 0, 0, 0, 16),
    ] {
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
