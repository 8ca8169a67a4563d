#include <cassert>
#include <hip/hip_runtime.h>

namespace totals {
__device__ int sum = 100;
}
__constant__ short factors[3] = {1, 2, 3};
__device__ char odd[3];
__managed__ int shared = 40;
__device__ int constructed;

__device__ __attribute__((constructor)) void construct() {
#ifdef FAIL
    assert(constructed == 1);
#endif
    constructed = 7;
    printf("constructor\n");
}

__device__ __attribute__((destructor)) void destruct() { printf("destructor sees %d\n", totals::sum); }

extern "C" __global__ void accumulate(int *out) {
    *out = totals::sum += factors[0] + factors[1] + factors[2] + odd[2] + constructed;
    shared += 2;
}
