// Plain C with loops, calls, private arrays, group memory and atomics.

#include "case.h"

#define CALLED static __attribute__((noinline))

CASE(collatz, u32 steps = 0; for (u64 n = i % 1000 + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2; steps)
CASE(gcd, while (j) { u32 rest = i % j; i = j; j = rest; } i)
CASE(crc, u32 crc = ~0u; for (int n = 0; n < 64; n++) crc = crc >> 1 ^ (0xedb88320 & -((crc ^ a >> n) & 1)); crc)
CASE(mandelbrot, f32 re = 0, im = 0, cr = (i % 300) / 100.0f - 2, ci = (j % 200) / 100.0f - 1; u32 n = 0;
     for (; n < 40 && re * re + im * im < 4; n++) { f32 next = re * re - im * im + cr; im = 2 * re * im + ci; re = next; }
     mix(n, BITS(re)))
CASE(nested_exits, u64 sum = 0;
     for (u32 n = 0; n < i % 9; n++) {
         if (j >> n & 1) continue;
         for (u32 o = 0; o < 5; o++) { if ((l >> o & 3) == n) goto out; sum = mix(sum, n * o); }
         if (sum % 7 == 0) break;
     }
     out: sum)
CASE(choose, u64 v = b; switch (i % 9) { case 0: v += c; break; case 1: v *= 3; case 2: v ^= c; break; case 5: v = ~v; break; case 7: v >>= 9; } v)

static const u16 primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31};
static const char *const words[] = {"packet", "queue", "doorbell", "signal"};
CASE(tables, u64 hash = primes[i % 11]; for (const char *at = words[j % 4]; *at; at++) hash = mix(hash, *at); hash)

CASE(sort_privately, u32 v[12]; for (int n = 0; n < 12; n++) v[n] = mix(a, n) >> (n + j % 8);
     for (int n = 1; n < 12; n++) for (int o = n; o > 0 && v[o - 1] > v[o]; o--) { u32 t = v[o]; v[o] = v[o - 1]; v[o - 1] = t; }
     mix(v[l % 12], v[0]))
CASE(private_bytes, volatile i8 s[37]; volatile i16 t[9]; volatile u64 u[3] = {a, b, c};
     for (int n = 0; n < 37; n++) s[n] = a >> n; for (int n = 0; n < 9; n++) t[n] = b >> n;
     mix(mix(s[i % 37], (u8)s[j % 37]), mix(t[l % 9], (u16)t[j % 9] + u[i % 3])))
CASE(index_registers, u32x16 v = i; u64x8 w = b; for (int n = 0; n < 16; n++) v[n] += n * j, w[n / 2] ^= c << n;
     v[l % 16] = 5; w[j % 8] = a; mix(v[(i >> 4) % 16], w[i % 8]))
// For the other models, clang 22 gives such an array an address that is 64 times too large.
#if !defined(__AMDGCN__) || defined(__gfx942__)
VECTOR_CASE(variable_array, u32 count = i % 20 + 1; volatile u32 v[count]; for (u32 n = 0; n < count; n++) v[n] = n * j; v[l % count])
#endif

CALLED u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
CASE(recursion, fibonacci(i % 7))

CALLED u64 twice(u64 v) { return 2 * v; }
CALLED u64 square(u64 v) { return v * v; }
static u64 (*const volatile functions[])(u64) = {twice, square};
CASE(function_pointers, functions[i % 2](b) + c)

typedef struct { u64 v[20]; u8 last; } Large;
CALLED Large rotated(Large large, u32 by) { Large out = large; for (u32 n = 0; n < 20; n++) out.v[n] = large.v[(n + by) % 20]; return out; }
CASE(structures, Large large = {{a, b, c, 4}, j}; large = rotated(large, i % 20); mix(large.v[l % 20], large.last))

// More values are live than there are registers.
#define TEN(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7) f(n##8) f(n##9)
#define MANY(f) TEN(f, 1) TEN(f, 2) TEN(f, 3) TEN(f, 4) TEN(f, 5) TEN(f, 6) TEN(f, 7) TEN(f, 8) TEN(f, 9) TEN(f, 10) TEN(f, 11) TEN(f, 12) TEN(f, 13) TEN(f, 14)
#define DEFINE(n) u64 v##n = in[(item + n) % ITEMS].b;
#define STIR(n) v##n ^= a; a += v##n >> 3;
CASE(spills, MANY(DEFINE) for (u32 n = 0; n < i % 2 + 2; n++) { MANY(STIR) } a)

CALLED void add_through(u32 *pointer, u32 amount) { *pointer += amount; }
GROUP_CASE(any_address_space, SHARED u32 shared[GROUP]; u32 own = 1; shared[local] = 2;
           add_through(i % 3 == 0 ? &own : i % 3 == 1 ? (u32 *)&shared[local] : (u32 *)&memory[item], j); mix(own, shared[local]))

typedef struct __attribute__((packed)) { u8 a; u64 b; u16 c; u32 d; } Packed;
VECTOR_CASE(unaligned, Packed *packed = (Packed *)memory + item; *packed = (Packed){i, b, l, j}; ((const Packed *)&in[item])[1].b)
VECTOR_CASE(copy_bytes, u8 *to = (u8 *)&memory[4 * item]; for (u32 n = 0; n < i % 32; n++) to[n] = ((const u8 *)&in[item])[n]; 0)

GROUP_CASE(reduce, SHARED f32 sums[GROUP]; sums[local] = (i16)i / 3.0f;
           for (u32 step = GROUP / 2; step; step /= 2) { barrier(); if (local < step) sums[local] += sums[local + step]; }
           barrier(); sums[0])
GROUP_CASE(scan, SHARED u64 sums[GROUP]; sums[local] = a;
           for (u32 step = 1; step < GROUP; step *= 2) { barrier(); u64 other = local >= step ? sums[local - step] : 0; barrier(); sums[local] += other; }
           sums[local])
GROUP_CASE(transpose, SHARED i8 bytes[8][17]; SHARED u16 shorts[GROUP]; bytes[local / 16][local % 16] = i; shorts[local] = j;
           barrier(); mix(bytes[local % 8][local / 8], shorts[l % GROUP]))
GROUP_CASE(multiply_matrices, SHARED f64 left[8][16], right[16][8]; left[local / 16][local % 16] = (i32)i; right[local / 8][local % 8] = (i16)j / 7.0;
           barrier(); f64 sum = 0; for (int n = 0; n < 16; n++) sum = __builtin_fma(left[local % 8][n], right[n][local / 16], sum); sum)
GROUP_CASE(bitonic_sort, SHARED u32 v[GROUP]; v[local] = i;
           for (u32 size = 2; size <= GROUP; size *= 2) for (u32 step = size / 2; step; step /= 2) {
               barrier(); u32 other = local ^ step;
               if (other > local && (v[local] > v[other]) == !(local & size)) { u32 t = v[local]; v[local] = v[other]; v[other] = t; }
           }
           barrier(); v[local])
GROUP_CASE(histogram, SHARED u32 bins[GROUP]; bins[local] = 0; barrier(); __atomic_fetch_add(&bins[i % GROUP], 1, __ATOMIC_RELAXED);
           barrier(); __atomic_fetch_add(&memory[local], bins[local], __ATOMIC_SEQ_CST); bins[local])
// The second wave polls for what the first one writes, and the first then for the second's answer.
GROUP_CASE(hand_over, SHARED u32 turn, value; if (local == 0) turn = 0; barrier();
           if (local == 64) { value = i; __atomic_store_n(&turn, 1, __ATOMIC_RELEASE); }
           if (local == 0) while (!__atomic_load_n(&turn, __ATOMIC_ACQUIRE)) ON(__builtin_amdgcn_s_sleep(1), (void)0);
           local == 0 ? value : 0)

VECTOR_CASE(shared_counters, u32 *words = (u32 *)&memory[8]; __atomic_fetch_add(&memory[0], a, __ATOMIC_RELAXED);
            __atomic_fetch_xor(&memory[1], b, __ATOMIC_ACQ_REL); __atomic_fetch_max((i64 *)&memory[2], (i64)c, __ATOMIC_RELAXED);
            __atomic_fetch_sub(words, i, __ATOMIC_RELAXED); __atomic_fetch_or(&words[1 + j % 16], 1u << l % 32, __ATOMIC_RELAXED);
            __atomic_fetch_add((u8 *)&memory[3] + i % 8, j, __ATOMIC_RELAXED); __atomic_fetch_add((f32 *)&memory[4], (f32)(i % 16), __ATOMIC_RELAXED); 0)
VECTOR_CASE(compare_and_swap, u64 *cell = &memory[i % 64], old = __atomic_load_n(cell, __ATOMIC_ACQUIRE);
            while (!__atomic_compare_exchange_n(cell, &old, (old + 1) * (b | 1) - 1, 0, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {} 0)
