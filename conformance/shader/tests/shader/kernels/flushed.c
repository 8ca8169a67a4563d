// This is compiled with denormals flushed. The host flushes them by hand.

#include "case.h"

INLINE f32 F(f32 value) { return ON(value, __builtin_issubnormal(value) ? __builtin_copysignf(0, value) : value); }
INLINE f64 D(f64 value) { return ON(value, __builtin_issubnormal(value) ? __builtin_copysign(0, value) : value); }
INLINE f16 H(f16 value) { return ON(value, __builtin_issubnormal(value) ? __builtin_copysignf16(0, value) : value); }

CASE(flushed_singles, mix(BITS(F(F(x) + F(y))), BITS(F(F(x) * F(z)))))
CASE(flushed_doubles, mix(BITS(D(D(p) + D(q))), BITS(D(__builtin_fma(D(p), D(q), D(r))))))
CASE(flushed_multiply_add, mix(mix(BITS(F(F(F(x) * F(y)) + F(z))), BITS(F(F(F(x) * 1.7f) + F(z)))), mix(BITS(F(F(F(y) * F(z)) + 9.1f)), BITS(F(F(F(z) * F(z)) - F(x))))))
CASE(flushed_halves, mix(mix(BITS(H(H(H(h) * H(k)) + H(m))), BITS(H(H(H(h) * 1.7f16) + H(m)))), BITS(H(H(H(k) * H(m)) + 9.1f16))))
CASE(flushed_comparison, F(x) < F(y))
// The division's own steps keep denormals, by changing the mode and changing it back.
CASE(flushed_quotient, mix(BITS(F(F(x) / F(y))), BITS(F(F(x) * F(z)))))
