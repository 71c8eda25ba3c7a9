//! What a guest can learn of the processor is the same on every host.

use elsewhen_cpu::{AT_HWCAP, Context, Exit, VENDOR};

use crate::machine::{DATA, Guest, bytes_at, new_cpu, take_turn};

fn finished(code: &[u8]) -> Guest {
    let mut guest = Guest::new(code);
    assert_eq!(guest.exit(&mut new_cpu(None)), Exit::Syscall);
    guest
}

#[test]
fn cpuid_reports_the_model() {
    let _turn = take_turn();
    let context = finished(code!(
        "xor eax, eax; cpuid; mov r8, rbx; mov r9, rdx; mov r10, rcx",
        "mov eax, 1; cpuid; mov r12, rcx; mov r13, rdx",
        "mov eax, 7; xor ecx, ecx; cpuid; xor ecx, ecx; xgetbv; syscall",
    ))
    .context;
    let vendor = [context.r8, context.r9, context.r10].map(|word| (word as u32).to_le_bytes());
    assert_eq!(vendor.as_flattened(), VENDOR.as_bytes());
    let (avx, rdrand, avx2, avx512) = (1 << 28, 1 << 30, 1 << 5, 1 << 16);
    assert_eq!((context.r12 & (avx | rdrand), context.rbx & (avx2 | avx512)), (avx, avx2));
    assert_eq!((context.r13, context.rax), (AT_HWCAP, 7));
}

#[test]
fn cpuid_counts_the_processors_of_its_context() {
    let _turn = take_turn();
    let mut guest = Guest::new(code!(
        "mov eax, 1; cpuid; mov r8, rbx; mov eax, 4; mov ecx, 3; cpuid; mov r9, rax",
        "mov eax, 11; mov ecx, 1; cpuid; syscall",
    ));
    guest.context.processors = 6;
    assert_eq!(guest.exit(&mut new_cpu(None)), Exit::Syscall);
    let Context { r8, r9, rax, rbx, .. } = guest.context;
    assert_eq!([r8 >> 16 & 0xff, (r9 >> 26) + 1, rbx], [6; 3]);
    assert_eq!(rax, 3, "the bits that number them");
}

#[test]
fn saved_state_holds_nothing_of_the_host() {
    let _turn = take_turn();
    let guest = finished(code!(
        "mov ebx, 0x600000; fld1; fadd dword ptr [rbx]; mov eax, -1; mov edx, eax",
        "xsave64 [rbx]; fnstenv [rbx + 1024]; syscall",
    ));
    let image = bytes_at(&guest.memory, DATA);
    assert_eq!(image[..Context::EXTENDED_BYTES], guest.context.save_extended());
    assert_eq!(image[6..24], [0; 18], "the last instruction and operand");
    assert_eq!(image[28..32], [0xff, 0xff, 0, 0], "the MXCSR mask");
    assert_eq!(image[1024 + 12..1024 + 26], [0; 14]);
}

#[test]
fn a_bad_image_is_refused_whole() {
    let good = Context::new().save_extended();
    for reserved in [26, 512 + 1, 520, 535] {
        let (mut context, mut image) = (Context::new(), good);
        (image[160], image[reserved]) = (1, 2);
        assert!(context.load_extended(&image).is_err());
        assert_eq!(context, Context::new());
    }
}

#[test]
fn reciprocals_are_rounded_exactly() {
    let _turn = take_turn();
    let mut guest = Guest::new(code!(
        "mov ebx, 0x600000; vrcpps ymm0, [rbx]; vmovups [rbx + 32], ymm0",
        "movups xmm1, [rbx]; rsqrtps xmm0, xmm1; vmovups [rbx + 64], ymm0",
        "vrcpss xmm0, xmm1, [rbx + 4]; vmovups [rbx + 96], ymm0; syscall",
    ));
    let inputs = [4.0, 3.0, 0.0, -1.0, 1e-40, f32::INFINITY, f32::MAX, 8.0f32];
    guest.memory.write(DATA.start, inputs.map(f32::to_le_bytes).as_flattened()).unwrap();
    assert_eq!(guest.exit(&mut new_cpu(None)), Exit::Syscall);
    let (infinity, indefinite) = (f32::INFINITY, f32::from_bits(0xffc0_0000));
    let expected = [
        [0.25, 1.0 / 3.0, infinity, -1.0, infinity, 0.0, 0.0, 0.125],
        [0.5, 1.0 / 3f32.sqrt(), infinity, indefinite, infinity, 0.0, 0.0, 0.125],
        [1.0 / 3.0, 3.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0],
    ];
    let expected: Vec<u8> = expected.as_flattened().iter().flat_map(|f| f.to_le_bytes()).collect();
    assert_eq!(bytes_at(&guest.memory, DATA.start + 32..DATA.start + 128), expected);
}

#[test]
fn trap_and_alignment_flags_are_kept_and_do_nothing() {
    let _turn = take_turn();
    let guest = finished(code!("push -1; popfq; mov eax, [0x600001]; pushfq; pop rbx; syscall"));
    assert_eq!(guest.context.rbx, 0x24_4fd7);
}
