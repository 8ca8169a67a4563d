// An ordinary HIP program, so that the emulator's processor consumes packets that HIP wrote.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#define CHECK(call)                                                      \
  if (hipError_t error = (call); error != hipSuccess) {                  \
    std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error));   \
    std::exit(1);                                                        \
  }

__global__ void saxpy(float a, const float* x, float* y) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += a * x[i];
}

int main() {
  std::vector<float> sent(3 * 128), returned(sent.size());
  std::iota(sent.begin(), sent.end(), 1.0f);
  size_t bytes = sent.size() * sizeof(float);

  float *x, *y;
  hipStream_t first, second;
  hipEvent_t launched;
  CHECK(hipMalloc(&x, bytes));
  CHECK(hipMalloc(&y, bytes));
  CHECK(hipStreamCreate(&first));
  CHECK(hipStreamCreate(&second));
  CHECK(hipEventCreate(&launched));

  CHECK(hipMemcpy(x, sent.data(), bytes, hipMemcpyHostToDevice));
  CHECK(hipMemsetAsync(y, 0, bytes, first));
  saxpy<<<3, 128, 0, first>>>(2, x, y);
  CHECK(hipEventRecord(launched, first));
  CHECK(hipStreamWaitEvent(second, launched, 0));
  saxpy<<<3, 128, 0, second>>>(3, x, y);
  CHECK(hipGetLastError());
  CHECK(hipDeviceSynchronize());
  CHECK(hipMemcpy(returned.data(), y, bytes, hipMemcpyDeviceToHost));

  CHECK(hipEventDestroy(launched));
  CHECK(hipStreamDestroy(first));
  CHECK(hipStreamDestroy(second));
  CHECK(hipFree(x));
  CHECK(hipFree(y));
  for (float& value : sent) value *= 2 + 3;
  std::puts(sent == returned ? "the HIP program ran to its end" : "the results differ");
  return sent != returned;
}
