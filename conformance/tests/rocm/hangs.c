// hangs CASE CODE_OBJECT: gets ROCr's queues into the named state, prints its process id, and stays.
#include <fcntl.h>
#include <hsa/hsa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call)                            \
  if ((call) != HSA_STATUS_SUCCESS) {          \
    fprintf(stderr, "%s failed\n", #call);     \
    exit(1);                                   \
  }

enum { SLOTS = 64 };
static const hsa_signal_t NONE;

static hsa_agent_t gpu;
static hsa_region_t kernarg_region;
static hsa_executable_t executable;

static hsa_status_t choose_gpu(hsa_agent_t agent, void* unused) {
  hsa_device_type_t type;
  CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  if (type == HSA_DEVICE_TYPE_GPU) gpu = agent;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t choose_region(hsa_region_t region, void* unused) {
  uint32_t flags = 0;
  hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
  if (flags & HSA_REGION_GLOBAL_FLAG_KERNARG) kernarg_region = region;
  return HSA_STATUS_SUCCESS;
}

static void start(const char* code_object) {
  hsa_code_object_reader_t reader;
  CHECK(hsa_init());
  CHECK(hsa_iterate_agents(choose_gpu, NULL));
  CHECK(hsa_agent_iterate_regions(gpu, choose_region, NULL));
  CHECK(hsa_code_object_reader_create_from_file(open(code_object, O_RDONLY), &reader));
  CHECK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
  CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  CHECK(hsa_executable_freeze(executable, NULL));
}

static hsa_queue_t* new_queue(void) {
  hsa_queue_t* queue;
  CHECK(hsa_queue_create(gpu, SLOTS, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
  return queue;
}

static hsa_signal_t new_signal(hsa_signal_value_t value) {
  hsa_signal_t signal;
  CHECK(hsa_signal_create(value, 0, NULL, &signal));
  return signal;
}

static void* new_page(void) {
  void* page;
  CHECK(hsa_memory_allocate(kernarg_region, 4096, &page));
  return memset(page, 0, 4096);
}

// Publishes a packet with the barrier bit and system-scope fences.
static void submit(hsa_queue_t* queue, hsa_packet_type_t type, const void* packet) {
  uint64_t id = hsa_queue_add_write_index_relaxed(queue, 1);
  while (id - hsa_queue_load_read_index_scacquire(queue) >= SLOTS) usleep(1000);
  uint16_t* slot = (uint16_t*)queue->base_address + id % SLOTS * 32;
  memcpy(slot + 1, (const uint16_t*)packet + 1, 62);
  __atomic_store_n(slot, 0x1500 | type, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, id);
}

static void barrier(hsa_queue_t* queue, hsa_signal_t dependency, hsa_signal_t completion) {
  hsa_barrier_and_packet_t packet = {.dep_signal = {dependency}, .completion_signal = completion};
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, &packet);
}

static void launch(hsa_queue_t* queue, const char* name, void* kernargs, hsa_signal_t completion) {
  hsa_executable_symbol_t symbol;
  hsa_kernel_dispatch_packet_t packet = {
      .setup = 1, .workgroup_size_x = 1, 1, 1, .grid_size_x = 1, 1, 1,
      .kernarg_address = kernargs, .completion_signal = completion};
  CHECK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object));
  submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, &packet);
}

int main(int argc, char** argv) {
  const char* name = argv[1];
  start(argv[2]);
  hsa_queue_t *first = new_queue(), *second = new_queue();
  hsa_signal_t first_done = new_signal(1), second_done = new_signal(1);
  void* no_arguments = new_page();

  // The ring wraps, so that its free slots hold old packets.
  hsa_signal_t laps = new_signal(SLOTS + 5);
  for (int i = 0; i < SLOTS + 5; i++) launch(first, "nop.kd", no_arguments, laps);
  while (hsa_queue_load_read_index_scacquire(first) < SLOTS + 5) usleep(1000);

  // The second queue always waits for the first, and must never be taken for the cause.
  barrier(second, first_done, second_done);

  if (!strcmp(name, "cycle")) {
    barrier(first, second_done, NONE);
  } else if (!strcmp(name, "orphan")) {
    barrier(first, new_signal(1), NONE);
  } else if (!strcmp(name, "unpublished")) {
    hsa_queue_add_write_index_relaxed(first, 1);
  } else if (!strcmp(name, "kernel") || !strcmp(name, "kernels")) {
    struct { uint32_t *flag, *status, timeout_ms; }* arguments = new_page();
    arguments->flag = new_page();
    arguments->status = new_page();
    arguments->timeout_ms = 600000;
    launch(first, "spin.kd", arguments, NONE);
    if (!strcmp(name, "kernels")) launch(new_queue(), "spin.kd", arguments, NONE);
  } else if (!strcmp(name, "busy")) {
    hsa_signal_store_screlease(first_done, INT64_MAX);
  }
  launch(first, "nop.kd", no_arguments, first_done);
  if (!strcmp(name, "idle")) {
    while (hsa_queue_load_read_index_scacquire(second) == 0) usleep(1000);
  }

  printf("%d\n", getpid());
  fflush(stdout);
  while (!strcmp(name, "busy")) launch(first, "nop.kd", no_arguments, first_done);
  pause();
}
