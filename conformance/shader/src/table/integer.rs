//! Vector moves, and arithmetic on integers.

use super::Form::{Accumulator, Halves, Packed, PackedMove};
use super::Format::{Vop1, Vop2, Vop3, Vop3p};
use super::{CrossLane, GFX942, Meaning, SINCE_GFX90A, Table};
use crate::signature::{Exact, Input, Lane, Old, Output, exact};

pub(super) fn rows(t: &mut Table) {
    moves(t);
    arithmetic(t);
    bits(t);
    halves(t);
    dot_products(t);
}

/// The low `count` bits.
pub(super) fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// The low `width` bits, with their sign extended.
pub(super) fn signed_field(value: i64, width: u32) -> i64 {
    let unused = 64_u32.saturating_sub(width);
    value.unbounded_shl(unused).unbounded_shr(unused)
}

pub(super) fn first_low_bit(value: u64) -> u32 {
    if value == 0 { u32::MAX } else { value.trailing_zeros() }
}

pub(super) fn first_high_bit(value: u64) -> u32 {
    if value == 0 { u32::MAX } else { value.leading_zeros() }
}

pub(super) fn first_unlike_sign(value: i32) -> u32 {
    first_high_bit(((value ^ value >> 31) as u64) << 32)
}

fn add<T: Into<i64>>(a: T, b: T) -> Exact<T> {
    exact(a.into() + b.into())
}

fn sub<T: Into<i64>>(a: T, b: T) -> Exact<T> {
    exact(a.into() - b.into())
}

fn mad<T: Into<i64>, Sum: Into<i64>>(a: T, b: T, c: Sum) -> Exact<Sum> {
    exact(a.into() * b.into() + c.into())
}

fn mul_i24(a: i32, b: i32) -> i64 {
    signed_field(a.into(), 24) * signed_field(b.into(), 24)
}

fn mul_u24(a: u32, b: u32) -> i64 {
    i64::from(a & 0xff_ffff) * i64::from(b & 0xff_ffff)
}

fn funnel(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// The GPU reads three bits of the shift, and takes any count above 4 to be 0.
fn shift_and_add(value: u64, shift: u32, addend: u64) -> u64 {
    let shift = if shift & 7 <= 4 { shift & 7 } else { 0 };
    (value << shift).wrapping_add(addend)
}

/// Each byte of `selectors` picks a byte of the pair, a byte's sign, or a constant.
fn permute(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = funnel(high, low).to_le_bytes();
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match usize::from(selector) {
        byte @ 0..8 => bytes[byte],
        sign @ 8..12 => (bytes[2 * (sign - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    }))
}

/// The minimum, maximum and median of three, whose numbers are 3 apart.
fn of_three<T: Input + Output + Ord>(t: &mut Table, first: u32, suffix: &str) {
    let median = |a: T, b: T, c: T| c.clamp(a.min(b), a.max(b));
    let name = |what| format!("v_{what}3_{suffix}");
    t.vector(Vop3, first, &name("min"), |a: T, b: T, c: T| a.min(b).min(c)).form(Halves);
    t.vector(Vop3, first + 3, &name("max"), |a: T, b: T, c: T| a.max(b).max(c)).form(Halves);
    t.vector(Vop3, first + 6, &name("med"), median).form(Halves);
}

#[rustfmt::skip]
fn moves(t: &mut Table) {
    let copy = |a: u32| a;
    t.vector(Vop1, 1, "v_mov_b32", copy);
    t.vector(Vop1, 56, "v_mov_b64", |a: u64| a).on(GFX942);
    t.vector(Vop2, 0, "v_cndmask_b32", |a: u32, b: u32, is_b: bool| if is_b { b } else { a });
    t.vector(Vop3p, 51, "v_pk_mov_b32", |a: u32, b: u32| funnel(b, a)).form(PackedMove).on(SINCE_GFX90A);
    t.vector(Vop1, 82, "v_accvgpr_mov_b32", copy).form(Accumulator { from: true, to: true }).on(SINCE_GFX90A);
    t.vector(Vop3p, 88, "v_accvgpr_read_b32", copy).form(Accumulator { from: true, to: false }).on(SINCE_GFX90A);
    t.vector(Vop3p, 89, "v_accvgpr_write_b32", copy).form(Accumulator { from: false, to: true }).on(SINCE_GFX90A);
    t.row(Vop1, 2, "v_readfirstlane_b32", Meaning::CrossLane(CrossLane::ReadFirst));
    t.row(Vop1, 81, "v_swap_b32", Meaning::CrossLane(CrossLane::Swap));
    t.row(Vop3, 649, "v_readlane_b32", Meaning::CrossLane(CrossLane::Read));
    t.row(Vop3, 650, "v_writelane_b32", Meaning::CrossLane(CrossLane::Write));
}

#[rustfmt::skip]
fn arithmetic(t: &mut Table) {
    t.vector(Vop2, 52, "v_add_u32", add::<u32>);
    t.vector(Vop2, 53, "v_sub_u32", sub::<u32>);
    t.vector(Vop2, 54, "v_subrev_u32", |a: u32, b: u32| sub(b, a));
    t.vector(Vop3, 668, "v_add_i32", add::<i32>);
    t.vector(Vop3, 669, "v_sub_i32", sub::<i32>);
    t.vector(Vop2, 25, "v_add_co_u32", |a: u32, b: u32| (add(a, b), a.checked_add(b).is_none()));
    t.vector(Vop2, 26, "v_sub_co_u32", |a: u32, b: u32| (sub(a, b), b > a));
    t.vector(Vop2, 27, "v_subrev_co_u32", |a: u32, b: u32| (sub(b, a), a > b));
    t.vector(Vop2, 28, "v_addc_co_u32", u32::carrying_add);
    t.vector(Vop2, 29, "v_subb_co_u32", u32::borrowing_sub);
    t.vector(Vop2, 30, "v_subbrev_co_u32", |a: u32, b: u32, borrow: bool| b.borrowing_sub(a, borrow));
    t.vector(Vop3, 511, "v_add3_u32", |a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c));
    t.vector(Vop3, 499, "v_xad_u32", |a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c));
    t.vector(Vop3, 509, "v_lshl_add_u32", |a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c));
    t.vector(Vop3, 510, "v_add_lshl_u32", |a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c));
    t.vector(Vop3, 520, "v_lshl_add_u64", shift_and_add).on(GFX942);
    t.vector(Vop3, 476, "v_sad_u32", |a: u32, b: u32, c: u32| add(a.abs_diff(b), c));
    t.vector(Vop3, 473, "v_sad_u8", |a: u32, b: u32, c: u32| {
        let bytes = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
        add(bytes.map(|(a, b)| u32::from(a.abs_diff(b))).sum(), c)
    });

    t.vector(Vop2, 6, "v_mul_i32_i24", |a: i32, b: i32| exact::<i32>(mul_i24(a, b)));
    t.vector(Vop2, 7, "v_mul_hi_i32_i24", |a: i32, b: i32| (mul_i24(a, b) >> 32) as i32);
    t.vector(Vop2, 8, "v_mul_u32_u24", |a: u32, b: u32| exact::<u32>(mul_u24(a, b)));
    t.vector(Vop2, 9, "v_mul_hi_u32_u24", |a: u32, b: u32| (mul_u24(a, b) >> 32) as u32);
    t.vector(Vop3, 450, "v_mad_i32_i24", |a: i32, b: i32, c: i32| exact::<i32>(mul_i24(a, b) + i64::from(c)));
    t.vector(Vop3, 451, "v_mad_u32_u24", |a: u32, b: u32, c: u32| exact::<u32>(mul_u24(a, b) + i64::from(c)));
    t.vector(Vop3, 645, "v_mul_lo_u32", u32::wrapping_mul);
    t.vector(Vop3, 646, "v_mul_hi_u32", |a: u32, b: u32| a.carrying_mul(b, 0).1);
    t.vector(Vop3, 647, "v_mul_hi_i32", |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32);
    t.vector(Vop3, 488, "v_mad_u64_u32", |a: u32, b: u32, c: u64| (u64::from(a) * u64::from(b)).overflowing_add(c));
    t.vector(Vop3, 489, "v_mad_i64_i32", |a: i32, b: i32, c: i64| {
        let sum = i128::from(a) * i128::from(b) + i128::from(c);
        (sum as i64, sum < 0)
    });

    t.vector(Vop2, 12, "v_min_i32", i32::min);
    t.vector(Vop2, 13, "v_max_i32", i32::max);
    t.vector(Vop2, 14, "v_min_u32", u32::min);
    t.vector(Vop2, 15, "v_max_u32", u32::max);
    of_three::<i32>(t, 465, "i32");
    of_three::<u32>(t, 466, "u32");
}

#[rustfmt::skip]
fn bits(t: &mut Table) {
    t.vector(Vop2, 16, "v_lshrrev_b32", |a: u32, b: u32| b.wrapping_shr(a));
    t.vector(Vop2, 17, "v_ashrrev_i32", |a: u32, b: i32| b.wrapping_shr(a));
    t.vector(Vop2, 18, "v_lshlrev_b32", |a: u32, b: u32| b.wrapping_shl(a));
    t.vector(Vop3, 655, "v_lshlrev_b64", |a: u32, b: u64| b.wrapping_shl(a));
    t.vector(Vop3, 656, "v_lshrrev_b64", |a: u32, b: u64| b.wrapping_shr(a));
    t.vector(Vop3, 657, "v_ashrrev_i64", |a: u32, b: i64| b.wrapping_shr(a));
    t.vector(Vop2, 19, "v_and_b32", |a: u32, b: u32| a & b);
    t.vector(Vop2, 20, "v_or_b32", |a: u32, b: u32| a | b);
    t.vector(Vop2, 21, "v_xor_b32", |a: u32, b: u32| a ^ b);
    t.vector(Vop2, 61, "v_xnor_b32", |a: u32, b: u32| !(a ^ b));
    t.vector(Vop1, 43, "v_not_b32", |a: u32| !a);
    t.vector(Vop3, 512, "v_lshl_or_b32", |a: u32, b: u32, c: u32| a.wrapping_shl(b) | c);
    t.vector(Vop3, 513, "v_and_or_b32", |a: u32, b: u32, c: u32| a & b | c);
    t.vector(Vop3, 514, "v_or3_b32", |a: u32, b: u32, c: u32| a | b | c);
    t.vector(Vop1, 44, "v_bfrev_b32", u32::reverse_bits);
    t.vector(Vop1, 45, "v_ffbh_u32", |a: u32| first_high_bit(u64::from(a) << 32));
    t.vector(Vop1, 46, "v_ffbl_b32", |a: u32| first_low_bit(a.into()));
    t.vector(Vop1, 47, "v_ffbh_i32", first_unlike_sign);
    t.vector(Vop3, 456, "v_bfe_u32", |a: u32, b: u32, c: u32| a.wrapping_shr(b) & ones(c & 31) as u32);
    t.vector(Vop3, 457, "v_bfe_i32", |a: i32, b: u32, c: u32| signed_field(a.wrapping_shr(b).into(), c & 31) as i32);
    t.vector(Vop3, 458, "v_bfi_b32", |a: u32, b: u32, c: u32| a & b | !a & c);
    t.vector(Vop3, 659, "v_bfm_b32", |a: u32, b: u32| (ones(a & 31) as u32).wrapping_shl(b));
    t.vector(Vop3, 462, "v_alignbit_b32", |a: u32, b: u32, c: u32| (funnel(a, b) >> (c & 31)) as u32);
    t.vector(Vop3, 463, "v_alignbyte_b32", |a: u32, b: u32, c: u32| (funnel(a, b) >> (8 * (c & 3))) as u32);
    t.vector(Vop3, 493, "v_perm_b32", permute);
    t.vector(Vop3, 651, "v_bcnt_u32_b32", |a: u32, b: u32| a.count_ones().wrapping_add(b));
    t.vector(Vop3, 652, "v_mbcnt_lo_u32_b32", |a: u32, b: u32, Lane(lane): Lane| (funnel(0, a) & ones(lane)).count_ones().wrapping_add(b));
    t.vector(Vop3, 653, "v_mbcnt_hi_u32_b32", |a: u32, b: u32, Lane(lane): Lane| (funnel(a, 0) & ones(lane)).count_ones().wrapping_add(b));
}

#[rustfmt::skip]
fn halves(t: &mut Table) {
    let shift_left = |a: u16, b: u16| b.wrapping_shl(a.into());
    let shift_right = |a: u16, b: u16| b.wrapping_shr(a.into());
    let shift_signed = |a: u16, b: i16| b.wrapping_shr(a.into());
    t.vector(Vop2, 38, "v_add_u16", add::<u16>);
    t.vector(Vop2, 39, "v_sub_u16", sub::<u16>);
    t.vector(Vop2, 40, "v_subrev_u16", |a: u16, b: u16| sub(b, a));
    t.vector(Vop2, 41, "v_mul_lo_u16", u16::wrapping_mul);
    t.vector(Vop2, 42, "v_lshlrev_b16", shift_left);
    t.vector(Vop2, 43, "v_lshrrev_b16", shift_right);
    t.vector(Vop2, 44, "v_ashrrev_i16", shift_signed);
    t.vector(Vop2, 47, "v_max_u16", u16::max);
    t.vector(Vop2, 48, "v_max_i16", i16::max);
    t.vector(Vop2, 49, "v_min_u16", u16::min);
    t.vector(Vop2, 50, "v_min_i16", i16::min);
    t.vector(Vop3, 491, "v_mad_legacy_u16", mad::<u16, u16>);
    t.vector(Vop3, 492, "v_mad_legacy_i16", mad::<i16, i16>);
    t.vector(Vop3, 497, "v_mad_u32_u16", mad::<u16, u32>).form(Halves);
    t.vector(Vop3, 498, "v_mad_i32_i16", mad::<i16, i32>).form(Halves);
    t.vector(Vop3, 516, "v_mad_u16", mad::<u16, u16>).form(Halves);
    t.vector(Vop3, 517, "v_mad_i16", mad::<i16, i16>).form(Halves);
    t.vector(Vop3, 670, "v_add_i16", add::<i16>).form(Halves);
    t.vector(Vop3, 671, "v_sub_i16", sub::<i16>).form(Halves);
    of_three::<i16>(t, 501, "i16");
    of_three::<u16>(t, 502, "u16");
    t.vector(Vop3, 663, "v_cvt_pk_u16_u32", |a: u32, b: u32| [a, b].map(|x| x.min(0xffff) as u16));
    t.vector(Vop3, 664, "v_cvt_pk_i16_i32", |a: i32, b: i32| [a, b].map(|x| x.clamp(-0x8000, 0x7fff) as i16));
    t.vector(Vop1, 79, "v_sat_pk_u8_i16", |a: [i16; 2]| u16::from_le_bytes(a.map(|x| x.clamp(0, 255) as u8)));

    t.vector(Vop3p, 0, "v_pk_mad_i16", mad::<i16, i16>).form(Packed);
    t.vector(Vop3p, 1, "v_pk_mul_lo_u16", u16::wrapping_mul).form(Packed);
    t.vector(Vop3p, 2, "v_pk_add_i16", add::<i16>).form(Packed);
    t.vector(Vop3p, 3, "v_pk_sub_i16", sub::<i16>).form(Packed);
    t.vector(Vop3p, 4, "v_pk_lshlrev_b16", shift_left).form(Packed);
    t.vector(Vop3p, 5, "v_pk_lshrrev_b16", shift_right).form(Packed);
    t.vector(Vop3p, 6, "v_pk_ashrrev_i16", shift_signed).form(Packed);
    t.vector(Vop3p, 7, "v_pk_max_i16", i16::max).form(Packed);
    t.vector(Vop3p, 8, "v_pk_min_i16", i16::min).form(Packed);
    t.vector(Vop3p, 9, "v_pk_mad_u16", mad::<u16, u16>).form(Packed);
    t.vector(Vop3p, 10, "v_pk_add_u16", add::<u16>).form(Packed);
    t.vector(Vop3p, 11, "v_pk_sub_u16", sub::<u16>).form(Packed);
    t.vector(Vop3p, 12, "v_pk_max_u16", u16::max).form(Packed);
    t.vector(Vop3p, 13, "v_pk_min_u16", u16::min).form(Packed);
}

fn dot2<T: Into<i64> + Copy, Sum: Into<i64>>(a: [T; 2], b: [T; 2], c: Sum) -> Exact<Sum> {
    exact(a[0].into() * b[0].into() + a[1].into() * b[1].into() + c.into())
}

fn signed_dot<const BITS: u32>(a: i32, b: i32, c: i32) -> Exact<i32> {
    let element = |of: i32, n: u32| signed_field((of >> (n * BITS)).into(), BITS);
    exact((0..32 / BITS).map(|n| element(a, n) * element(b, n)).sum::<i64>() + i64::from(c))
}

fn unsigned_dot<const BITS: u32>(a: u32, b: u32, c: u32) -> Exact<u32> {
    let element = |of: u32, n| i64::from(of >> (n * BITS)) & ones(BITS) as i64;
    exact((0..32 / BITS).map(|n| element(a, n) * element(b, n)).sum::<i64>() + i64::from(c))
}

#[rustfmt::skip]
fn dot_products(t: &mut Table) {
    t.vector(Vop3p, 38, "v_dot2_i32_i16", dot2::<i16, i32>);
    t.vector(Vop3p, 39, "v_dot2_u32_u16", dot2::<u16, u32>);
    t.vector(Vop3p, 40, "v_dot4_i32_i8", signed_dot::<8>);
    t.vector(Vop3p, 41, "v_dot4_u32_u8", unsigned_dot::<8>);
    t.vector(Vop3p, 42, "v_dot8_i32_i4", signed_dot::<4>);
    t.vector(Vop3p, 43, "v_dot8_u32_u4", unsigned_dot::<4>);
    t.vector(Vop2, 56, "v_dot2c_i32_i16", |a: [i16; 2], b: [i16; 2], Old(c): Old<i32>| dot2(a, b, c)).on(SINCE_GFX90A);
    t.vector(Vop2, 57, "v_dot4c_i32_i8", |a: i32, b: i32, Old(c): Old<i32>| signed_dot::<8>(a, b, c)).on(SINCE_GFX90A);
    t.vector(Vop2, 58, "v_dot8c_i32_i4", |a: i32, b: i32, Old(c): Old<i32>| signed_dot::<4>(a, b, c)).on(SINCE_GFX90A);
}
