//! Lends the host's x87 unit to the emulator.

use std::arch::asm;

use iced_x86::Mnemonic;

use super::arena::FxImage;
use crate::context::{MXCSR_INITIAL, X87, image};

fn image_of(x87: &X87) -> FxImage {
    let mut state = FxImage([0; 512]);
    x87.write_image(&mut state.0);
    state.0[image::MXCSR].copy_from_slice(&MXCSR_INITIAL.to_le_bytes());
    state
}

/// What `fnsave` would store for this state, without the last-instruction and operand pointers.
pub(crate) fn store_x87_environment(x87: &X87) -> [u8; 108] {
    let (state, mut stored) = (image_of(x87), [0; 108]);
    // SAFETY: both buffers have the size and alignment needed. `fnsave` resets the x87 unit, and
    // MXCSR gets the value that the simulator runs with.
    unsafe {
        asm!(
            "fxrstor64 [{}]",
            "fnsave [{}]",
            in(reg) state.0.as_ptr(),
            in(reg) stored.as_mut_ptr(),
            clobber_abi("sysv64"),
        );
    }
    stored[12..26].fill(0);
    stored
}

/// Runs an instruction that has no operand. Every exception must be masked.
pub(crate) fn run_transcendental(x87: &mut X87, mnemonic: Mnemonic) {
    let mut state = image_of(x87);
    macro_rules! run {
        ($instruction:literal) => {
            // SAFETY: the image has the size and alignment needed, and no exception can be raised.
            // `fninit` resets the x87 unit, and MXCSR gets the value that the simulator runs with.
            unsafe {
                asm!("fxrstor64 [rdi]", $instruction, "fxsave64 [rdi]", "fninit", in("rdi") state.0.as_mut_ptr(), clobber_abi("sysv64"))
            }
        };
    }
    match mnemonic {
        Mnemonic::F2xm1 => run!("f2xm1"),
        Mnemonic::Fcos => run!("fcos"),
        Mnemonic::Fpatan => run!("fpatan"),
        Mnemonic::Fptan => run!("fptan"),
        Mnemonic::Fsin => run!("fsin"),
        Mnemonic::Fsincos => run!("fsincos"),
        Mnemonic::Fyl2x => run!("fyl2x"),
        _ => run!("fyl2xp1"),
    }
    *x87 = X87::from_image(&state.0);
}
