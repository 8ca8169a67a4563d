// Vector opcodes by name, beside what they mean in C.

#include "case.h"

// The first operand is the destination, which starts as `start`.
#define TEXT(name, text, D, start, s, t, u, ...)                                                        \
    VECTOR_CASE(name, D d = start; ON(({ __asm(text : "+&v"(d) : "v"(s), "v"(t), "v"(u) : "vcc"); d; }), (D)(__VA_ARGS__)))
#define OP1(op, D, s, ...) TEXT(op, #op " %0, %1", D, 0, s, 0, 0, __VA_ARGS__)
#define OP2(op, D, s, t, ...) TEXT(op, #op " %0, %1, %2", D, 0, s, t, 0, __VA_ARGS__)
#define OP3(op, D, s, t, u, ...) TEXT(op, #op " %0, %1, %2, %3", D, 0, s, t, u, __VA_ARGS__)
#define CLAMPED(op, D, s, t, u, ...) TEXT(op, #op " %0, %1, %2, %3 clamp", D, 0, s, t, u, __VA_ARGS__)
#define ADDS_TO(op, D, start, s, t, ...) TEXT(op, #op " %0, %1, %2", D, start, s, t, 0, __VA_ARGS__)

#define COMPARE(name, T, s, t, holds)                                                                   \
    TEXT(v_cmp_##name##_##T, "v_cmp_" #name "_" #T " vcc, %1, %2\nv_cndmask_b32 %0, 0, 1, vcc", u32, 0, s, t, 0, holds) \
    VECTOR_CASE(v_cmpx_##name##_##T, u32 d = 0; u64 saved;                                              \
        ON(({ __asm("s_mov_b64 %1, exec\nv_cmpx_" #name "_" #T " vcc, %2, %3\nv_cndmask_b32 %0, 2, 1, vcc\ns_mov_b64 exec, %1" \
                    : "+&v"(d), "=&s"(saved) : "v"(s), "v"(t) : "vcc"); d; }), (u32)(holds)))
#define ORDERS(T, s, t)                                                                                 \
    COMPARE(f, T, s, t, 0) COMPARE(lt, T, s, t, s < t) COMPARE(eq, T, s, t, s == t)                     \
    COMPARE(le, T, s, t, s <= t) COMPARE(gt, T, s, t, s > t) COMPARE(ge, T, s, t, s >= t)
#define INTEGERS(T) ORDERS(T, (T)a, (T)b) COMPARE(ne, T, (T)a, (T)b, (T)a != (T)b) COMPARE(t, T, (T)a, (T)b, 1)
#define FLOATS(T, s, t)                                                                                 \
    ORDERS(T, s, t) COMPARE(lg, T, s, t, s < t || s > t) COMPARE(o, T, s, t, s == s && t == t)          \
    COMPARE(u, T, s, t, s != s || t != t) COMPARE(nge, T, s, t, !(s >= t)) COMPARE(nlg, T, s, t, !(s < t || s > t)) \
    COMPARE(ngt, T, s, t, !(s > t)) COMPARE(nle, T, s, t, !(s <= t)) COMPARE(neq, T, s, t, s != t)      \
    COMPARE(nlt, T, s, t, !(s < t)) COMPARE(tru, T, s, t, 1)
INTEGERS(i16) INTEGERS(u16) INTEGERS(i32) INTEGERS(u32) INTEGERS(i64) INTEGERS(u64)
FLOATS(f16, h, k) FLOATS(f32, x, y) FLOATS(f64, p, q)

#define MEDIAN(s, t, u) MAX(MIN(s, t), MIN(MAX(s, t), u))
#define THREE(T)                                                                                        \
    OP3(v_min3_##T, T, (T)i, (T)j, (T)l, MIN(MIN((T)i, (T)j), (T)l))                                    \
    OP3(v_max3_##T, T, (T)i, (T)j, (T)l, MAX(MAX((T)i, (T)j), (T)l))                                    \
    OP3(v_med3_##T, T, (T)i, (T)j, (T)l, MEDIAN((T)i, (T)j, (T)l))
THREE(i16) THREE(u16) THREE(i32) THREE(u32)

#define SUM(count, term) ({ i64 sum = 0; for (int n = 0; n < count; n++) sum += term; sum; })
#define PART(value, bits) ((i64)(value >> n * bits & (1 << bits) - 1))
#define SIGNED(value, bits) ((i64)((i32)(value << (32 - bits - n * bits)) >> (32 - bits)))
#define I32(value) CLAMP(value, -0x80000000l, 0x7fffffffl)
#define DOTS(count, bits)                                                                               \
    CLAMPED(v_dot##count##_i32_i##bits, i32, i, j, l, I32((i32)l + SUM(count, SIGNED(i, bits) * SIGNED(j, bits)))) \
    OP3(v_dot##count##_u32_u##bits, u32, i, j, l, l + SUM(count, PART(i, bits) * PART(j, bits)))
#define DOT_TO(count, bits) ADDS_TO(v_dot##count##c_i32_i##bits, u32, l, i, j, l + SUM(count, SIGNED(i, bits) * SIGNED(j, bits)))
DOTS(2, 16) DOTS(4, 8) DOTS(8, 4)
#define SMALL_PAIR(value) ((f16x2){(i8)value, (i8)(value >> 8)})
#define SMALL_DOT ((i8)i * (i8)j + (i8)(i >> 8) * (i8)(j >> 8) + 0.5f)
OP3(v_dot2_f32_f16, f32, SMALL_PAIR(i), SMALL_PAIR(j), 0.5f, SMALL_DOT)

OP2(v_subrev_u32, u32, i, j, j - i)
OP2(v_subrev_u16, u16, i, j, j - i)
OP2(v_max_u32, u32, i, j, MAX(i, j))
OP2(v_max_u16, u16, i, j, MAX((u16)i, (u16)j))
OP2(v_max_i16, i16, i, j, MAX((i16)i, (i16)j))
OP2(v_min_i16, i16, i, j, MIN((i16)i, (i16)j))
OP3(v_mad_legacy_u16, u16, i, j, l, i * j + l)
OP1(v_cvt_f32_ubyte2, f32, i, (u8)(i >> 16))
OP2(v_xnor_b32, u32, i, j, ~i ^ j)
OP2(v_bfm_b32, u32, i, j, ((1u << i % 32) - 1) << j % 32)
OP1(v_ffbh_i32, u32, i, __builtin_clzg((i32)i < 0 ? ~i : i, -1))
OP3(v_xad_u32, u32, i, j, l, (i ^ j) + l)
OP3(v_add_lshl_u32, u32, i, j, l, (i + j) << l % 32)
OP3(v_alignbyte_b32, u32, i, j, l, ((u64)i << 32 | j) >> l % 4 * 8)
OP3(v_bfe_i32, i32, i, j, l, l % 32 ? (i32)i >> j % 32 << (32 - l % 32) >> (32 - l % 32) : 0)
OP3(v_sad_u8, u32, i, j, l, l + SUM(4, __builtin_labs(PART(i, 8) - PART(j, 8))))
OP3(v_sad_u32, u32, i, j, l, (i > j ? i - j : j - i) + l)
OP3(v_perm_b32, u32, i, j, l & 0x0f0f0f0f, ({ u64 both = (u64)i << 32 | j;
    SUM(4, ({ u32 s = l >> 8 * n & 15; (s < 8 ? both >> 8 * s & 255 : s < 12 ? (both >> (16 * (s - 8) + 15) & 1) * 255 : s > 12 ? 255 : 0) << 8 * n; })); }))
TEXT(v_subrev_co_u32, "v_subrev_co_u32 %0, vcc, %1, %2\nv_subbrev_co_u32 %0, vcc, %3, %0, vcc", u32, 0, i, j, l, j - i - l - (i > j))
CLAMPED(v_mad_legacy_i16, i16, i, j, l, CLAMP((i16)i * (i16)j + (i16)l, -32768, 32767))
CLAMPED(v_mad_i16, i16, i, j, l, CLAMP((i16)i * (i16)j + (i16)l, -32768, 32767))
OP3(v_mad_u32_u16, u32, i, j, l, (i & 0xffff) * (j & 0xffff) + l)
OP3(v_mad_i32_i16, i32, i, j, l, (i16)i * (i16)j + l)
OP3(v_pk_mad_i16, i16x2, i, j, l, AS(i16x2, i) * AS(i16x2, j) + AS(i16x2, l))
OP2(v_cvt_pk_u16_u32, u32, i, j, MIN(i, 65535) | MIN(j, 65535) << 16)
OP2(v_cvt_pk_i16_i32, i16x2, i, j, (i16x2){CLAMP((i32)i, -32768, 32767), CLAMP((i32)j, -32768, 32767)})
OP1(v_sat_pk_u8_i16, u16, i, CLAMP((i16)i, 0, 255) | CLAMP((i32)i >> 16, 0, 255) << 8)

// Conversions saturate where C leaves the result open.
#define WHOLE(value, low, high) (value != value ? 0 : (i64)CLAMP((f64)value, low, high))
OP1(v_cvt_i32_f32, i32, x, WHOLE(x, -0x1p31, 0x1p31 - 1))
OP1(v_cvt_u32_f64, u32, p, WHOLE(p, 0, 0x1p32 - 1))
OP1(v_cvt_flr_i32_f32, i32, x, WHOLE(__builtin_floor(x), -0x1p31, 0x1p31 - 1))
OP1(v_cvt_rpi_i32_f32, i32, x, WHOLE(__builtin_floor(x + 0.5), -0x1p31, 0x1p31 - 1))
OP1(v_cvt_i16_f16, i16, h, WHOLE(h, -32768, 32767))
OP1(v_cvt_u16_f16, u16, h, WHOLE(h, 0, 65535))
INLINE f16 toward_zero(f32 value) { f16 near = value; return __builtin_fabsf(near) > __builtin_fabsf(value) ? AS(f16, (u16)(AS(u16, near) - 1)) : near; }
OP2(v_cvt_pkrtz_f16_f32, f16x2, x, y, (f16x2){toward_zero(x), toward_zero(y)})

#define FLUSH(value) ({ __auto_type v = (value); __builtin_issubnormal(v) ? v * 0 : v; })
#define MAD(s, t, u) ({ __auto_type product = FLUSH(s) * FLUSH(t); __auto_type sum = FLUSH(product) + FLUSH(u); FLUSH(sum); })
#define LEAST(s, t) (s != s ? t : t != t ? s : s == t ? (__builtin_signbit((f64)s) ? s : t) : MIN(s, t))
#define MOST(s, t) (-LEAST(-s, -t))
#define FRACT(s, below_one) (s - s != 0 ? s - s : MIN(s - (__typeof__(s))__builtin_floor(s), below_one))
#define MIDDLE(s, t, u) ({ __auto_type low = LEAST(s, t); __auto_type high = MOST(s, t); __auto_type top = LEAST(high, u); \
                           s != s || t != t || u != u ? LEAST(low, u) : MOST(low, top); })
OP2(v_subrev_f16, f16, h, k, k - h)
OP2(v_subrev_f32, f32, x, y, y - x)
OP2(v_min_f64, f64, p, q, LEAST(p, q))
OP2(v_max_f32, f32, x, y, MOST(x, y))
OP3(v_med3_f16, f16, h, k, m, MIDDLE(h, k, m))
OP3(v_med3_f32, f32, x, y, z, MIDDLE(x, y, z))
OP2(v_pk_min_f16, f16x2, ((f16x2){h, k}), ((f16x2){k, m}), (f16x2){LEAST(h, k), LEAST(k, m)})
OP2(v_pk_max_f16, f16x2, ((f16x2){h, k}), ((f16x2){k, m}), (f16x2){MOST(h, k), MOST(k, m)})
OP3(v_pk_fma_f16, f16x2, ((f16x2){h, k}), ((f16x2){k, m}), ((f16x2){m, h}), (f16x2){__builtin_fma(h, k, m), __builtin_fma(k, m, h)})
OP3(v_mad_f16, f16, h, k, m, MAD(h, k, m))
OP3(v_mad_legacy_f16, f16, h, k, m, MAD(h, k, m))
ADDS_TO(v_mac_f16, f16, m, h, k, MAD(h, k, m))
TEXT(v_madmk_f16, "v_madmk_f16 %0, %1, 0x4200, %2", f16, 0, h, k, 0, MAD(h, 3.0f16, k))
TEXT(v_madak_f16, "v_madak_f16 %0, %1, %2, 0x4200", f16, 0, h, k, 0, MAD(h, k, 3.0f16))
OP1(v_fract_f16, f16, h, FRACT(h, 0x1.ffcp-1f16))
OP1(v_fract_f32, f32, x, FRACT(x, 0x1.fffffep-1f))
OP1(v_fract_f64, f64, p, FRACT(p, 0x1.fffffffffffffp-1))
TEXT(scale_outside_ieee_mode, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 6), 0x1c\nv_add_f32 %0, %1, -|%2| div:2\n"
     "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 6), 0x3f", f32, 0, (f32)i, (f32)(i32)j, 0, ((f32)i - __builtin_fabsf((i32)j)) / 2)
TEXT(scale_of_negative_zero, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 6), 0x1c\nv_mul_f32 %0, %1, %2 mul:2\n"
     "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 6), 0x3f", f32, 1, -1.0f, 0.0f, 0, 0.0f)

// A GPU approximates these. The interpreter rounds the true value.
OP1(v_rcp_f16, f16, h, 1.0 / h)
OP1(v_rsq_f16, f16, h, 1 / __builtin_sqrt(h))
OP1(v_exp_f16, f16, h, __builtin_exp2(h))
OP1(v_log_f16, f16, h, __builtin_log2(h))
OP1(v_rsq_f32, f32, x, 1 / __builtin_sqrt(FLUSH(x)))
OP1(v_exp_f32, f32, x, FLUSH((f32)__builtin_exp2(x)))
OP1(v_log_f32, f32, x, __builtin_log2(FLUSH(x)))
OP1(v_sqrt_f64, f64, p, __builtin_sqrt(p))
// An odd number of 256ths of a turn, so that no result is zero.
#define TURNS(T) (T)(((i16)i % 1024 | 1) / 256.0)
#define TAU 6.283185307179586
OP1(v_sin_f16, f16, TURNS(f16), __builtin_sin(TAU * TURNS(f64)))
OP1(v_cos_f16, f16, TURNS(f16), __builtin_cos(TAU * TURNS(f64)))
OP1(v_sin_f32, f32, TURNS(f32), __builtin_sin(TAU * TURNS(f64)))
OP1(v_cos_f32, f32, TURNS(f32), __builtin_cos(TAU * TURNS(f64)))
// The first two 53-bit pieces of 2/π. The OpenCL program checks large angles through `sin`.
OP2(v_trig_preop_f64, f64, 1.0, i % 2, i % 2 ? 0x1.4a7f09d5f47d4p-54 : 0x1.45f306dc9c882p-1)

#ifndef __gfx906__
DOT_TO(2, 16) DOT_TO(4, 8) DOT_TO(8, 4)
ADDS_TO(v_dot2c_f32_f16, f32, 0.5f, SMALL_PAIR(i), SMALL_PAIR(j), SMALL_DOT)
TEXT(v_pk_mov_b32, "v_pk_mov_b32 %0, %1, %2 op_sel:[1,0]", u64, 0, a, b, 0, a >> 32 | b << 32)
#endif
#if !defined(__AMDGCN__) || defined(__gfx942__)
OP3(v_lshl_add_u64, u64, a, j, c, (j % 8 > 4 ? a : a << j % 8) + c)
#endif
