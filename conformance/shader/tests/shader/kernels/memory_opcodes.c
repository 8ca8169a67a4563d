// Each memory opcode by name, beside what it means in C. Each work-item has a cell of its own.

#include "case.h"

#ifdef __gfx942__
#define RETURNS " sc0"
#else
#define RETURNS " glc"
#endif
#if !defined(__AMDGCN__) || defined(__gfx942__)
#define GFX942(...) __VA_ARGS__
#else
#define GFX942(...)
#endif

#define PRIVATE ON(__attribute__((address_space(5))), )
SHARED u64 shared[GROUP][4];
#define CELL_flat u64 *cell = &memory[4 * item], *at = cell
#define CELL_global CELL_flat
#define CELL_buffer u64 *cell = &memory[4 * item]; u32 at = 32 * item
#define CELL_scratch u64 own[4], *cell = own; PRIVATE u64 *at = (PRIVATE u64 *)own
#define CELL_ds LOCAL u64 *cell = shared[local], *at = cell
// What follows the data in each segment's syntax.
#define END_flat " offset:8"
#define END_global ", off offset:8"
#define END_scratch END_global
#define END_ds END_flat
#define BUFFER " %[data], %[at], %[resource], 0 offen offset:8"
#define RESOURCE(size) (u32x4){(u64)memory, (u64)memory >> 32, size, 0x20000}

// `d` is the register, and `word` the memory at the instruction's address.
#define ACCESS(segment, op, T, operands, start, meaning)                                                  \
    VECTOR_CASE(op, CELL_##segment; cell[0] = cell[3] = 7; cell[1] = a; cell[2] = b;                      \
        __auto_type word = &cell[1];                                                                      \
        union { u32x4 all; T d; u64 pair[2]; } u = {.pair = {c, ~a}}; T d = u.d; start;                   \
        ON(({ __asm volatile(#op operands "\ns_waitcnt 0" : [data] "+v"(d)                                \
                             : [at] "v"(at), [resource] "s"(RESOURCE(8 * MEMORY_WORDS)) : "memory"); }),  \
           ({ meaning; }));                                                                               \
        __builtin_memcpy(&u, &d, SIZE(T));                                                                \
        mix(mix(mix(cell[0], cell[1]), mix(cell[2], cell[3])), mix(u.pair[0], u.pair[1])))
#define SIZE(T) _Generic((T){0}, u32x3: 12, default: sizeof(T))

#define LOADS(op, group_op, T, meaning)                                          \
    ACCESS(flat, flat_##op, T, " %[data], %[at]" END_flat, , meaning)            \
    ACCESS(global, global_##op, T, " %[data], %[at]" END_global, , meaning)      \
    ACCESS(buffer, buffer_##op, T, BUFFER, , meaning)                            \
    GFX942(ACCESS(scratch, scratch_##op, T, " %[data], %[at]" END_scratch, , meaning)) \
    ACCESS(ds, group_op, T, " %[data], %[at]" END_ds, , meaning)
#define STORES(op, group_op, T, meaning)                                         \
    ACCESS(flat, flat_##op, T, " %[at], %[data]" END_flat, , meaning)            \
    ACCESS(global, global_##op, T, " %[at], %[data]" END_global, , meaning)      \
    ACCESS(buffer, buffer_##op, T, BUFFER, , meaning)                            \
    GFX942(ACCESS(scratch, scratch_##op, T, " %[at], %[data]" END_scratch, , meaning)) \
    ACCESS(ds, group_op, T, " %[at], %[data]" END_ds, , meaning)
#define LOW(value) d = d & 0xffff0000 | (u16)(value)
#define HIGH(value) d = d & 0xffff | (u32)(value) << 16

LOADS(load_ubyte, ds_read_u8, u32, d = (u8)a)
LOADS(load_sbyte, ds_read_i8, u32, d = (i8)a)
LOADS(load_ushort, ds_read_u16, u32, d = (u16)a)
LOADS(load_sshort, ds_read_i16, u32, d = (i16)a)
LOADS(load_dword, ds_read_b32, u32, d = a)
LOADS(load_dwordx2, ds_read_b64, u64, d = a)
LOADS(load_dwordx3, ds_read_b96, u32x3, __builtin_memcpy(&d, word, 12))
LOADS(load_dwordx4, ds_read_b128, u32x4, __builtin_memcpy(&d, word, 16))
LOADS(load_ubyte_d16, ds_read_u8_d16, u32, LOW((u8)a))
LOADS(load_ubyte_d16_hi, ds_read_u8_d16_hi, u32, HIGH((u8)a))
LOADS(load_sbyte_d16, ds_read_i8_d16, u32, LOW((i8)a))
LOADS(load_sbyte_d16_hi, ds_read_i8_d16_hi, u32, HIGH((i8)a))
LOADS(load_short_d16, ds_read_u16_d16, u32, LOW(a))
LOADS(load_short_d16_hi, ds_read_u16_d16_hi, u32, HIGH(a))
STORES(store_byte, ds_write_b8, u32, *word = a & ~0xfful | (u8)d)
STORES(store_byte_d16_hi, ds_write_b8_d16_hi, u32, *word = a & ~0xfful | (u8)(d >> 16))
STORES(store_short, ds_write_b16, u32, *word = a & ~0xfffful | (u16)d)
STORES(store_short_d16_hi, ds_write_b16_d16_hi, u32, *word = a & ~0xfffful | d >> 16)
STORES(store_dword, ds_write_b32, u32, __builtin_memcpy(word, &d, 4))
STORES(store_dwordx2, ds_write_b64, u64, *word = d)
STORES(store_dwordx3, ds_write_b96, u32x3, __builtin_memcpy(word, &d, 12))
STORES(store_dwordx4, ds_write_b128, u32x4, __builtin_memcpy(word, &d, 16))

#ifndef __gfx942__
ACCESS(global, buffer_wbinvl1, u32, "\nglobal_load_dword %[data], %[at]" END_global, , d = a)
#endif

// Half of the work-items are beyond the buffer's end, and one is across it.
VECTOR_CASE(buffer_end, u64 d = 0; u32 size = 8 * 1000 + 4;
    ON(({ __asm volatile("buffer_store_dwordx2 %1, %2, %3, 0 offen\nbuffer_load_dwordx2 %0, %2, %3, 0 offen\ns_waitcnt 0"
                         : "=&v"(d) : "v"(a), "v"(8 * item), "s"(RESOURCE(size)) : "memory"); }),
       d = memory[item] = item < 1000 ? a : item == 1000 ? i : 0); d)
VECTOR_CASE(buffer_index,
    ON(({ __asm volatile("buffer_store_dword %0, %1, %2, 8 idxen offen" :: "v"(i), "v"((u32x2){item, 4}),
                         "s"(RESOURCE(900) | (u32x4){0, 16 << 16, 0, 0}) : "memory"); }),
       item < 900 ? memory[2 * item + 1] = a << 32 : 0); 0)

// `s` is what memory holds, and `t` the operand.
#define UPDATE(V, next) V s = AS(V, a), t = AS(V, d), n = next; __builtin_memcpy(word, &n, sizeof n)
#define FETCH(V, next) UPDATE(V, next); __builtin_memcpy(&d, &s, sizeof s)
#define FLAT(op, T, V, start, next) ACCESS(flat, flat_atomic_##op, T, " %[data], %[at], %[data]" END_flat RETURNS, start, FETCH(V, next))
#define GLOBAL(op, T, V, start, next) ACCESS(global, global_atomic_##op, T, " %[data], %[at], %[data]" END_global RETURNS, start, FETCH(V, next))
#define BUFFERED(op, T, V, start, next) ACCESS(buffer, buffer_atomic_##op, T, BUFFER, start, UPDATE(V, next))
#define GROUPED(op, type, T, V, start, next)                                            \
    ACCESS(ds, ds_##op##_##type, T, " %[at], %[data]" END_ds, start, UPDATE(V, next))   \
    ACCESS(ds, ds_##op##_rtn_##type, T, " %[data], %[at], %[data]" END_ds, start, FETCH(V, next))
#define GLOBALS(...) FLAT(__VA_ARGS__) GLOBAL(__VA_ARGS__) BUFFERED(__VA_ARGS__)
#define ATOMICS(op, group_op, letter, sign, next)                                       \
    GLOBALS(op, u32, sign##32, , next) GLOBALS(op##_x2, u64, sign##64, , next)          \
    GROUPED(group_op, letter##32, u32, sign##32, , next) GROUPED(group_op, letter##64, u64, sign##64, , next)

ATOMICS(add, add, u, u, s + t)
ATOMICS(sub, sub, u, u, s - t)
ATOMICS(smin, min, i, i, MIN(s, t))
ATOMICS(umin, min, u, u, MIN(s, t))
ATOMICS(smax, max, i, i, MAX(s, t))
ATOMICS(umax, max, u, u, MAX(s, t))
ATOMICS(and, and, b, u, s & t)
ATOMICS(or, or, b, u, s | t)
ATOMICS(xor, xor, b, u, s ^ t)
ATOMICS(inc, inc, u, u, s < t ? s + 1 : 0)
ATOMICS(dec, dec, u, u, s - 1 < t ? s - 1 : t)
GLOBALS(swap, u32, u32, , t)
GLOBALS(swap_x2, u64, u64, , t)
ACCESS(ds, ds_wrxchg_rtn_b32, u32, " %[data], %[at], %[data]" END_ds, , FETCH(u32, t))
ACCESS(ds, ds_wrxchg_rtn_b64, u64, " %[data], %[at], %[data]" END_ds, , FETCH(u64, t))

// The operands are numbers, since the payload of a NaN is not specified.
#define NUMBERS(V, first, second) *word = a = AS(__typeof__(d), (V)(first)); d = AS(__typeof__(d), (V)(second))
#define SINGLES NUMBERS(f32, (i16)i / 3.0f, (i32)j / 7.0f)
#define DOUBLES NUMBERS(f64, (i32)i / 3.0, (i64)b / 7.0)
#define HALVES NUMBERS(f16x2, ((f16x2){(i8)i, 0.1f16}), ((f16x2){0.3f16, (i8)j}))
// These sums of 8-bit floats are exact.
#define BRAIN(value) (AS(u32, (f32)(value)) >> 16)
#define BRAINS NUMBERS(u32, BRAIN(i % 100) | BRAIN(3) << 16, BRAIN(5) | BRAIN(j % 100) << 16)
#define BRAIN_SUM BRAIN(i % 100 + 5) | BRAIN(j % 100 + 3) << 16
GROUPED(add, f32, u32, f32, SINGLES, s + t)
GROUPED(min, f32, u32, f32, SINGLES, MIN(s, t))
GROUPED(max, f32, u32, f32, SINGLES, MAX(s, t))
GROUPED(min, f64, u64, f64, DOUBLES, MIN(s, t))
GROUPED(max, f64, u64, f64, DOUBLES, MAX(s, t))
#ifndef __gfx906__
GROUPED(add, f64, u64, f64, DOUBLES, s + t)
GLOBALS(add_f64, u64, f64, DOUBLES, s + t)
GLOBALS(min_f64, u64, f64, DOUBLES, MIN(s, t))
GLOBALS(max_f64, u64, f64, DOUBLES, MAX(s, t))
#endif
#if !defined(__AMDGCN__) || defined(__gfx942__)
GLOBALS(add_f32, u32, f32, SINGLES, s + t)
GLOBALS(pk_add_f16, u32, f16x2, HALVES, s + t)
GROUPED(pk_add, f16, u32, f16x2, HALVES, s + t)
FLAT(pk_add_bf16, u32, u32, BRAINS, BRAIN_SUM)
GLOBAL(pk_add_bf16, u32, u32, BRAINS, BRAIN_SUM)
GROUPED(pk_add, bf16, u32, u32, BRAINS, BRAIN_SUM)
#endif

// Every other work-item expects the right value.
#define SWAP_IF(segment, op, T, operands, returns)                                                        \
    VECTOR_CASE(op, CELL_##segment; cell[1] = a; T expected = a + item % 2, next = c, old = 0;            \
        T __attribute__((ext_vector_type(2))) both = {next, expected};                                    \
        ON(({ __asm volatile(#op operands "\ns_waitcnt 0" : [old] "+v"(old) : [at] "v"(at), [data] "v"(both), \
                             [expected] "v"(expected), [next] "v"(next), [resource] "s"(RESOURCE(8 * MEMORY_WORDS)) : "memory"); }), \
           ({ if (returns) old = a; if (item % 2 == 0) __builtin_memcpy(&cell[1], &next, sizeof next); })); \
        mix(cell[1], old))
#define SWAPS_IF(suffix, bits)                                                                            \
    SWAP_IF(flat, flat_atomic_cmpswap##suffix, u##bits, " %[old], %[at], %[data]" END_flat RETURNS, 1)    \
    SWAP_IF(global, global_atomic_cmpswap##suffix, u##bits, " %[at], %[data]" END_global, 0)              \
    SWAP_IF(buffer, buffer_atomic_cmpswap##suffix, u##bits, BUFFER, 0)                                    \
    SWAP_IF(ds, ds_cmpst_b##bits, u##bits, " %[at], %[expected], %[next]" END_ds, 0)                      \
    SWAP_IF(ds, ds_cmpst_rtn_b##bits, u##bits, " %[old], %[at], %[expected], %[next]" END_ds, 1)
SWAPS_IF(, 32)
SWAPS_IF(_x2, 64)

#define TWO(suffix, bits, stride)                                                                         \
    VECTOR_CASE(ds_two##suffix##_##bits, SHARED u##bits v[4 * GROUP + 6 * 64];                            \
        LOCAL u##bits *at = &v[stride == 1 ? 4 * local : lane + local / 64 * 4 * 64];                     \
        u##bits __attribute__((ext_vector_type(2))) d;                                                    \
        ON(({ __asm volatile("ds_write2" #suffix "_b" #bits " %1, %2, %3 offset0:3 offset1:1\n"           \
                             "ds_read2" #suffix "_b" #bits " %0, %1 offset0:1 offset1:3\ns_waitcnt 0"     \
                             : "=v"(d) : "v"(at), "v"((u##bits)a), "v"((u##bits)b) : "memory"); }),       \
           ({ d.y = at[3 * stride] = a; d.x = at[stride] = b; }));                                        \
        mix(mix(d.x, d.y), mix(at[stride], at[3 * stride])))
TWO(, 32, 1)
TWO(, 64, 1)
TWO(st64, 32, 64)
TWO(st64, 64, 64)

#define SCALAR_LOAD(suffix, count)                                                                        \
    SCALAR_CASE(s_load_dword##suffix, u32 __attribute__((ext_vector_type(count))) d;                      \
        ON(({ __asm volatile("s_load_dword" #suffix " %0, %1, %2 offset:4\ns_waitcnt 0" : "=&s"(d) : "s"(in), "s"(8 * item)); }), \
           __builtin_memcpy(&d, (const char *)in + 8 * item + 4, sizeof d));                              \
        u64 hash = 0; for (int n = 0; n < count; n++) hash = mix(hash, d[n]); hash)
SCALAR_LOAD(x2, 2)
SCALAR_LOAD(x4, 4)
SCALAR_LOAD(x8, 8)
SCALAR_LOAD(x16, 16)
