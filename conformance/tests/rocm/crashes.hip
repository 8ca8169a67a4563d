// Crashes in the way that its argument names, between launches that are sound.
#include <hip/hip_runtime.h>

#include <string>

// Large enough that the runtime gives a buffer pages of its own.
constexpr size_t COUNT = 1 << 20;

__global__ void sound(int* cells) { cells[threadIdx.x] = 1; }

__global__ void overrun(const int* from, int* to, size_t start) { to[start + threadIdx.x] = from[threadIdx.x]; }

struct Span {
  size_t start;
  int* cells;
};

__global__ void through_struct(Span span) { span.cells[span.start + threadIdx.x] = 2; }

template <int Limit> __global__ void trap(const int* cells) {
  if (cells[threadIdx.x] < Limit) __builtin_trap();
}

__global__ void greedy(int* cells) {
  __shared__ int fixed[8192];
  extern __shared__ int dynamic[];
  fixed[cells[threadIdx.x]] = dynamic[threadIdx.x] = threadIdx.x;
  __syncthreads();
  cells[threadIdx.x] = fixed[threadIdx.x] + dynamic[63 - threadIdx.x];
}

int main(int, char** arguments) {
  std::string crash = arguments[1];
  int *from, *to;
  if (hipMalloc(&from, COUNT * sizeof(int)) || hipMalloc(&to, COUNT * sizeof(int))) return 2;
  sound<<<1, 64>>>(from);
  if (crash == "overrun") overrun<<<1, 64>>>(from, to, COUNT - 32);
  if (crash == "freed" && hipFree(from)) return 2;
  if (crash == "freed") through_struct<<<1, 64>>>({0, from});
  if (crash == "struct") through_struct<<<1, 64>>>({COUNT - 32, from});
  if (crash == "trap") trap<7><<<1, 64>>>(from);
  if (crash == "group") greedy<<<1, 64, 65540>>>(from);
  if (crash == "group-sum") greedy<<<1, 64, 49152>>>(from);
  sound<<<1, 64>>>(to);
  return hipGetLastError() || hipDeviceSynchronize();
}
