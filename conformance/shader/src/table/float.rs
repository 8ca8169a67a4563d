//! Vector arithmetic on floats, and conversions.

use half::f16;

use super::Form::{Halves, Mixed, Packed, Unflushed};
use super::Format::{Vop1, Vop2, Vop3, Vop3p};
use super::{ALL_BUT_GFX90A, BEFORE_GFX942, GFX90A, GFX942, SINCE_GFX90A, Table};
use crate::float::{
    Float, cos_turns, div_fixup, div_fmas, div_scale, fract, frexp, half_toward_zero, ldexp, mad,
    max, median, min, sin_turns, trig_preop,
};
use crate::signature::{Constant, Old};

pub(super) fn rows(t: &mut Table) {
    functions(t);
    halves(t);
    singles(t);
    doubles(t);
    conversions(t);
}

type Function = fn(f64) -> f64;

/// Functions of one value, with their numbers for half, single and double.
fn functions(t: &mut Table) {
    let exact: [(&str, [u32; 3], Function); 5] = [
        ("trunc", [70, 28, 23], f64::trunc),
        ("ceil", [69, 29, 24], f64::ceil),
        ("rndne", [71, 30, 25], f64::round_ties_even),
        ("floor", [68, 31, 26], f64::floor),
        ("frexp_mant", [66, 52, 49], |a| frexp(a).0),
    ];
    for (name, [half, single, double], f) in exact {
        t.vector(Vop1, half, &format!("v_{name}_f16"), move |a: f16| f16::narrow(f(a.into())));
        t.vector(Vop1, single, &format!("v_{name}_f32"), move |a: f32| f(a.into()) as f32);
        t.vector(Vop1, double, &format!("v_{name}_f64"), f);
    }

    // A GPU only approximates these. Its single-precision forms flush denormals in every mode.
    let approximate: [(&str, u32, u32, Option<u32>, Function); 5] = [
        ("rcp", 61, 34, Some(37), f64::recip),
        ("rsq", 63, 36, Some(38), |a| a.sqrt().recip()),
        ("sqrt", 62, 39, Some(40), f64::sqrt),
        ("exp", 65, 32, None, f64::exp2),
        ("log", 64, 33, None, f64::log2),
    ];
    for (name, half, single, double, f) in approximate {
        let flushing = move |a: f32| (f(a.flushed().into()) as f32).flushed();
        t.vector(Vop1, half, &format!("v_{name}_f16"), move |a: f16| f16::narrow(f(a.into())));
        t.vector(Vop1, single, &format!("v_{name}_f32"), flushing);
        if let Some(double) = double {
            t.vector(Vop1, double, &format!("v_{name}_f64"), f);
        }
    }
}

fn dot2(a: [f16; 2], b: [f16; 2], c: f32) -> f32 {
    (a[0].wide() * b[0].wide() + a[1].wide() * b[1].wide() + c.wide()) as f32
}

/// gfx90a flushes the denormals of a dot product in every mode.
fn flushed_dot2(a: [f16; 2], b: [f16; 2], c: f32) -> f32 {
    dot2(a.map(f16::flushed), b.map(f16::flushed), c.flushed()).flushed()
}

#[rustfmt::skip]
fn halves(t: &mut Table) {
    t.vector(Vop2, 31, "v_add_f16", |a: f16, b: f16| a + b);
    t.vector(Vop2, 32, "v_sub_f16", |a: f16, b: f16| a - b);
    t.vector(Vop2, 33, "v_subrev_f16", |a: f16, b: f16| b - a);
    t.vector(Vop2, 34, "v_mul_f16", |a: f16, b: f16| a * b);
    t.vector(Vop2, 35, "v_mac_f16", |a: f16, b: f16, Old(c): Old<f16>| mad(a, b, c));
    t.vector(Vop2, 36, "v_madmk_f16", |a: f16, Constant(b): Constant<f16>, c: f16| mad(a, b, c));
    t.vector(Vop2, 37, "v_madak_f16", |a: f16, b: f16, Constant(c): Constant<f16>| mad(a, b, c));
    t.vector(Vop3, 490, "v_mad_legacy_f16", mad::<f16>);
    t.vector(Vop3, 515, "v_mad_f16", mad::<f16>).form(Halves);
    t.vector(Vop3, 518, "v_fma_f16", f16::fma).form(Halves);
    t.vector(Vop2, 45, "v_max_f16", max::<f16>);
    t.vector(Vop2, 46, "v_min_f16", min::<f16>);
    t.vector(Vop3, 500, "v_min3_f16", |a: f16, b: f16, c: f16| min(min(a, b), c)).form(Halves);
    t.vector(Vop3, 503, "v_max3_f16", |a: f16, b: f16, c: f16| max(max(a, b), c)).form(Halves);
    t.vector(Vop3, 506, "v_med3_f16", median::<f16>).form(Halves);
    t.vector(Vop2, 51, "v_ldexp_f16", |a: f16, b: i16| ldexp(a, b.into()));
    t.vector(Vop1, 67, "v_frexp_exp_i16_f16", |a: f16| frexp(a.into()).1 as i16);
    t.vector(Vop1, 72, "v_fract_f16", fract::<f16>);
    t.vector(Vop1, 73, "v_sin_f16", |a: f16| f16::narrow(sin_turns(a.into())));
    t.vector(Vop1, 74, "v_cos_f16", |a: f16| f16::narrow(cos_turns(a.into())));
    t.vector(Vop3, 519, "v_div_fixup_f16", div_fixup::<f16>).form(Halves);
    t.vector(Vop3, 672, "v_pack_b32_f16", |a: f16, b: f16| [a, b]).form(Halves);

    t.vector(Vop3p, 14, "v_pk_fma_f16", f16::fma).form(Packed);
    t.vector(Vop3p, 15, "v_pk_add_f16", |a: f16, b: f16| a + b).form(Packed);
    t.vector(Vop3p, 16, "v_pk_mul_f16", |a: f16, b: f16| a * b).form(Packed);
    t.vector(Vop3p, 17, "v_pk_min_f16", min::<f16>).form(Packed);
    t.vector(Vop3p, 18, "v_pk_max_f16", max::<f16>).form(Packed);
    let fma_to_half = |a: f32, b: f32, c: f32| f16::from_f32(a.mul_add(b, c));
    t.vector(Vop3p, 32, "v_fma_mix_f32", f32::mul_add).form(Mixed { to_high: false });
    t.vector(Vop3p, 33, "v_fma_mixlo_f16", fma_to_half).form(Mixed { to_high: false });
    t.vector(Vop3p, 34, "v_fma_mixhi_f16", fma_to_half).form(Mixed { to_high: true });
    t.vector(Vop3p, 35, "v_dot2_f32_f16", dot2).on(ALL_BUT_GFX90A);
    t.vector(Vop3p, 35, "v_dot2_f32_f16", flushed_dot2).on(GFX90A);
    t.vector(Vop2, 55, "v_dot2c_f32_f16", |a: [f16; 2], b: [f16; 2], Old(c): Old<f32>| dot2(a, b, c)).on(GFX942);
    t.vector(Vop2, 55, "v_dot2c_f32_f16", |a: [f16; 2], b: [f16; 2], Old(c): Old<f32>| flushed_dot2(a, b, c)).on(GFX90A);
}

#[rustfmt::skip]
fn singles(t: &mut Table) {
    t.vector(Vop2, 1, "v_add_f32", |a: f32, b: f32| a + b);
    t.vector(Vop2, 2, "v_sub_f32", |a: f32, b: f32| a - b);
    t.vector(Vop2, 3, "v_subrev_f32", |a: f32, b: f32| b - a);
    t.vector(Vop2, 5, "v_mul_f32", |a: f32, b: f32| a * b);
    t.vector(Vop3, 449, "v_mad_f32", mad::<f32>).on(BEFORE_GFX942);
    t.vector(Vop2, 22, "v_mac_f32", |a: f32, b: f32, Old(c): Old<f32>| mad(a, b, c)).on(BEFORE_GFX942);
    t.vector(Vop2, 23, "v_madmk_f32", |a: f32, Constant(b): Constant<f32>, c: f32| mad(a, b, c)).on(BEFORE_GFX942);
    t.vector(Vop2, 24, "v_madak_f32", |a: f32, b: f32, Constant(c): Constant<f32>| mad(a, b, c)).on(BEFORE_GFX942);
    t.vector(Vop3, 459, "v_fma_f32", f32::mul_add);
    t.vector(Vop2, 59, "v_fmac_f32", |a: f32, b: f32, Old(c): Old<f32>| a.mul_add(b, c));
    t.vector(Vop2, 23, "v_fmamk_f32", |a: f32, Constant(b): Constant<f32>, c: f32| a.mul_add(b, c)).on(GFX942);
    t.vector(Vop2, 24, "v_fmaak_f32", |a: f32, b: f32, Constant(c): Constant<f32>| a.mul_add(b, c)).on(GFX942);
    t.vector(Vop2, 10, "v_min_f32", min::<f32>);
    t.vector(Vop2, 11, "v_max_f32", max::<f32>);
    t.vector(Vop3, 464, "v_min3_f32", |a: f32, b: f32, c: f32| min(min(a, b), c));
    t.vector(Vop3, 467, "v_max3_f32", |a: f32, b: f32, c: f32| max(max(a, b), c));
    t.vector(Vop3, 470, "v_med3_f32", median::<f32>);
    t.vector(Vop3, 648, "v_ldexp_f32", ldexp::<f32>);
    t.vector(Vop1, 51, "v_frexp_exp_i32_f32", |a: f32| frexp(a.into()).1);
    t.vector(Vop1, 27, "v_fract_f32", fract::<f32>);
    t.vector(Vop1, 35, "v_rcp_iflag_f32", |a: f32| a.flushed().recip().flushed());
    t.vector(Vop1, 41, "v_sin_f32", |a: f32| sin_turns(a.into()) as f32);
    t.vector(Vop1, 42, "v_cos_f32", |a: f32| cos_turns(a.into()) as f32);
    t.vector(Vop3, 480, "v_div_scale_f32", div_scale::<f32>);
    t.vector(Vop3, 482, "v_div_fmas_f32", div_fmas::<f32>).form(Unflushed);
    t.vector(Vop3, 478, "v_div_fixup_f32", div_fixup::<f32>);

    t.vector(Vop3p, 48, "v_pk_fma_f32", f32::mul_add).form(Packed).on(SINCE_GFX90A);
    t.vector(Vop3p, 49, "v_pk_mul_f32", |a: f32, b: f32| a * b).form(Packed).on(SINCE_GFX90A);
    t.vector(Vop3p, 50, "v_pk_add_f32", |a: f32, b: f32| a + b).form(Packed).on(SINCE_GFX90A);
}

#[rustfmt::skip]
fn doubles(t: &mut Table) {
    t.vector(Vop3, 640, "v_add_f64", |a: f64, b: f64| a + b);
    t.vector(Vop3, 641, "v_mul_f64", |a: f64, b: f64| a * b);
    t.vector(Vop3, 460, "v_fma_f64", f64::mul_add);
    t.vector(Vop2, 4, "v_fmac_f64", |a: f64, b: f64, Old(c): Old<f64>| a.mul_add(b, c)).on(SINCE_GFX90A);
    t.vector(Vop3, 642, "v_min_f64", min::<f64>);
    t.vector(Vop3, 643, "v_max_f64", max::<f64>);
    t.vector(Vop3, 644, "v_ldexp_f64", ldexp::<f64>);
    t.vector(Vop1, 48, "v_frexp_exp_i32_f64", |a: f64| frexp(a).1);
    t.vector(Vop1, 50, "v_fract_f64", fract::<f64>);
    t.vector(Vop3, 658, "v_trig_preop_f64", trig_preop);
    t.vector(Vop3, 481, "v_div_scale_f64", div_scale::<f64>);
    t.vector(Vop3, 483, "v_div_fmas_f64", div_fmas::<f64>).form(Unflushed);
    t.vector(Vop3, 479, "v_div_fixup_f64", div_fixup::<f64>);
}

/// Like `as`, a conversion to an integer saturates, and gives 0 for a NaN.
#[rustfmt::skip]
fn conversions(t: &mut Table) {
    t.vector(Vop1, 3, "v_cvt_i32_f64", |a: f64| a as i32);
    t.vector(Vop1, 4, "v_cvt_f64_i32", |a: i32| f64::from(a));
    t.vector(Vop1, 5, "v_cvt_f32_i32", |a: i32| a as f32);
    t.vector(Vop1, 6, "v_cvt_f32_u32", |a: u32| a as f32);
    t.vector(Vop1, 7, "v_cvt_u32_f32", |a: f32| a as u32);
    t.vector(Vop1, 8, "v_cvt_i32_f32", |a: f32| a as i32);
    t.vector(Vop1, 10, "v_cvt_f16_f32", f16::from_f32);
    t.vector(Vop1, 11, "v_cvt_f32_f16", f16::to_f32);
    t.vector(Vop1, 12, "v_cvt_rpi_i32_f32", |a: f32| (a.wide() + 0.5).floor() as i32);
    t.vector(Vop1, 13, "v_cvt_flr_i32_f32", |a: f32| a.floor() as i32);
    t.vector(Vop1, 15, "v_cvt_f32_f64", |a: f64| a as f32);
    t.vector(Vop1, 16, "v_cvt_f64_f32", |a: f32| f64::from(a));
    for n in 0..4 {
        t.vector(Vop1, 17 + n, &format!("v_cvt_f32_ubyte{n}"), move |a: u32| f32::from((a >> (8 * n)) as u8));
    }
    t.vector(Vop1, 21, "v_cvt_u32_f64", |a: f64| a as u32);
    t.vector(Vop1, 22, "v_cvt_f64_u32", |a: u32| f64::from(a));
    t.vector(Vop1, 57, "v_cvt_f16_u16", |a: u16| f16::from_f32(a.into()));
    t.vector(Vop1, 58, "v_cvt_f16_i16", |a: i16| f16::from_f32(a.into()));
    t.vector(Vop1, 59, "v_cvt_u16_f16", |a: f16| a.to_f32() as u16);
    t.vector(Vop1, 60, "v_cvt_i16_f16", |a: f16| a.to_f32() as i16);
    t.vector(Vop3, 662, "v_cvt_pkrtz_f16_f32", |a: f32, b: f32| [a, b].map(half_toward_zero));
}
