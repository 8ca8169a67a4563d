//! Floating-point operations that Rust lacks, or defines otherwise than the GPU does.

use std::cmp::Ordering;
use std::num::FpCategory;

use half::f16;

use crate::signature::{Input, Output};

/// A float of any of the three sizes. Each widens to `f64` without loss.
pub(crate) trait Float: Input + Output + Into<f64> {
    const FRACTION_BITS: u32;
    const BIAS: i32;
    const SIGN: u64 = 1 << (Self::TYPE.bits() - 1);

    /// The nearest value, with ties to even.
    fn narrow(wide: f64) -> Self;

    fn wide(self) -> f64 {
        self.into()
    }

    fn fma(self, b: Self, c: Self) -> Self {
        Self::narrow(self.wide().mul_add(b.wide(), c.wide()))
    }

    fn bits(self) -> u64 {
        self.encode(false).0
    }

    fn biased_exponent(self) -> i32 {
        ((self.bits() & !Self::SIGN) >> Self::FRACTION_BITS) as i32
    }

    /// Zero in place of a denormal.
    fn flushed(self) -> Self {
        if self.biased_exponent() == 0 { Self::decode(self.bits() & Self::SIGN) } else { self }
    }
}

impl Float for f16 {
    const FRACTION_BITS: u32 = 10;
    const BIAS: i32 = 15;

    fn narrow(wide: f64) -> Self {
        // `f16::from_f64` rounds twice. Rounding to odd first makes the second rounding right.
        let single = wide as f32;
        let bits = match f64::from(single).abs().partial_cmp(&wide.abs()) {
            Some(Ordering::Less) => single.to_bits() | 1,
            Some(Ordering::Greater) => (single.to_bits() - 1) | 1,
            _ => single.to_bits(),
        };
        Self::from_f32(f32::from_bits(bits))
    }
}

impl Float for f32 {
    const FRACTION_BITS: u32 = 23;
    const BIAS: i32 = 127;

    fn narrow(wide: f64) -> Self {
        wide as Self
    }

    /// Unlike a half, a single would be rounded twice by way of a double.
    fn fma(self, b: Self, c: Self) -> Self {
        self.mul_add(b, c)
    }
}

impl Float for f64 {
    const FRACTION_BITS: u32 = 52;
    const BIAS: i32 = 1023;

    fn narrow(wide: f64) -> Self {
        wide
    }
}

pub(crate) fn half_toward_zero(value: f32) -> f16 {
    let nearest = f16::from_f32(value);
    f16::from_bits(nearest.to_bits() - u16::from(nearest.to_f32().abs() > value.abs()))
}

/// The lesser, where -0 is less than 0 and a NaN loses.
pub(crate) fn min<F: Float>(a: F, b: F) -> F {
    let (a, b) = (a.wide(), b.wide());
    let tie = f64::from_bits(a.to_bits() | b.to_bits());
    F::narrow(if a == b { tie } else { quiet(a).min(quiet(b)) })
}

pub(crate) fn max<F: Float>(a: F, b: F) -> F {
    F::narrow(-min(-a.wide(), -b.wide()))
}

pub(crate) fn median<F: Float>(a: F, b: F, c: F) -> F {
    if [a, b, c].iter().any(|value| value.wide().is_nan()) {
        return min(min(a, b), c);
    }
    max(min(a, b), min(max(a, b), c))
}

fn quiet(value: f64) -> f64 {
    if value.is_nan() { f64::from_bits(value.to_bits() | 1 << 51) } else { value }
}

/// An unfused multiply-add, which flushes denormals in every mode.
pub(crate) fn mad<F: Float>(a: F, b: F, c: F) -> F {
    let product = F::narrow(a.flushed().wide() * b.flushed().wide()).flushed();
    F::narrow(product.wide() + c.flushed().wide()).flushed()
}

/// The part above the floor, which stays below 1 however it rounds.
pub(crate) fn fract<F: Float>(value: F) -> F {
    let fraction = F::narrow(value.wide() - value.wide().floor());
    if fraction.wide() == 1.0 { F::decode(fraction.bits() - 1) } else { fraction }
}

/// The exponent must be that of a normal `f64`.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + f64::BIAS) as u64) << f64::FRACTION_BITS)
}

/// A mantissa from 0.5 up to 1, and its exponent.
pub(crate) fn frexp(value: f64) -> (f64, i32) {
    match value.classify() {
        FpCategory::Normal => {
            let fraction = value.to_bits() & !f64::INFINITY.to_bits();
            (f64::from_bits(fraction | 0.5_f64.to_bits()), value.biased_exponent() - 1022)
        }
        FpCategory::Subnormal => {
            let (mantissa, exponent) = frexp(value * power_of_two(64));
            (mantissa, exponent - 64)
        }
        _ => (value, 0),
    }
}

pub(crate) fn ldexp<F: Float>(value: F, exponent: i32) -> F {
    let (mantissa, own) = frexp(value.wide());
    let total = own.saturating_add(exponent).clamp(-1100, 1100);
    // The first product is exact, so the result is rounded once.
    F::narrow(mantissa * power_of_two(total / 2) * power_of_two(total - total / 2))
}

/// Whether `classes` has the value's bit: from 0 for a signalling NaN to 9 for positive infinity.
pub(crate) fn is_in_class<F: Float>(value: F, classes: u32) -> bool {
    let wide = value.wide();
    let rank = match wide.classify() {
        FpCategory::Nan => return classes >> (value.bits() >> (F::FRACTION_BITS - 1) & 1) & 1 == 1,
        FpCategory::Zero => 0,
        FpCategory::Infinite => 3,
        _ if value.biased_exponent() == 0 => 1,
        _ => 2,
    };
    classes >> if wide.is_sign_negative() { 5 - rank } else { 6 + rank } & 1 == 1
}

/// The power of two by which a division's operands are scaled.
fn division_scale<F: Float>() -> i32 {
    2 * F::TYPE.bits() as i32
}

/// Scales the numerator or the denominator so that a division's Newton-Raphson steps meet no
/// denormal, and says whether that changes the quotient.
pub(crate) fn div_scale<F: Float>(value: F, denominator: F, numerator: F) -> (F, bool) {
    let scale = division_scale::<F>();
    let wide_gap = (F::BIAS + 1) / 4 * 3;
    let least_normal = power_of_two(1 - F::BIAS);
    let has_tiny_reciprocal = denominator.wide().abs() > 1.0 / least_normal;
    let has_tiny_quotient = (numerator.wide() / denominator.wide()).abs() < least_normal;
    let only =
        |which: F, by| (ldexp(value, if value.wide() == which.wide() { by } else { 0 }), true);
    if numerator.wide() == 0.0 || denominator.wide() == 0.0 {
        (F::narrow(f64::NAN), false)
    } else if numerator.biased_exponent() - denominator.biased_exponent() >= wide_gap {
        only(denominator, scale)
    } else if denominator.biased_exponent() == 0 {
        (ldexp(value, scale), false)
    } else if has_tiny_reciprocal && has_tiny_quotient {
        // AMD's manual scales up here, which would overflow.
        only(denominator, -scale)
    } else if has_tiny_reciprocal {
        (ldexp(value, -scale), false)
    } else if has_tiny_quotient {
        only(numerator, scale)
    } else if numerator.biased_exponent() <= F::FRACTION_BITS as i32 + 1 {
        (ldexp(value, scale), false)
    } else {
        (value, false)
    }
}

/// A division's last step, which undoes [`div_scale`]. AMD's manual gives one fixed factor, but
/// the quotient `c` may have been scaled either way.
pub(crate) fn div_fmas<F: Float>(a: F, b: F, c: F, is_scaled: bool) -> F {
    let scale = division_scale::<F>();
    let sum = a.fma(b, c);
    if !is_scaled || c.wide().abs() >= 1.0 {
        return ldexp(sum, if is_scaled { scale } else { 0 });
    }
    // A denormal result is rounded again. If that meets a tie, what the first rounding lost decides.
    let sum = sum.wide();
    let scaled = |value: f64| F::narrow(ldexp(value, -scale));
    let half_step = power_of_two(scale - F::BIAS - F::FRACTION_BITS as i32);
    let is_tie = (sum - ldexp(scaled(sum).wide(), scale)).abs() == half_step;
    scaled(match a.wide().mul_add(b.wide(), c.wide() - sum).partial_cmp(&0.0) {
        Some(Ordering::Greater) if is_tie => sum.next_up(),
        Some(Ordering::Less) if is_tie => sum.next_down(),
        _ => sum,
    })
}

/// Gives a quotient its sign, and the right value where the steps before could not find it.
pub(crate) fn div_fixup<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let is_special = |value: F| value.wide() == 0.0 || !value.wide().is_finite();
    let exact = numerator.wide() / denominator.wide();
    let gap = numerator.biased_exponent() - denominator.biased_exponent();
    F::narrow(if is_special(numerator) || is_special(denominator) {
        exact
    } else if gap < -F::BIAS - F::FRACTION_BITS as i32 {
        0_f64.copysign(exact)
    } else if quotient.wide().is_finite() {
        quotient.wide().copysign(exact)
    } else {
        f64::INFINITY.copysign(exact)
    })
}

/// The sine of an angle in turns. It is exact at each quarter.
pub(crate) fn sin_turns(turns: f64) -> f64 {
    let near = if turns.abs() < 0.5 { turns } else { turns - turns.round() };
    let folded = if near.abs() > 0.25 { 0.5_f64.copysign(near) - near } else { near };
    (folded * std::f64::consts::TAU).sin()
}

pub(crate) fn cos_turns(turns: f64) -> f64 {
    sin_turns(0.25 - (turns - turns.round()).abs())
}

/// The first 1,201 bits of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// The 53 bits of 2/π that the `segment`th step of reducing the angle `value` needs.
pub(crate) fn trig_preop(value: f64, segment: u32) -> f64 {
    let exponent = value.biased_exponent();
    let shift = (segment as i32 & 31) * 53 + (exponent - 1077).max(0);
    let word = |index| u128::from(TWO_OVER_PI.get(index).copied().unwrap_or(0));
    let first = shift as usize / 64;
    let bits = (word(first) << 64 | word(first + 1)) << (shift % 64) >> (128 - 53);
    ldexp(bits as f64, if exponent >= 1968 { 128 } else { 0 } - 53 - shift)
}
