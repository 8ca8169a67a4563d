#include <cassert>
#include <hip/hip_runtime.h>

extern "C" __global__ void formats() {
#include "formats.h"
}

extern "C" __global__ void lanes() {
    if ((blockIdx.x * blockDim.x + threadIdx.x) % 3 != 1) printf("%u.%u %s\n", blockIdx.x, threadIdx.x, "here");
}

extern "C" __global__ void check(unsigned limit) { assert(threadIdx.x < limit); }

// Small blocks come from slabs, and the large ones straight from the host.
__device__ unsigned size_of_block() { return threadIdx.x % 8 == 7 ? 1 << 20 : 8 + 100 * (threadIdx.x % 3); }

extern "C" __global__ void allocate(unsigned char **blocks) {
    unsigned char *block = blocks[threadIdx.x] = (unsigned char *)malloc(size_of_block());
    if (block) block[0] = block[size_of_block() - 1] = threadIdx.x;
}

extern "C" __global__ void release(unsigned char **blocks) {
    unsigned char *block = blocks[threadIdx.x];
    assert(block[0] == threadIdx.x && block[size_of_block() - 1] == threadIdx.x);
    free(block);
}
