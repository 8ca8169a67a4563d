// An ordinary HIP program that checks its own data: copies, fills, kernels, streams and graphs.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define EXPECT(condition)                                                  \
  if (!(condition)) {                                                      \
    std::fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition);  \
    std::exit(1);                                                          \
  }
#define CHECK(call) EXPECT((call) == hipSuccess)

using Bytes = std::vector<unsigned char>;

template <class T> static T* on_device(const std::vector<T>& values) {
  T* memory;
  CHECK(hipMalloc(&memory, values.size() * sizeof(T)));
  CHECK(hipMemcpy(memory, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
  return memory;
}

template <class T> static std::vector<T> on_host(const T* memory, size_t count) {
  std::vector<T> values(count);
  CHECK(hipMemcpy(values.data(), memory, count * sizeof(T), hipMemcpyDeviceToHost));
  return values;
}

static Bytes noise(size_t size) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; i++) bytes[i] = (i + size) * 2654435761u >> 13;
  return bytes;
}

// HIP takes another way for small, large and misaligned ranges. No byte around one may change.
static void copies_and_fills() {
  for (size_t size : {1, 2, 3, 4, 7, 16, 63, 255, 1000, 4096, 16385, 65537, 1 << 20, (5 << 20) + 3}) {
    for (size_t offset : {0, 1, 8}) {
      Bytes source = noise(size + 16), expected = noise(size + 32);
      unsigned char *from = on_device(source), *to = on_device(expected), *pinned;
      CHECK(hipMemcpy(to + offset, from + 3, size, hipMemcpyDeviceToDevice));
      std::memcpy(&expected[offset], &source[3], size);
      EXPECT(on_host(to, size + 32) == expected);

      CHECK(hipMemset(to + offset, 0x5a, size));
      std::memset(&expected[offset], 0x5a, size);
      CHECK(hipHostMalloc(&pinned, size + 32));
      CHECK(hipMemcpyAsync(pinned, to, size + 32, hipMemcpyDeviceToHost));
      CHECK(hipDeviceSynchronize());
      EXPECT(Bytes(pinned, pinned + size + 32) == expected);
      CHECK(hipHostFree(pinned));
      CHECK(hipFree(from));
      CHECK(hipFree(to));
    }
  }

  Bytes source = noise(100 * 50), expected(128 * 50);
  unsigned char* pitched = on_device(expected);
  CHECK(hipMemcpy2D(pitched, 128, source.data(), 100, 77, 50, hipMemcpyHostToDevice));
  for (int row = 0; row < 50; row++) std::memcpy(&expected[128 * row], &source[100 * row], 77);
  EXPECT(on_host(pitched, expected.size()) == expected);
  CHECK(hipMemsetD32(pitched, 0x01020304, 1000));
  EXPECT(on_host((unsigned*)pitched, 1000) == std::vector<unsigned>(1000, 0x01020304));

  // Nothing comes between these fills that would make the host's writes visible.
  Bytes counting(200);
  for (int i = 0; i < 200; i++) CHECK(hipMemsetAsync(pitched + i, counting[i] = i, 1));
  EXPECT(on_host(pitched, 200) == counting);
}

__constant__ int weights[3];
__device__ unsigned long long total;

__global__ void weigh(const int* values, int count) {
  extern __shared__ int sums[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = i < count ? values[i] * weights[i % 3] : 0;
  for (int step = warpSize / 2; step; step /= 2) sum += __shfl_down(sum, step);
  if (threadIdx.x % warpSize == 0) sums[threadIdx.x / warpSize] = sum;
  int active = __syncthreads_count(i < count);
  if (threadIdx.x == 0) atomicAdd(&total, sums[0] + sums[1] + sums[2] + sums[3] + active);
}

__global__ void number(unsigned* cells) {
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
  unsigned cell = (z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x;
  cells[cell] = cell;
}

template <class T> __host__ __device__ T function(int which, T x) {
  switch (which) {
    case 0: return sin(x * x * x * x * x * x * x * x * x * x * x * x * x * x * x * x);
    case 1: return exp(x / 9) + log(x) + cbrt(x);
    case 2: return pow(x, T(2.5)) + tanh(x) + atan2(x, T(3));
    default: return erf(x / 50) + lgamma(x) + fmod(x, T(7)) + hypot(x, T(4));
  }
}

template <class T> __global__ void tabulate(T* values) { values[threadIdx.x] = function(threadIdx.x % 4, T(threadIdx.x / 4 + 1)); }

__global__ void halves(float* values) {
  __half2 pair = __hfma2(__floats2half2_rn(threadIdx.x, 0.5f), __float2half2_rn(3), __float2half2_rn(1));
  values[threadIdx.x] = __half2float(__hdiv(__low2half(pair), __float2half(4))) + __high2float(pair);
}

template <class T> static void mathematics(T tolerance) {
  T* values = on_device(std::vector<T>(256));
  tabulate<<<1, 256>>>(values);
  std::vector<T> results = on_host(values, 256);
  for (int i = 0; i < 256; i++) {
    T expected = function(i % 4, T(i / 4 + 1));
    EXPECT(std::abs(results[i] - expected) <= tolerance * std::abs(expected));
  }
}

static void kernels() {
  const int host_weights[3] = {2, 3, 5}, count = 10000;
  std::vector<int> values(count);
  unsigned long long expected = count, sum;
  for (int i = 0; i < count; i++) expected += (values[i] = i % 97) * host_weights[i % 3];
  CHECK(hipMemcpyToSymbol(weights, host_weights, sizeof weights));
  weigh<<<(count + 255) / 256, 256, 4 * sizeof(int)>>>(on_device(values), count);
  CHECK(hipMemcpyFromSymbol(&sum, total, sizeof sum));
  EXPECT(sum == expected);

  const unsigned cell_count = 3 * 2 * 4 * 5 * 7 * 3;
  unsigned* cells = on_device(std::vector<unsigned>(cell_count));
  number<<<dim3(3, 2, 4), dim3(5, 7, 3)>>>(cells);
  std::vector<unsigned> numbers = on_host(cells, cell_count);
  for (unsigned i = 0; i < cell_count; i++) EXPECT(numbers[i] == i);

  mathematics(1e-5f);
  mathematics(1e-14);
  float* results = on_device(std::vector<float>(64));
  halves<<<1, 64>>>(results);
  for (int i = 0; i < 64; i++) EXPECT(on_host(results, 64)[i] == (3 * i + 1) / 4.0f + 2.5f);
}

__global__ void step(unsigned* values, unsigned add) { values[threadIdx.x] = values[threadIdx.x] * 3 + add; }

// Two streams take turns, so each order of the steps gives another result.
static void streams_and_graphs() {
  hipStream_t streams[2];
  hipEvent_t done;
  for (hipStream_t& stream : streams) CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  CHECK(hipEventCreateWithFlags(&done, hipEventDisableTiming));
  unsigned *values = on_device(std::vector<unsigned>(100)), *copy = on_device(std::vector<unsigned>(100));
  auto enqueue = [&] {
    CHECK(hipMemsetAsync(copy, 1, 400, streams[0]));
    for (unsigned turn = 0; turn < 10; turn++) {
      step<<<1, 100, 0, streams[turn % 2]>>>(values, turn);
      CHECK(hipEventRecord(done, streams[turn % 2]));
      CHECK(hipStreamWaitEvent(streams[1 - turn % 2], done));
    }
    CHECK(hipMemcpyAsync(copy, values, 200, hipMemcpyDeviceToDevice, streams[0]));
  };
  unsigned value = 0;
  auto check = [&] {
    CHECK(hipStreamSynchronize(streams[0]));
    for (unsigned turn = 0; turn < 10; turn++) value = value * 3 + turn;
    std::vector<unsigned> expected(100, 0x01010101);
    std::fill_n(expected.begin(), 50, value);
    EXPECT(on_host(copy, 100) == expected);
  };
  enqueue();
  check();

  hipGraph_t graph;
  hipGraphExec_t replay;
  CHECK(hipStreamBeginCapture(streams[0], hipStreamCaptureModeGlobal));
  enqueue();
  CHECK(hipStreamEndCapture(streams[0], &graph));
  CHECK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  for (int round = 0; round < 3; round++) {
    CHECK(hipGraphLaunch(replay, streams[0]));
    check();
  }
}

// The host sleeps until the kernel's interrupt wakes it to print.
__global__ void greet() { printf("work-item %d says %.1f\n", (int)threadIdx.x, threadIdx.x / 2.0); }

int main() {
  copies_and_fills();
  kernels();
  streams_and_graphs();
  greet<<<1, 4>>>();
  CHECK(hipDeviceSynchronize());
}
