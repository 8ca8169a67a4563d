// hangs CASE: gets HIP's streams into the named state, prints its process id, and stays.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#define CHECK(call)                                                      \
  if (hipError_t error = (call); error != hipSuccess) {                  \
    std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error));   \
    std::exit(1);                                                        \
  }

template <typename T>
__global__ void poll_flag(volatile T* flag) {
  while (*flag == 0) {}
}

__global__ void innocent() {}

// HIP does not tell the host which queue a stream has.
__global__ void find_queue(uint64_t* queue) { *queue = (uint64_t)__builtin_amdgcn_queue_ptr(); }

static uint64_t* new_word() {
  void* word;
  CHECK(hipExtMallocWithFlags(&word, 8, hipMallocSignalMemory));
  return &(*(uint64_t*)word = 0);
}

int main(int, char** argv) {
  std::string name = argv[1];
  hipStream_t first, second;
  hipEvent_t first_done;
  uint64_t *queue, *x = new_word(), *y = new_word();
  CHECK(hipStreamCreateWithFlags(&first, hipStreamNonBlocking));
  CHECK(hipStreamCreateWithFlags(&second, hipStreamNonBlocking));
  CHECK(hipEventCreate(&first_done));
  CHECK(hipHostMalloc(&queue, 8, hipHostMallocCoherent));
  find_queue<<<1, 1, 0, first>>>(queue);
  innocent<<<1, 1, 0, second>>>();
  CHECK(hipDeviceSynchronize());

  if (name == "cycle") {
    CHECK(hipStreamWaitValue64(first, x, 1, hipStreamWaitValueEq, ~0ull));
    CHECK(hipStreamWriteValue64(first, y, 1, 0));
    CHECK(hipStreamWaitValue64(second, y, 1, hipStreamWaitValueEq, ~0ull));
    CHECK(hipStreamWriteValue64(second, x, 1, 0));
  } else if (name == "orphan") {
    CHECK(hipStreamAddCallback(first, [](hipStream_t, hipError_t, void*) { pause(); }, nullptr, 0));
  } else if (name == "unpublished") {
    uint64_t* write_index = (uint64_t*)(*queue + 56);
    __atomic_fetch_add(write_index, 1, __ATOMIC_RELAXED);
  } else if (name == "kernel") {
    poll_flag<<<1, 1, 0, first>>>(x);
  }

  // The second stream always waits for the first, and must never be taken for the cause.
  auto step = [&] {
    innocent<<<1, 1, 0, first>>>();
    CHECK(hipEventRecord(first_done, first));
    CHECK(hipStreamWaitEvent(second, first_done, 0));
    innocent<<<1, 1, 0, second>>>();
  };
  step();
  if (name == "idle") CHECK(hipDeviceSynchronize());

  std::printf("%d\n", getpid());
  std::fflush(stdout);
  while (name == "busy") step();
  pause();
}
