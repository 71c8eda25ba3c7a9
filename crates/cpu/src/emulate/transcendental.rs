//! `fsin`, `fyl2x` and their kin, whose last bits differ between vendors.
//!
//! The host runs the instruction, for its special cases and its effects on the stack, which the
//! manuals define. An ordinary result is then replaced by the exact one, rounded.

use std::cell::RefCell;

use astro_float_num::{BigFloat, Consts, RoundingMode, Sign};
use iced_x86::Mnemonic;

use super::Emulator;
use crate::Fault;
use crate::context::little_endian;
use crate::host::run_transcendental;

/// An x87 register's bytes.
type Extended = [u8; 10];

/// A significand of one half, with this exponent field, is the number one half.
const BIAS: i32 = 16382;
const EXPONENT_MAX: i32 = 0x7fff;
const WORKING_BITS: usize = 128;
/// This many of the last working bits may be wrong. A result that is exact but for them, such as
/// the logarithm of 8, counts as exact.
const NOISE_BITS: i32 = 16;
const TRUNCATE: RoundingMode = RoundingMode::None;

thread_local! {
    static CONSTANTS: RefCell<Consts> = RefCell::new(Consts::new().expect("there is memory for pi"));
}

/// `None` for zero, infinity and whatever is no normal number.
fn decode(bytes: Extended) -> Option<BigFloat> {
    let (significand, top) = (little_endian(&bytes[..8]), little_endian(&bytes[8..]) as i32);
    let (sign, exponent) =
        (if top > EXPONENT_MAX { Sign::Neg } else { Sign::Pos }, top & EXPONENT_MAX);
    let is_normal = significand >> 63 == 1 && (1..EXPONENT_MAX).contains(&exponent);
    is_normal.then(|| BigFloat::from_words(&[significand], sign, exponent - BIAS))
}

fn encode(value: BigFloat, rounding: RoundingMode) -> Option<Extended> {
    let (words, _, sign, exponent, _) = value.as_raw_parts().filter(|_| !value.is_zero())?;
    let (&high, low) = words.split_last()?;
    let low = low.last().copied().unwrap_or(0);
    let is_exact = low.wrapping_add(1 << NOISE_BITS) < 2 << NOISE_BITS;
    let is_away = match rounding {
        _ if is_exact => low >> 63 == 1,
        RoundingMode::Up => sign == Sign::Pos,
        RoundingMode::Down => sign == Sign::Neg,
        RoundingMode::ToZero => false,
        _ => low >> 63 == 1,
    };
    let (significand, carried) = high.overflowing_add(is_away.into());
    let exponent = exponent
        .checked_add(BIAS + i32::from(carried))
        .filter(|it| (1..EXPONENT_MAX).contains(it))?;
    let top = exponent as u128 | u128::from(sign == Sign::Neg) << 15;
    (top << 64 | u128::from(significand | 1 << 63)).to_le_bytes().first_chunk().copied()
}

/// What the instruction leaves on top of the stack, from `x` on top and `y` beneath it.
fn results(
    mnemonic: Mnemonic,
    x: &BigFloat,
    y: Option<&BigFloat>,
    cc: &mut Consts,
) -> Option<Vec<BigFloat>> {
    use Mnemonic::*;
    let (p, rm) = (WORKING_BITS, TRUNCATE);
    let [one, two] = [1, 2].map(|number| BigFloat::from_u8(number, p));
    let exponent = x.exponent()?;
    Some(match mnemonic {
        // The processor leaves such an angle as it is.
        Fsin | Fcos | Fsincos | Fptan if exponent > 63 => return None,
        Fsin => vec![x.sin(p, rm, cc)],
        Fcos => vec![x.cos(p, rm, cc)],
        Fsincos => vec![x.cos(p, rm, cc), x.sin(p, rm, cc)],
        Fptan => vec![one, x.tan(p, rm, cc)],
        Fpatan => {
            let (angle, pi) = (y?.div(x, p, rm).atan(p, rm, cc), cc.pi(p, rm));
            vec![match (x.is_negative(), y?.is_negative()) {
                (false, _) => angle,
                (true, false) => angle.add(&pi, p, rm),
                (true, true) => angle.sub(&pi, p, rm),
            }]
        }
        Fyl2x => vec![x.ln(p, rm, cc).div(&cc.ln_2(p, rm), p, rm).mul(y?, p, rm)],
        // These two are defined only up to 1, and their forms here keep the digits of a small `x`.
        _ if exponent > 1 => return None,
        Fyl2xp1 => {
            let half = x.div(&x.add(&two, p, rm), p, rm).atanh(p, rm, cc);
            vec![half.mul(&two, p, rm).div(&cc.ln_2(p, rm), p, rm).mul(y?, p, rm)]
        }
        _ => {
            let half = x.mul(&cc.ln_2(p, rm), p, rm).div(&two, p, rm);
            vec![half.sinh(p, rm, cc).mul(&half.exp(p, rm, cc), p, rm).mul(&two, p, rm)]
        }
    })
}

impl<L: Clone + PartialEq> Emulator<'_, L> {
    pub(super) fn transcendental(&mut self) -> Result<(), Fault> {
        use RoundingMode::{Down, ToEven, ToZero, Up};
        let (mnemonic, x87) = (self.instruction.mnemonic(), &mut self.context.x87);
        if x87.has_pending_exception() {
            return Err(Fault::FloatingPoint);
        }
        let [x, y] = [0, 1].map(|index| decode(x87.stack[index]));
        let is_valid = x87.with_exceptions_masked(|x87| run_transcendental(x87, mnemonic));
        let Some(x) = x.filter(|_| is_valid) else { return Ok(()) };
        let results = CONSTANTS.with_borrow_mut(|cc| results(mnemonic, &x, y.as_ref(), cc));
        let rounding = [ToEven, Down, Up, ToZero][x87.rounding()];
        for (register, result) in x87.stack.iter_mut().zip(results.unwrap_or_default()) {
            *register = encode(result, rounding).unwrap_or(*register);
        }
        x87.forget_rounding();
        Ok(())
    }
}
