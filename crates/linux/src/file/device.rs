//! The character devices in /dev.

use rand::RngCore;

use crate::base::stop::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    Null,
    Zero,
    Full,
    Random,
    Urandom,
    /// Opening one of these two gives a terminal instead.
    Terminal,
    NewTerminal,
}

impl Device {
    pub const ALL: [(&str, Self); 7] = [
        ("null", Self::Null),
        ("zero", Self::Zero),
        ("full", Self::Full),
        ("random", Self::Random),
        ("urandom", Self::Urandom),
        ("tty", Self::Terminal),
        ("ptmx", Self::NewTerminal),
    ];

    /// Its major and minor number.
    pub fn number(self) -> (u32, u32) {
        match self {
            Self::Null => (1, 3),
            Self::Zero => (1, 5),
            Self::Full => (1, 7),
            Self::Random => (1, 8),
            Self::Urandom => (1, 9),
            Self::Terminal => (5, 0),
            Self::NewTerminal => (5, 2),
        }
    }

    pub fn read(self, entropy: &mut impl RngCore, len: u64) -> Vec<u8> {
        let mut bytes = vec![0; if self == Self::Null { 0 } else { len as usize }];
        if matches!(self, Self::Random | Self::Urandom) {
            entropy.fill_bytes(&mut bytes);
        }
        bytes
    }

    pub fn write(self, bytes: &[u8]) -> Outcome<usize> {
        if self == Self::Full { Err(ENOSPC) } else { Ok(bytes.len()) }
    }
}
