kernel void formats(void) {
#include "formats.h"
}

kernel void lanes(void) {
    if (get_global_id(0) % 3 != 1) printf("%u.%u %s\n", (uint)get_group_id(0), (uint)get_local_id(0), "here");
}

kernel void vectors(void) {
    printf("%v2hd %.1v3hlf %v4hhx %v2lg\n", (short2)(-1, 2), (float3)(1, 2, 3), (uchar4)(1, 2, 254, 255), (double2)(0.5, 1e100));
}

// clang links only the library's functions that are called before it has lowered printf.
global char *__printf_alloc(uint bytes);
kernel void links_the_allocator(void) { __printf_alloc(0); }
