//! Scalar arithmetic, control flow and scalar memory.

use super::Format::{Smem, Sop1, Sop2, Sopc, Sopk, Sopp};
use super::integer::{first_high_bit, first_low_bit, first_unlike_sign, ones, signed_field};
use super::{Branch, Control, Meaning, Table};
use crate::signature::{Constant, Old};

pub(super) fn rows(t: &mut Table) {
    arithmetic(t);
    bits(t);
    comparisons(t);
    control(t);
}

/// Most opcodes set SCC if their result is not zero.
fn tested<T: Default + PartialEq>(result: T) -> (T, bool) {
    let is_set = result != T::default();
    (result, is_set)
}

#[rustfmt::skip]
fn arithmetic(t: &mut Table) {
    t.scalar(Sop2, 0, "s_add_u32", u32::overflowing_add);
    t.scalar(Sop2, 1, "s_sub_u32", u32::overflowing_sub);
    t.scalar(Sop2, 2, "s_add_i32", i32::overflowing_add);
    t.scalar(Sop2, 3, "s_sub_i32", i32::overflowing_sub);
    t.scalar(Sop2, 4, "s_addc_u32", u32::carrying_add);
    t.scalar(Sop2, 5, "s_subb_u32", u32::borrowing_sub);
    t.scalar(Sop2, 6, "s_min_i32", |a: i32, b: i32| (a.min(b), a < b));
    t.scalar(Sop2, 7, "s_min_u32", |a: u32, b: u32| (a.min(b), a < b));
    t.scalar(Sop2, 8, "s_max_i32", |a: i32, b: i32| (a.max(b), a > b));
    t.scalar(Sop2, 9, "s_max_u32", |a: u32, b: u32| (a.max(b), a > b));
    t.scalar(Sop2, 10, "s_cselect_b32", |a: u32, b: u32, scc: bool| if scc { a } else { b });
    t.scalar(Sop2, 11, "s_cselect_b64", |a: u64, b: u64, scc: bool| if scc { a } else { b });
    t.scalar(Sop2, 36, "s_mul_i32", i32::wrapping_mul);
    t.scalar(Sop2, 42, "s_absdiff_i32", |a: i32, b: i32| tested(a.wrapping_sub(b).wrapping_abs()));
    t.scalar(Sop2, 44, "s_mul_hi_u32", |a: u32, b: u32| a.carrying_mul(b, 0).1);
    t.scalar(Sop2, 45, "s_mul_hi_i32", |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32);
    for shift in 1..=4 {
        t.scalar(Sop2, 45 + shift, &format!("s_lshl{shift}_add_u32"), move |a: u32, b: u32| {
            let sum = (u64::from(a) << shift) + u64::from(b);
            (sum as u32, sum >> 32 != 0)
        });
    }
    t.scalar(Sop1, 0, "s_mov_b32", |a: u32| a);
    t.scalar(Sop1, 1, "s_mov_b64", |a: u64| a);
    t.scalar(Sop1, 2, "s_cmov_b32", |a: u32, Old(d): Old<u32>, scc: bool| if scc { a } else { d });
    t.scalar(Sop1, 3, "s_cmov_b64", |a: u64, Old(d): Old<u64>, scc: bool| if scc { a } else { d });
    t.scalar(Sop1, 22, "s_sext_i32_i8", |a: i32| i32::from(a as i8));
    t.scalar(Sop1, 23, "s_sext_i32_i16", |a: i32| i32::from(a as i16));
    t.scalar(Sop1, 48, "s_abs_i32", |a: i32| tested(a.wrapping_abs()));
    t.scalar(Sopk, 0, "s_movk_i32", |Constant(k): Constant<i16>| i32::from(k));
    t.scalar(Sopk, 14, "s_addk_i32", |Old(d): Old<i32>, Constant(k): Constant<i16>| d.overflowing_add(k.into()));
    t.scalar(Sopk, 15, "s_mulk_i32", |Old(d): Old<i32>, Constant(k): Constant<i16>| d.wrapping_mul(k.into()));
}

type Logic = fn(u64, u64) -> u64;

#[rustfmt::skip]
fn bits(t: &mut Table) {
    let logic: [(&str, Logic); 8] = [
        ("and", |a, b| a & b), ("or", |a, b| a | b), ("xor", |a, b| a ^ b),
        ("andn2", |a, b| a & !b), ("orn2", |a, b| a | !b),
        ("nand", |a, b| !(a & b)), ("nor", |a, b| !(a | b)), ("xnor", |a, b| !(a ^ b)),
    ];
    for (n, (name, f)) in (0..).zip(logic) {
        t.scalar(Sop2, 12 + 2 * n, &format!("s_{name}_b32"), move |a: u32, b: u32| tested(f(a.into(), b.into()) as u32));
        t.scalar(Sop2, 13 + 2 * n, &format!("s_{name}_b64"), move |a: u64, b: u64| tested(f(a, b)));
        t.row(Sop1, 32 + n, &format!("s_{name}_saveexec_b64"), Meaning::Control(Control::SaveExec(f)));
    }
    t.scalar(Sop2, 28, "s_lshl_b32", |a: u32, b: u32| tested(a.wrapping_shl(b)));
    t.scalar(Sop2, 29, "s_lshl_b64", |a: u64, b: u32| tested(a.wrapping_shl(b)));
    t.scalar(Sop2, 30, "s_lshr_b32", |a: u32, b: u32| tested(a.wrapping_shr(b)));
    t.scalar(Sop2, 31, "s_lshr_b64", |a: u64, b: u32| tested(a.wrapping_shr(b)));
    t.scalar(Sop2, 32, "s_ashr_i32", |a: i32, b: u32| tested(a.wrapping_shr(b)));
    t.scalar(Sop2, 33, "s_ashr_i64", |a: i64, b: u32| tested(a.wrapping_shr(b)));
    t.scalar(Sop2, 34, "s_bfm_b32", |a: u32, b: u32| (ones(a & 31) as u32).wrapping_shl(b));
    t.scalar(Sop2, 35, "s_bfm_b64", |a: u32, b: u32| ones(a & 63).wrapping_shl(b));
    t.scalar(Sop2, 37, "s_bfe_u32", |a: u32, b: u32| tested(a.wrapping_shr(b) & ones(b >> 16 & 127) as u32));
    t.scalar(Sop2, 38, "s_bfe_i32", |a: i32, b: u32| tested(signed_field(a.wrapping_shr(b).into(), b >> 16 & 127) as i32));
    t.scalar(Sop2, 39, "s_bfe_u64", |a: u64, b: u32| tested(a.wrapping_shr(b) & ones(b >> 16 & 127)));
    t.scalar(Sop2, 40, "s_bfe_i64", |a: i64, b: u32| tested(signed_field(a.wrapping_shr(b), b >> 16 & 127)));
    t.scalar(Sop2, 50, "s_pack_ll_b32_b16", |a: u32, b: u32| a & 0xffff | b << 16);
    t.scalar(Sop2, 51, "s_pack_lh_b32_b16", |a: u32, b: u32| a & 0xffff | b & !0xffff);
    t.scalar(Sop2, 52, "s_pack_hh_b32_b16", |a: u32, b: u32| a >> 16 | b & !0xffff);
    t.scalar(Sop1, 4, "s_not_b32", |a: u32| tested(!a));
    t.scalar(Sop1, 5, "s_not_b64", |a: u64| tested(!a));
    t.scalar(Sop1, 8, "s_brev_b32", u32::reverse_bits);
    t.scalar(Sop1, 9, "s_brev_b64", u64::reverse_bits);
    t.scalar(Sop1, 10, "s_bcnt0_i32_b32", |a: u32| tested(a.count_zeros()));
    t.scalar(Sop1, 11, "s_bcnt0_i32_b64", |a: u64| tested(a.count_zeros()));
    t.scalar(Sop1, 12, "s_bcnt1_i32_b32", |a: u32| tested(a.count_ones()));
    t.scalar(Sop1, 13, "s_bcnt1_i32_b64", |a: u64| tested(a.count_ones()));
    t.scalar(Sop1, 16, "s_ff1_i32_b32", |a: u32| first_low_bit(a.into()));
    t.scalar(Sop1, 17, "s_ff1_i32_b64", first_low_bit);
    t.scalar(Sop1, 18, "s_flbit_i32_b32", |a: u32| first_high_bit(u64::from(a) << 32));
    t.scalar(Sop1, 19, "s_flbit_i32_b64", first_high_bit);
    t.scalar(Sop1, 20, "s_flbit_i32", first_unlike_sign);
    t.scalar(Sop1, 21, "s_flbit_i32_i64", |a: i64| first_high_bit((a ^ a >> 63) as u64));
    t.scalar(Sop1, 24, "s_bitset0_b32", |a: u32, Old(d): Old<u32>| d & !(1 << (a & 31)));
    t.scalar(Sop1, 25, "s_bitset0_b64", |a: u32, Old(d): Old<u64>| d & !(1 << (a & 63)));
    t.scalar(Sop1, 26, "s_bitset1_b32", |a: u32, Old(d): Old<u32>| d | 1 << (a & 31));
    t.scalar(Sop1, 27, "s_bitset1_b64", |a: u32, Old(d): Old<u64>| d | 1 << (a & 63));
}

type Comparison = fn(&i64, &i64) -> bool;

#[rustfmt::skip]
fn comparisons(t: &mut Table) {
    let comparisons: [(&str, Comparison); 6] =
        [("eq", i64::eq), ("lg", i64::ne), ("gt", i64::gt), ("ge", i64::ge), ("lt", i64::lt), ("le", i64::le)];
    for (n, (name, f)) in (0..).zip(comparisons) {
        t.scalar(Sopc, n, &format!("s_cmp_{name}_i32"), move |a: i32, b: i32| f(&a.into(), &b.into()));
        t.scalar(Sopc, 6 + n, &format!("s_cmp_{name}_u32"), move |a: u32, b: u32| f(&a.into(), &b.into()));
        t.scalar(Sopk, 2 + n, &format!("s_cmpk_{name}_i32"), move |Old(a): Old<i32>, Constant(k): Constant<i16>| f(&a.into(), &k.into()));
        t.scalar(Sopk, 8 + n, &format!("s_cmpk_{name}_u32"), move |Old(a): Old<u32>, Constant(k): Constant<u16>| f(&a.into(), &k.into()));
    }
    t.scalar(Sopc, 12, "s_bitcmp0_b32", |a: u32, b: u32| a.wrapping_shr(b) & 1 == 0);
    t.scalar(Sopc, 13, "s_bitcmp1_b32", |a: u32, b: u32| a.wrapping_shr(b) & 1 == 1);
    t.scalar(Sopc, 14, "s_bitcmp0_b64", |a: u64, b: u32| a.wrapping_shr(b) & 1 == 0);
    t.scalar(Sopc, 15, "s_bitcmp1_b64", |a: u64, b: u32| a.wrapping_shr(b) & 1 == 1);
    t.scalar(Sopc, 18, "s_cmp_eq_u64", |a: u64, b: u64| a == b);
    t.scalar(Sopc, 19, "s_cmp_lg_u64", |a: u64, b: u64| a != b);
}

fn control(t: &mut Table) {
    for (format, number, name, control) in [
        (Sopp, 0, "s_nop", Control::Hint),
        (Sopp, 1, "s_endpgm", Control::End),
        (Sopp, 2, "s_branch", Control::Branch(Branch::Always)),
        (Sopp, 4, "s_cbranch_scc0", Control::Branch(Branch::Scc(false))),
        (Sopp, 5, "s_cbranch_scc1", Control::Branch(Branch::Scc(true))),
        (Sopp, 6, "s_cbranch_vccz", Control::Branch(Branch::VccIsZero(true))),
        (Sopp, 7, "s_cbranch_vccnz", Control::Branch(Branch::VccIsZero(false))),
        (Sopp, 8, "s_cbranch_execz", Control::Branch(Branch::ExecIsZero(true))),
        (Sopp, 9, "s_cbranch_execnz", Control::Branch(Branch::ExecIsZero(false))),
        (Sopp, 10, "s_barrier", Control::Barrier),
        (Sopp, 12, "s_waitcnt", Control::Hint),
        (Sopp, 14, "s_sleep", Control::Sleep),
        (Sopp, 15, "s_setprio", Control::Hint),
        (Sopp, 16, "s_sendmsg", Control::Message),
        (Sopp, 18, "s_trap", Control::Trap),
        (Sopp, 28, "s_set_gpr_idx_off", Control::IndexingOff),
        (Sopc, 17, "s_set_gpr_idx_on", Control::IndexingOn),
        (Sop1, 28, "s_getpc_b64", Control::GetPc),
        (Sop1, 29, "s_setpc_b64", Control::SetPc),
        (Sop1, 30, "s_swappc_b64", Control::SwapPc),
        (Sop1, 42, "s_movrels_b32", Control::MoveFromRelative(1)),
        (Sop1, 43, "s_movrels_b64", Control::MoveFromRelative(2)),
        (Sop1, 44, "s_movreld_b32", Control::MoveToRelative(1)),
        (Sop1, 45, "s_movreld_b64", Control::MoveToRelative(2)),
        (Sopk, 17, "s_getreg_b32", Control::GetRegister),
        (Sopk, 18, "s_setreg_b32", Control::SetRegister),
        (Sopk, 20, "s_setreg_imm32_b32", Control::SetRegisterToLiteral),
        (Smem, 36, "s_memtime", Control::Clock(crate::model::SHADER_MHZ)),
        (Smem, 37, "s_memrealtime", Control::Clock(100)),
    ] {
        t.row(format, number, name, Meaning::Control(control));
    }
    for (number, suffix) in (0..).zip(["", "x2", "x4", "x8", "x16"]) {
        t.row(Smem, number, &format!("s_load_dword{suffix}"), Meaning::ScalarLoad(1 << number));
    }
}
