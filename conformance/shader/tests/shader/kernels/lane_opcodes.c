// Moves between lanes, and the SDWA and DPP forms, beside what they mean in C.

#include "case.h"

// The input `i` of a lane of this wave.
#define OF(other) ((u32)in[item - lane + (other)].a)
#define ROW (lane & ~15)
#define COLUMN (lane & 15)
#define IS_ACTIVE(other) (in[item - lane + (other)].c % 4 != 0)

// A quarter of the lanes sit out.
#define SOME(name, gpu, host) VECTOR_CASE(name, u64 d = 0; if (c % 4 != 0) d = (u32)ON(gpu, host); d)
#define FROM(other, otherwise) ((u32)(other) < 64 && IS_ACTIVE(other) ? OF(other) : otherwise)
#define DPP(name, control, other)                                                                  \
    SOME(name, __builtin_amdgcn_update_dpp(j, i, control, 15, 15, 0), FROM(other, j))              \
    SOME(name##_masked, __builtin_amdgcn_update_dpp(j, i, control, 0xd, 0x7, 1), lane / 16 == 1 || COLUMN >= 12 ? j : FROM(other, 0))
DPP(quad, 0x1b, lane ^ 3)
DPP(row_left, 0x103, COLUMN < 13 ? lane + 3 : 64)
DPP(row_right, 0x115, COLUMN >= 5 ? lane - 5 : 64)
DPP(row_rotate, 0x122, ROW + (lane - 2) % 16)
DPP(wave_left, 0x130, lane + 1)
DPP(wave_rotate_left, 0x134, (lane + 1) % 64)
DPP(wave_right, 0x138, lane - 1)
DPP(wave_rotate_right, 0x13c, (lane - 1) % 64)
DPP(mirror, 0x140, ROW + 15 - COLUMN)
DPP(half_mirror, 0x141, (lane & ~7) + 7 - lane % 8)
DPP(broadcast_15, 0x142, ROW - 1)
DPP(broadcast_31, 0x143, lane < 32 ? 64 : 31)
#ifndef __gfx906__
DPP(row_broadcast, 0x156, ROW + 6)
#endif
SOME(pull, __builtin_amdgcn_ds_bpermute(j, i), FROM(j / 4 % 64, 0))
SOME(swizzle_quad, __builtin_amdgcn_ds_swizzle(i, 0x8000 | 0xb1), FROM(lane ^ 1, 0))
SOME(swizzle_bits, __builtin_amdgcn_ds_swizzle(i, 0x1c | 1 << 5 | 8 << 10), FROM((lane & 0x3c | 1) ^ 8, 0))
SOME(first_lane, __builtin_amdgcn_readfirstlane(i), ({ u32 n = 0; while (!IS_ACTIVE(n)) n++; OF(n); }))
SOME(rank, ({ u64 mask = __builtin_amdgcn_ballot_w64(1); __builtin_amdgcn_mbcnt_hi(mask >> 32, __builtin_amdgcn_mbcnt_lo(mask, j)); }),
     ({ for (u32 n = 0; n < lane; n++) j += IS_ACTIVE(n); j; }))
VECTOR_CASE(push, (u32)ON(__builtin_amdgcn_ds_permute(4 * (lane + 5), i), OF((lane - 5) % 64)))
VECTOR_CASE(read_lane, (u32)ON(__builtin_amdgcn_readlane(i, 41), OF(41)))
VECTOR_CASE(write_lane, ON(({ __asm("v_writelane_b32 %0, 17, 50" : "+v"(i)); i; }), lane == 50 ? 17 : i))
// Under indexing, `v40` stands for `v41`.
VECTOR_CASE(indexed_lanes, ON(({ __asm("v_mov_b32 v41, %0\ns_set_gpr_idx_on 1, gpr_idx(SRC0,DST)\nv_readlane_b32 s40, v40, 41\n"
                                       "v_writelane_b32 v40, s40, 50\ns_set_gpr_idx_off\nv_mov_b32 %0, v41"
                                       : "+v"(i) :: "v40", "v41", "s40", "m0"); i; }), lane == 50 ? OF(41) : i))
VECTOR_CASE(swap, ON(({ __asm("v_swap_b32 %0, %1" : "+v"(i), "+v"(j)); mix(i, j); }), mix(j, i)))

#define FORM(name, text, meaning) VECTOR_CASE(name, ON(({ __asm(text : "+v"(l) : "v"(i), "v"(j) : "vcc"); l; }), (u32)(meaning)))
FORM(sdwa_pad, "v_add_u32_sdwa %0, sext(%1), %2 dst_sel:BYTE_2 dst_unused:UNUSED_PAD src0_sel:BYTE_1 src1_sel:WORD_1", (u8)((i8)(i >> 8) + (j >> 16)) << 16)
FORM(sdwa_extend, "v_sub_u32_sdwa %0, %1, sext(%2) dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_3 src1_sel:WORD_0", (i8)((i >> 24) - (i16)j) * 256)
FORM(sdwa_preserve, "v_xor_b32_sdwa %0, %1, %2 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:DWORD src1_sel:BYTE_0", (u16)l | (i ^ (u8)j) << 16)
FORM(sdwa_compare, "v_cmp_lt_i32_sdwa vcc, sext(%1), sext(%2) src0_sel:BYTE_2 src1_sel:BYTE_0\nv_cndmask_b32 %0, %0, %1, vcc", (i8)(i >> 16) < (i8)j ? i : l)
FORM(sdwa_pair, "v_sat_pk_u8_i16_sdwa %0, %1 dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:WORD_1", CLAMP((i32)i >> 16, 0, 255))
FORM(high_halves, "v_mad_u16 %0, %1, %2, %1 op_sel:[1,0,0,1]", (u16)l | ((i >> 16) * j + i) << 16)
FORM(dpp_sum, "v_add_u32_dpp %0, %1, %2 row_shr:1 row_mask:0xf bank_mask:0xf", COLUMN ? OF(lane - 1) + j : l)
#ifndef __gfx906__
VECTOR_CASE(accumulators, ON(({ __asm("v_accvgpr_write_b32 a0, %1\nv_accvgpr_mov_b32 a1, a0\nv_accvgpr_read_b32 %0, a1" : "=v"(l) : "v"(i) : "a0", "a1"); l; }), i))
#endif
