// Scalar opcodes by name, beside what they mean in C. The result includes SCC.

#include "case.h"

// `d` starts as `c`, and SCC as its top bit. `s` and `t` are the sources.
#define OP(op, operands, D, S, T, ...)                                                                  \
    SCALAR_CASE(op, D d = c; S s = a; T t = b; u32 scc = c >> 63;                                       \
        ON(({ __asm("s_cmp_lg_u32 %1, 0\n" #op " " operands "\ns_cselect_b32 %1, 1, 0" : "+&s"(d), "+&s"(scc) : "s"(s), "s"(t) : "scc"); }), \
           ({ __VA_ARGS__; }));                                                                         \
        mix(d, scc))
#define BINARY(op, D, T, ...) OP(op, "%0, %2, %3", D, D, T, __VA_ARGS__)
#define UNARY(op, D, S, ...) OP(op, "%0, %2", D, S, u32, __VA_ARGS__)
#define TESTED(value) d = value; scc = d != 0

BINARY(s_add_i32, i32, i32, scc = __builtin_add_overflow(s, t, &d))
BINARY(s_sub_i32, i32, i32, scc = __builtin_sub_overflow(s, t, &d))
BINARY(s_min_i32, i32, i32, d = MIN(s, t); scc = s < t)
BINARY(s_max_i32, i32, i32, d = MAX(s, t); scc = s > t)
BINARY(s_max_u32, u32, u32, d = MAX(s, t); scc = s > t)
BINARY(s_absdiff_i32, i32, i32, TESTED(s - t < 0 ? t - s : s - t))
#define SHIFT_ADD(n) BINARY(s_lshl##n##_add_u32, u32, u32, scc = __builtin_add_overflow((u64)s << n, t, &d))
SHIFT_ADD(1) SHIFT_ADD(2) SHIFT_ADD(3) SHIFT_ADD(4)

#define LOGIC(name, value)                                                                              \
    BINARY(s_##name##_b32, u32, u32, TESTED(value)) BINARY(s_##name##_b64, u64, u64, TESTED(value))     \
    SCALAR_CASE(s_##name##_saveexec_b64, u64 s = a, t = b, saved, exec; u32 scc;                        \
        ON(({ __asm("s_mov_b64 vcc, exec\ns_mov_b64 exec, %4\ns_" #name "_saveexec_b64 %0, %3\ns_cselect_b32 %2, 1, 0\n" \
                    "s_mov_b64 %1, exec\ns_mov_b64 exec, vcc" : "=&s"(saved), "=&s"(exec), "=&s"(scc) : "s"(s), "s"(t) : "scc", "vcc"); }), \
           ({ saved = t; exec = value; scc = exec != 0; }));                                            \
        mix(mix(saved, exec), scc))
LOGIC(and, s & t) LOGIC(or, s | t) LOGIC(xor, s ^ t) LOGIC(andn2, s & ~t) LOGIC(orn2, s | ~t)
LOGIC(nand, ~(s & t)) LOGIC(nor, ~(s | t)) LOGIC(xnor, ~(s ^ t))

#define FIELD(value, width, bits) ((width) == 0 ? 0 : (width) >= bits ? value : value << (bits - (width)) >> (bits - (width)))
#define SIZED(n)                                                                                        \
    OP(s_bfm_b##n, "%0, %2, %3", u##n, u32, u32, d = ((1ul << s % n) - 1) << t % n)                     \
    BINARY(s_bfe_u##n, u##n, u32, TESTED(FIELD(s >> t % n, t >> 16 & 127, n)))                          \
    BINARY(s_bfe_i##n, i##n, u32, TESTED(FIELD(s >> t % n, t >> 16 & 127, n)))                          \
    UNARY(s_cmov_b##n, u##n, u##n, if (scc) d = s)                                                      \
    UNARY(s_not_b##n, u##n, u##n, TESTED(~s))                                                           \
    UNARY(s_bcnt0_i32_b##n, u32, u##n, TESTED(n - __builtin_popcountg(s)))                              \
    UNARY(s_ff1_i32_b##n, u32, u##n, d = __builtin_ctzg(s, -1))                                         \
    UNARY(s_flbit_i32_b##n, u32, u##n, d = __builtin_clzg(s, -1))                                       \
    UNARY(s_bitset0_b##n, u##n, u32, d &= ~(1ul << s % n))                                              \
    UNARY(s_bitset1_b##n, u##n, u32, d |= 1ul << s % n)                                                 \
    OP(s_bitcmp0_b##n, "%2, %3", u32, u##n, u32, scc = !(s >> t % n & 1))                               \
    OP(s_bitcmp1_b##n, "%2, %3", u32, u##n, u32, scc = s >> t % n & 1)
SIZED(32)
SIZED(64)
UNARY(s_flbit_i32, u32, i32, d = __builtin_clzg((u32)(s < 0 ? ~s : s), -1))
UNARY(s_flbit_i32_i64, u32, i64, d = __builtin_clzg((u64)(s < 0 ? ~s : s), -1))
BINARY(s_pack_lh_b32_b16, u32, u32, d = (u16)s + (t >> 16 << 16))
BINARY(s_pack_hh_b32_b16, u32, u32, d = (s >> 16) + (t >> 16 << 16))
OP(s_addk_i32, "%0, -300", i32, u32, u32, scc = __builtin_add_overflow(d, -300, &d))
OP(s_mulk_i32, "%0, -300", i32, u32, u32, d *= -300)

#define COMPARE(name, is)                                                                               \
    OP(s_cmp_##name##_i32, "%2, %3", u32, i32, i32, scc = s is t)                                       \
    OP(s_cmp_##name##_u32, "%2, %3", u32, u32, u32, scc = s is t)                                       \
    OP(s_cmpk_##name##_i32, "%2, 0xffff", u32, i32, u32, scc = s is -1)                                 \
    OP(s_cmpk_##name##_u32, "%2, 0xffff", u32, u32, u32, scc = s is 0xffff)
COMPARE(eq, ==) COMPARE(lg, !=) COMPARE(gt, >) COMPARE(ge, >=) COMPARE(lt, <) COMPARE(le, <=)

#define RUN(name, text, meaning)                                                                        \
    SCALAR_CASE(name, u64 d = c; ON(({ __asm volatile(text : "+&s"(d) : "s"(a), "s"(b), "s"(i % 2 * 2)   \
                                       : "s40", "s41", "s42", "s43", "m0", "scc", "vcc"); d; }), (u64)(meaning)))
#define PREPARED "s_mov_b64 s[40:41], %1\ns_mov_b64 s[42:43], %2\ns_mov_b32 m0, %3\ns_nop 0\n"
RUN(s_movrels_b32, PREPARED "s_movrels_b32 s41, s40\ns_mov_b64 %0, s[40:41]", i | (u64)(i % 2 ? j : i) << 32)
RUN(s_movrels_b64, PREPARED "s_movrels_b64 %0, s[40:41]", i % 2 ? b : a)
RUN(s_movreld_b32, PREPARED "s_movreld_b32 s40, m0\ns_mov_b64 %0, s[42:43]", i % 2 ? b >> 32 << 32 | 2 : b)
RUN(s_movreld_b64, PREPARED "s_movreld_b64 s[40:41], %0\ns_mov_b64 %0, s[42:43]", i % 2 ? c : b)
RUN(s_cbranch_vccz, "s_mov_b64 vcc, %1\ns_setprio 1\ns_cbranch_vccz 1\ns_mov_b64 %0, %2", a ? b : c)
RUN(literal_is_not_extended, "s_mov_b64 %0, 0x87654321", 0x87654321ul)
RUN(s_setreg_b32, "s_getreg_b32 s40, hwreg(HW_REG_MODE, 4, 2)\ns_setreg_b32 hwreg(HW_REG_MODE, 4, 2), %3\n"
    "s_getreg_b32 s42, hwreg(HW_REG_MODE, 0, 8)\ns_setreg_b32 hwreg(HW_REG_MODE, 4, 2), s40\ns_mov_b32 s43, s40\ns_mov_b64 %0, s[42:43]",
    3ul << 32 | 0xc0 | i % 2 * 2 << 4)
