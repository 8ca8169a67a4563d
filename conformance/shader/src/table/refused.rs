//! The names of the matrix, image and global wave sync opcodes, which do not run.

use crate::Model;

/// From number 64 on. A dash is a number that is no matrix opcode.
const GFX90A_MATRIX: &str = "\
    f32_32x32x1f32 f32_16x16x1f32 f32_4x4x1f32 - f32_32x32x2f32 f32_16x16x4f32 - - \
    f32_32x32x4f16 f32_16x16x4f16 f32_4x4x4f16 - f32_32x32x8f16 f32_16x16x16f16 - - \
    i32_32x32x4i8 i32_16x16x4i8 i32_4x4x4i8 - i32_32x32x8i8 i32_16x16x16i8 - - \
    - - - - - - - - \
    - - - f32_32x32x4bf16_1k f32_16x16x4bf16_1k f32_4x4x4bf16_1k f32_32x32x8bf16_1k \
    f32_16x16x16bf16_1k f32_32x32x2bf16 f32_16x16x2bf16 - f32_4x4x2bf16 f32_32x32x4bf16 \
    f32_16x16x8bf16 f64_16x16x4f64 f64_4x4x4f64";

/// From number 62 on. A star marks a sparse one.
const GFX942_MATRIX: &str = "\
    f32_16x16x8_xf32 f32_32x32x4_xf32 \
    f32_32x32x1_2b_f32 f32_16x16x1_4b_f32 f32_4x4x1_16b_f32 - f32_32x32x2_f32 f32_16x16x4_f32 - - \
    f32_32x32x4_2b_f16 f32_16x16x4_4b_f16 f32_4x4x4_16b_f16 - f32_32x32x8_f16 f32_16x16x16_f16 - - \
    i32_32x32x4_2b_i8 i32_16x16x4_4b_i8 i32_4x4x4_16b_i8 - - - i32_32x32x16_i8 i32_16x16x32_i8 \
    - - - - - f32_32x32x4_2b_bf16 f32_16x16x4_4b_bf16 f32_4x4x4_16b_bf16 \
    f32_32x32x8_bf16 f32_16x16x16_bf16 *f32_16x16x32_f16 - *f32_32x32x16_f16 - *f32_16x16x32_bf16 - \
    *f32_32x32x16_bf16 - *i32_16x16x64_i8 - *i32_32x32x32_i8 - f64_16x16x4_f64 f64_4x4x4_4b_f64 \
    f32_16x16x32_bf8_bf8 f32_16x16x32_bf8_fp8 f32_16x16x32_fp8_bf8 f32_16x16x32_fp8_fp8 \
    f32_32x32x16_bf8_bf8 f32_32x32x16_bf8_fp8 f32_32x32x16_fp8_bf8 f32_32x32x16_fp8_fp8 \
    *f32_16x16x64_bf8_bf8 *f32_16x16x64_bf8_fp8 *f32_16x16x64_fp8_bf8 *f32_16x16x64_fp8_fp8 \
    *f32_32x32x32_bf8_bf8 *f32_32x32x32_bf8_fp8 *f32_32x32x32_fp8_bf8 *f32_32x32x32_fp8_fp8";

/// From number 0 on, up to those that sample.
const IMAGE: &str = "\
    load load_mip load_pck load_pck_sgn load_mip_pck load_mip_pck_sgn - - \
    store store_mip store_pck store_mip_pck - - get_resinfo - \
    atomic_swap atomic_cmpswap atomic_add atomic_sub atomic_smin atomic_umin atomic_smax \
    atomic_umax atomic_and atomic_or atomic_xor atomic_inc atomic_dec";

fn nth(names: &'static str, position: u32) -> Option<&'static str> {
    names.split(' ').nth(position as usize).filter(|&name| name != "-")
}

/// The name of a VOP3P opcode, if it multiplies matrices.
pub(crate) fn matrix(model: Model, number: u32) -> Option<String> {
    let shape = match model {
        Model::Gfx906 => None,
        Model::Gfx90a => nth(GFX90A_MATRIX, number.checked_sub(64)?),
        Model::Gfx942 => nth(GFX942_MATRIX, number.checked_sub(62)?),
    }?;
    Some(match shape.strip_prefix('*') {
        Some(shape) => format!("v_smfmac_{shape}"),
        None => format!("v_mfma_{shape}"),
    })
}

/// The name of a MIMG opcode.
pub(crate) fn image(number: u32) -> Option<String> {
    const LEVELS: [&str; 8] = ["", "_cl", "_d", "_d_cl", "_l", "_b", "_b_cl", "_lz"];
    let if_set = |bit: u32, text| if number & bit == 0 { "" } else { text };
    let (compare, level) = (if_set(8, "_c"), LEVELS[number as usize % 8]);
    let name = match number {
        0..32 => nth(IMAGE, number)?.into(),
        66 => "gather4h".into(),
        32..64 => format!("sample{compare}{level}{}", if_set(16, "_o")),
        64..96 => format!("gather4{compare}{level}{}", if_set(16, "_o")),
        96 => "get_lod".into(),
        104..112 => format!("sample{}_cd{}{}", if_set(2, "_c"), if_set(1, "_cl"), if_set(4, "_o")),
        _ => return None,
    };
    Some(format!("image_{name}"))
}

/// The name of a DS opcode, if it is one of global wave sync.
pub(crate) fn global_wave_sync(number: u32) -> Option<String> {
    let name = nth("sema_release_all init sema_v sema_br sema_p barrier", number.checked_sub(152)?);
    name.map(|name| format!("ds_gws_{name}"))
}
