//! What the host must offer.

use std::arch::is_x86_feature_detected;
use std::arch::x86_64::__cpuid;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "Elsewhen needs an x86-64-v3 processor with AES and PCLMUL (Intel since Haswell, AMD since \
     Zen), and FSGSBASE enabled (Linux 5.9 or later). This machine lacks: {}",
    missing.join(", ")
)]
pub struct UnsupportedHost {
    pub missing: Vec<&'static str>,
}

/// Checks that this machine can run every instruction of the processor model.
pub fn check_host() -> Result<(), UnsupportedHost> {
    const HWCAP2_FSGSBASE: u64 = 2;
    macro_rules! detect {
        ($($name:tt)*) => { [$(($name, is_x86_feature_detected!($name))),*] };
    }
    let detected = detect!(
        "sse3" "ssse3" "sse4.1" "sse4.2" "popcnt" "cmpxchg16b" "avx" "avx2" "bmi1" "bmi2" "f16c"
        "fma" "lzcnt" "movbe" "xsave" "aes" "pclmulqdq"
    );
    // SAFETY: `getauxval` only reads the auxiliary vector, and every x86-64 has this leaf.
    let (hwcap2, extended) = unsafe { (libc::getauxval(libc::AT_HWCAP2), __cpuid(0x8000_0001)) };
    let others = [("lahf", extended.ecx & 1 != 0), ("fsgsbase", hwcap2 & HWCAP2_FSGSBASE != 0)];
    let missing: Vec<_> = (detected.into_iter().chain(others))
        .filter_map(|(name, present)| (!present).then_some(name))
        .collect();
    if missing.is_empty() { Ok(()) } else { Err(UnsupportedHost { missing }) }
}
