// Plain C on integers and floats, which the compiler turns into whatever it likes.

#include "case.h"

#define INTEGERS(T, U, bits)                                                                              \
    CASE(ring_##T, T s = a, t = b, u = c; mix(mix((T)(s + t - u), (T)((U)s * (u64)(U)t + u)), (T)-s))     \
    CASE(divide_##T, T s = a, t = b; t == 0 || t == (T)-1 ? 0 : mix(s / t, s % t))                        \
    CASE(by_constants_##T, T s = a; mix(mix(s / 7, s % 10), mix(s / 16, (T)(s * 1234 + 4321))))           \
    CASE(shift_##T, T s = a; u32 n = j % bits;                                                            \
         mix(mix((T)((U)s << n), s >> n), (U)((U)s << n | (U)s >> (-n % bits))))                          \
    CASE(order_##T, T s = a, t = b, u = c;                                                                \
         mix(mix(MIN(MIN(s, t), u), MAX(MAX(s, t), u)), mix(CLAMP(s, 3, 100), s < t ? u : s >= u)))       \
    CASE(saturate_##T, T s = a, t = b, sum; u32 over = __builtin_add_overflow(s, t, &sum);                \
         mix(mix((T)__builtin_elementwise_add_sat(s, t), (T)__builtin_elementwise_sub_sat(s, t)),         \
             over + 2 * __builtin_mul_overflow(s, t, &sum)))                                              \
    CASE(to_float_##T, T s = a; mix(mix(BITS((f32)s), BITS((f64)s)), BITS((f16)(T)(s % 70000))))          \
    CASE(from_float_##T, f64 top = (T)-1 < 0 ? (U)-1 / 2 : (U)-1, bottom = (T)-1 < 0 ? -top : 0;          \
         mix(mix(x > bottom && x < top ? (T)x : 0, p > bottom && p < top ? (T)p : 0),                     \
             h > bottom && h < top ? (T)h : 0))
INTEGERS(u8, u8, 8)
INTEGERS(i8, u8, 8)
INTEGERS(u16, u16, 16)
INTEGERS(i16, u16, 16)
INTEGERS(u32, u32, 32)
INTEGERS(i32, u32, 32)
INTEGERS(u64, u64, 64)
INTEGERS(i64, u64, 64)

CASE(logic, mix(mix(a & ~b | c ^ a, ~(i ^ j) + (i & j | ~i & l)), mix(i | j | l, (i << 3 | j) ^ (i & j | l))))
CASE(count_bits, mix(mix(__builtin_popcountl(a) + __builtin_popcount(j), __builtin_clzg(a, 64) + 99 * __builtin_ctzg(b, 64)),
                     __builtin_clzg(i, 32) + 99 * __builtin_ctzg(j, 32) + 9999 * __builtin_clrsb(l)))
CASE(reverse, mix(mix(__builtin_bitreverse64(a), __builtin_bitreverse32(j)), mix(__builtin_bswap64(c), __builtin_bswap16(i))))
CASE(fields, mix(mix(i >> 5 & 0x7ff, (i32)(j << 7) >> 20), mix(l >> (i & 15) & (1u << (j & 15)) - 1, (i64)(a << 9) >> 30)))
CASE(wide_products, mix(mix((unsigned __int128)a * b >> 64, (__int128)(i64)a * (i64)c >> 64), mix((u64)i * j + c, (i64)(i32)i * (i32)l)))
CASE(products_of_24_bits, u32 s = i & 0xffffff, t = j >> 8; i32 u = (i32)i >> 8, v = (i32)l >> 9;
     mix(mix(s * t + l, (u64)s * t), mix(u * v + j, (i64)u * v)))
CASE(distance, mix(mix(__builtin_elementwise_abs((i32)i), __builtin_elementwise_abs((i64)b)), MAX(i, j) - MIN(i, j) + l))
CASE(bytes, u8x4 s = AS(u8x4, i), t = AS(u8x4, j); mix(AS(u32, (s + t.wzyx) * s.yyxw), AS(u32, (AS(i8x4, l) >> 2) - AS(i8x4, i))))
CASE(byte_dot, u8x4 s = AS(u8x4, i), t = AS(u8x4, j); i8x4 u = AS(i8x4, i), v = AS(i8x4, j);
     mix(s.x * t.x + s.y * t.y + s.z * t.z + s.w * t.w + l, u.x * v.x + u.y * v.y + u.z * v.z + u.w * v.w + l))
#define PAIRS(T)                                                                                    \
    CASE(pairs_##T, T s = AS(T, i), t = AS(T, j), u = AS(T, l);                                     \
         mix(mix(BITS(s * t + u.yx), BITS((s - t.xx) * u)), mix(BITS(s << (t & 15)), BITS(s >> (u & 15))))) \
    CASE(pair_order_##T, T s = AS(T, i), t = AS(T, j);                                              \
         mix(mix(BITS(__builtin_elementwise_min(s, t)), BITS(__builtin_elementwise_max(s, t.yx) + 7)), \
             mix(BITS(__builtin_elementwise_add_sat(s, t)), BITS(__builtin_elementwise_sub_sat(s, t)))))
PAIRS(u16x2)
PAIRS(i16x2)

// The host's fused multiply-add of halves rounds twice.
#define FMA_f16(s, t, u) ON(__builtin_fmaf16(s, t, u), (f16)__builtin_fma(s, t, u))
#define FMA_f32 __builtin_fmaf
#define FMA_f64 __builtin_fma
// Adding zero hides the sign of a zero, which C leaves open for minimum and maximum.
#define FLOATS(T, s, t, u, suffix)                                                                         \
    CASE(sum_##T, mix(mix(BITS(s + t), BITS(s - u)), mix(BITS(-__builtin_fabs##suffix(s) * t), BITS(s * (T)0.3 + (T)4)))) \
    CASE(fma_##T, mix(BITS(FMA_##T(s, t, u)), mix(BITS(FMA_##T(s, (T)1.7, -t)), BITS(FMA_##T(s, u, (T)9.1)))))            \
    CASE(quotient_##T, mix(BITS(s / t), mix(BITS((T)1 / u), BITS(t / u))))                                 \
    CASE(root_##T, mix(BITS(__builtin_sqrt##suffix(s)), BITS(__builtin_sqrt##suffix(__builtin_fabs##suffix(t)))))         \
    CASE(whole_##T, mix(mix(BITS(__builtin_floor##suffix(s)), BITS(__builtin_ceil##suffix(s))),            \
         mix(BITS(__builtin_trunc##suffix(s)), mix(BITS(__builtin_rint##suffix(s)), BITS(__builtin_round##suffix(s))))))  \
    CASE(extremes_##T, mix(mix(BITS(__builtin_fmin##suffix(__builtin_fmin##suffix(s, t), u) + (T)0),       \
         BITS(__builtin_fmax##suffix(__builtin_fmax##suffix(s, t), u) + (T)0)),                            \
         BITS(__builtin_fmin##suffix(__builtin_fmax##suffix(s + t, 0), 1) + (T)0)))                        \
    CASE(compare_##T, (s < t) | (s <= u) << 1 | (t == u) << 2 | (s != t) << 3 | !(s > u) << 4 |            \
         __builtin_isunordered(s, t) << 5 | __builtin_islessgreater(t, u) << 6 | (u64)BITS(s >= 2 ? -t : u) << 7)         \
    CASE(classify_##T, __builtin_fpclassify(1, 2, 3, 4, 5, s) | __builtin_isfinite(t) << 4 |               \
         __builtin_isnormal(u) << 5 | BITS(__builtin_copysign##suffix(s, t)) << 6)                         \
    CASE(exponent_##T, int e; T mantissa = __builtin_frexp##suffix(s, &e);                                 \
         mix(mix(BITS(mantissa), __builtin_isfinite(s) ? e : 0), BITS(__builtin_ldexp##suffix(t, (i16)i % (140 * (int)sizeof(T) * (int)sizeof(T) / 4)))))
FLOATS(f16, h, k, m, f16)
FLOATS(f32, x, y, z, f)
FLOATS(f64, p, q, r, )

CASE(resize_floats, mix(mix(mix(BITS((f32)p), BITS((f64)x)), mix(BITS((f16)x), BITS((f32)h))), mix(BITS((f16)p), BITS((f64)k))))
CASE(mixed_floats, mix(BITS(__builtin_fmaf(h, -(f32)k, x)), BITS((f16x2){__builtin_fmaf(h, k, z), __builtin_fmaf(m, y, h)})))
CASE(half_pairs, f16x2 s = {h, k}, t = {m, h}; mix(BITS(s * t.yx - s), BITS(-s + (f16x2){1, 3})))
CASE(single_pairs, f32x2 s = {x, y}, t = {z, x}; mix(mix(BITS(s * t.yx - s), BITS(s + 2.0f)), BITS(__builtin_elementwise_fma(s, -t, s.yy))))
CASE(unpack_colour, (f32)(i & 255) + (f32)(i >> 8 & 255) * 0.5f + (f32)(i >> 16 & 255) * 3.0f - (f32)(i >> 24))
