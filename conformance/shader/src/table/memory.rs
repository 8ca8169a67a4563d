//! Loads, stores, atomics and fences of the vector unit.

use aql_core::FenceScope;
use half::{bf16, f16};

use super::Atomic::{CompareSwap, Update};
use super::Format::{Ds, Flat, Global, Mubuf, Scratch};
use super::Half::{High, Low};
use super::{
    Access, Atomic, BEFORE_GFX942, Format, GFX90A, GFX942, Half, Meaning, SINCE_GFX90A, Table,
};
use crate::AtomicWidth::{U32, U64};
use crate::float::{max, min};
use crate::signature::{Function, Input};
use crate::{AtomicWidth, Model};

pub(super) fn rows(t: &mut Table) {
    loads_and_stores(t);
    atomics(t);
    for (number, name, scope, models) in [
        (40, "buffer_wbl2", FenceScope::System, SINCE_GFX90A),
        (41, "buffer_invl2", FenceScope::System, GFX90A),
        (41, "buffer_inv", FenceScope::System, GFX942),
        (62, "buffer_wbinvl1", FenceScope::Agent, BEFORE_GFX942),
        (63, "buffer_wbinvl1_vol", FenceScope::Agent, BEFORE_GFX942),
    ] {
        t.row(Mubuf, number, name, Meaning::Fence(scope)).on(models);
    }
}

/// These formats give an access the same number. Scratch has no atomics.
const SEGMENTS: [(Format, &str); 4] =
    [(Flat, "flat"), (Global, "global"), (Mubuf, "buffer"), (Scratch, "scratch")];

const fn load(bytes: usize, half: Option<Half>) -> Access {
    Access::Load { bytes, is_signed: false, half }
}

const fn load_signed(bytes: usize, half: Option<Half>) -> Access {
    Access::Load { bytes, is_signed: true, half }
}

const fn store(bytes: usize, half: Half) -> Access {
    Access::Store { bytes, half }
}

fn loads_and_stores(t: &mut Table) {
    for (number, name, group_number, group_name, access) in [
        (16, "load_ubyte", 58, "ds_read_u8", load(1, None)),
        (17, "load_sbyte", 57, "ds_read_i8", load_signed(1, None)),
        (18, "load_ushort", 60, "ds_read_u16", load(2, None)),
        (19, "load_sshort", 59, "ds_read_i16", load_signed(2, None)),
        (20, "load_dword", 54, "ds_read_b32", load(4, None)),
        (21, "load_dwordx2", 118, "ds_read_b64", load(8, None)),
        (22, "load_dwordx3", 254, "ds_read_b96", load(12, None)),
        (23, "load_dwordx4", 255, "ds_read_b128", load(16, None)),
        (24, "store_byte", 30, "ds_write_b8", store(1, Low)),
        (25, "store_byte_d16_hi", 84, "ds_write_b8_d16_hi", store(1, High)),
        (26, "store_short", 31, "ds_write_b16", store(2, Low)),
        (27, "store_short_d16_hi", 85, "ds_write_b16_d16_hi", store(2, High)),
        (28, "store_dword", 13, "ds_write_b32", store(4, Low)),
        (29, "store_dwordx2", 77, "ds_write_b64", store(8, Low)),
        (30, "store_dwordx3", 222, "ds_write_b96", store(12, Low)),
        (31, "store_dwordx4", 223, "ds_write_b128", store(16, Low)),
        (32, "load_ubyte_d16", 86, "ds_read_u8_d16", load(1, Some(Low))),
        (33, "load_ubyte_d16_hi", 87, "ds_read_u8_d16_hi", load(1, Some(High))),
        (34, "load_sbyte_d16", 88, "ds_read_i8_d16", load_signed(1, Some(Low))),
        (35, "load_sbyte_d16_hi", 89, "ds_read_i8_d16_hi", load_signed(1, Some(High))),
        (36, "load_short_d16", 90, "ds_read_u16_d16", load(2, Some(Low))),
        (37, "load_short_d16_hi", 91, "ds_read_u16_d16_hi", load(2, Some(High))),
    ] {
        for (format, prefix) in SEGMENTS {
            t.row(format, number, &format!("{prefix}_{name}"), Meaning::Memory(access));
        }
        t.row(Ds, group_number, group_name, Meaning::Memory(access));
    }
    for (number, name, access) in [
        (14, "ds_write2_b32", Access::StoreTwo { bytes: 4, stride: 1 }),
        (15, "ds_write2st64_b32", Access::StoreTwo { bytes: 4, stride: 64 }),
        (78, "ds_write2_b64", Access::StoreTwo { bytes: 8, stride: 1 }),
        (79, "ds_write2st64_b64", Access::StoreTwo { bytes: 8, stride: 64 }),
        (55, "ds_read2_b32", Access::LoadTwo { bytes: 4, stride: 1 }),
        (56, "ds_read2st64_b32", Access::LoadTwo { bytes: 4, stride: 64 }),
        (119, "ds_read2_b64", Access::LoadTwo { bytes: 8, stride: 1 }),
        (120, "ds_read2st64_b64", Access::LoadTwo { bytes: 8, stride: 64 }),
        (61, "ds_swizzle_b32", Access::Swizzle),
        (62, "ds_permute_b32", Access::Permute),
        (63, "ds_bpermute_b32", Access::BackwardPermute),
    ] {
        t.row(Ds, number, name, Meaning::Memory(access));
    }
}

/// Applies a function of two values to their bits.
fn typed<T: Input>(function: impl Function<(T, T)>, old: u64, new: u64) -> u64 {
    function.apply(|at| [old, new][at], false).0
}

fn add_f16_pairs(a: [f16; 2], b: [f16; 2]) -> [f16; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

fn add_bf16_pairs(a: [u16; 2], b: [u16; 2]) -> [u16; 2] {
    [0, 1].map(|n| (bf16::from_bits(a[n]) + bf16::from_bits(b[n])).to_bits())
}

/// In global memory, a bit of the instruction says whether the old value is returned.
fn global_atomic(t: &mut Table, number: u32, name: &str, row: AtomicRow) {
    let (width, operation, models) = row;
    for (format, prefix) in &SEGMENTS[..3] {
        let meaning = Meaning::Memory(Access::Atomic { width, operation, returns: false });
        t.row(*format, number, &format!("{prefix}_atomic_{name}"), meaning).on(models);
    }
}

/// In group memory, each has one number that returns the old value and may have one that does not.
fn group_atomic(t: &mut Table, numbers: [Option<u32>; 2], name: &str, ty: &str, row: AtomicRow) {
    let (width, operation, models) = row;
    for (number, (returns, infix)) in numbers.into_iter().zip([(false, ""), (true, "_rtn")]) {
        let meaning = Meaning::Memory(Access::Atomic { width, operation, returns });
        if let Some(number) = number {
            t.row(Ds, number, &format!("ds_{name}{infix}_{ty}"), meaning).on(models);
        }
    }
}

type AtomicRow = (AtomicWidth, Atomic, &'static [Model]);

#[rustfmt::skip]
fn atomics(t: &mut Table) {
    for (width, bits, suffix, global, group) in [(U32, 32, "", 64, 0), (U64, 64, "_x2", 96, 64)] {
        let [signed_min, signed_max] = match width {
            U32 => [Update(|a, b| typed(i32::min, a, b)), Update(|a, b| typed(i32::max, a, b))],
            U64 => [Update(|a, b| typed(i64::min, a, b)), Update(|a, b| typed(i64::max, a, b))],
        };
        for (number, name, group_number, group_name, letter, operation) in [
            (0, "swap", 13, "wrxchg", 'b', Update(|_, b| b)),
            (1, "cmpswap", 16, "cmpst", 'b', CompareSwap),
            (2, "add", 0, "add", 'u', Update(u64::wrapping_add)),
            (3, "sub", 1, "sub", 'u', Update(u64::wrapping_sub)),
            (4, "smin", 5, "min", 'i', signed_min),
            (5, "umin", 7, "min", 'u', Update(u64::min)),
            (6, "smax", 6, "max", 'i', signed_max),
            (7, "umax", 8, "max", 'u', Update(u64::max)),
            (8, "and", 9, "and", 'b', Update(|a, b| a & b)),
            (9, "or", 10, "or", 'b', Update(|a, b| a | b)),
            (10, "xor", 11, "xor", 'b', Update(|a, b| a ^ b)),
            (11, "inc", 3, "inc", 'u', Update(|a, limit| if a >= limit { 0 } else { a + 1 })),
            (12, "dec", 4, "dec", 'u', Update(|a, limit| if a == 0 || a > limit { limit } else { a - 1 })),
        ] {
            let row = (width, operation, Model::ALL);
            // A swap that returns nothing is a store.
            let numbers = [(name != "swap").then_some(group + group_number), Some(group + group_number + 32)];
            global_atomic(t, global + number, &format!("{name}{suffix}"), row);
            group_atomic(t, numbers, group_name, &format!("{letter}{bits}"), row);
        }
    }

    let add_f32 = Update(|a, b| typed(|a: f32, b: f32| a + b, a, b));
    let min_f32 = Update(|a, b| typed(min::<f32>, a, b));
    let max_f32 = Update(|a, b| typed(max::<f32>, a, b));
    let add_f64 = Update(|a, b| typed(|a: f64, b: f64| a + b, a, b));
    let min_f64 = Update(|a, b| typed(min::<f64>, a, b));
    let max_f64 = Update(|a, b| typed(max::<f64>, a, b));
    let add_f16 = Update(|a, b| typed(add_f16_pairs, a, b));
    let add_bf16 = Update(|a, b| typed(add_bf16_pairs, a, b));
    global_atomic(t, 77, "add_f32", (U32, add_f32, SINCE_GFX90A));
    global_atomic(t, 78, "pk_add_f16", (U32, add_f16, SINCE_GFX90A));
    global_atomic(t, 79, "add_f64", (U64, add_f64, SINCE_GFX90A));
    global_atomic(t, 80, "min_f64", (U64, min_f64, SINCE_GFX90A));
    global_atomic(t, 81, "max_f64", (U64, max_f64, SINCE_GFX90A));
    global_atomic(t, 82, "pk_add_bf16", (U32, add_bf16, GFX942));
    for (numbers, name, ty, row) in [
        ([21, 53], "add", "f32", (U32, add_f32, Model::ALL)),
        ([18, 50], "min", "f32", (U32, min_f32, Model::ALL)),
        ([19, 51], "max", "f32", (U32, max_f32, Model::ALL)),
        ([92, 124], "add", "f64", (U64, add_f64, SINCE_GFX90A)),
        ([82, 114], "min", "f64", (U64, min_f64, Model::ALL)),
        ([83, 115], "max", "f64", (U64, max_f64, Model::ALL)),
        ([23, 183], "pk_add", "f16", (U32, add_f16, GFX942)),
        ([24, 184], "pk_add", "bf16", (U32, add_bf16, GFX942)),
    ] {
        group_atomic(t, numbers.map(Some), name, ty, row);
    }
    // Three of those combinations do not exist.
    t.0.remove(&(Mubuf, 82));
    for number in [77, 78] {
        for opcode in t.0.entry((Flat, number)).or_default() {
            opcode.on(GFX942);
        }
    }
}
