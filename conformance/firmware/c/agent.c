// An AQL agent in C, which serves a window in a file until it is killed:
//
//     agent /dev/shm/window &
//     aql conform --agent window:/dev/shm/window
//
// The library gives packets their meaning. This file is the window protocol and the device's
// callbacks. To test a simulator, have it implement `check_dispatch` and `run_workgroup`.
#define _POSIX_C_SOURCE 200809L
#include "agent.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define BASE UINT64_C(0x100000000) // The window's address, as packets name it.
#define SIZE (64 << 20)
#define MAX_QUEUES 12
#define BUDGET 16       // The packets that a queue may launch in its turn.
#define IDLE_ROUNDS 2000 // After this many rounds with nothing to do, the agent sleeps between them.

struct queue {
    struct aql_window_queue *shared; // NULL while this entry is free
    aql_processor_t processor;
    struct job jobs[AQL_MAX_JOBS];
    uint64_t checksum;
};

static struct aql_window_header *window;
static struct queue queues[MAX_QUEUES];
static aql_limits_t limits;

void *reach(uint64_t address, uint64_t size, uint64_t alignment) {
    uint64_t offset = address - BASE;
    // A packet that could write to the header could pose as the host, or change the agent's description.
    if (offset < sizeof *window || offset > SIZE) return NULL;
    return size <= SIZE - offset && offset % alignment == 0 ? (char *)window + offset : NULL;
}

int64_t *reach_signal(uint64_t handle) {
    struct aql_window_signal *signal = reach(handle, sizeof *signal, 64);
    return signal ? &signal->value : NULL;
}

uint64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static aql_status_t add_checksum(struct queue *queue, uint64_t id, const aql_packet_t *packet) {
    const aql_agent_dispatch_t *call = &packet->agent_dispatch;
    if (call->function != AQL_WINDOW_CHECKSUM_FUNCTION) return AQL_STATUS_INVALID_PACKET_FORMAT;
    queue->checksum += aql_window_checksum(id, packet->words);
    if (!call->return_address) return AQL_STATUS_SUCCESS;
    void *result = reach(call->return_address, sizeof queue->checksum, 4);
    if (!result) return AQL_STATUS_MEMORY_FAULT;
    memcpy(result, &queue->checksum, sizeof queue->checksum);
    return AQL_STATUS_SUCCESS;
}

// The limits let only agent dispatches and kernel dispatches get here.
static aql_status_t launch(void *context, uint64_t id, const aql_packet_t *packet, void **started) {
    struct queue *queue = context;
    if ((packet->header & 0xff) == AQL_PACKET_AGENT_DISPATCH) return add_checksum(queue, id, packet);
    aql_status_t status = check_dispatch(&packet->kernel_dispatch);
    if (status) return status;
    for (struct job *job = queue->jobs; job < queue->jobs + AQL_MAX_JOBS; job++) {
        if (job->running) continue;
        *job = (struct job){.running = true, .id = id, .launched_ms = now_ms(), .packet = packet->kernel_dispatch};
        *started = job;
        return AQL_PENDING;
    }
    return AQL_BUSY;
}

static aql_status_t poll_job(void *context, void *started) {
    struct job *job = started;
    (void)context;
    aql_status_t status = run_workgroup(job);
    job->running = status == AQL_PENDING;
    return status;
}

static aql_status_t load_signal(void *context, uint64_t handle, int64_t *value) {
    int64_t *signal = reach_signal(handle);
    (void)context;
    if (!signal) return AQL_STATUS_MEMORY_FAULT;
    *value = LOAD(signal);
    return AQL_STATUS_SUCCESS;
}

static aql_status_t complete(void *context, uint64_t id, uint64_t handle) {
    int64_t *signal = reach_signal(handle);
    (void)context, (void)id;
    if (!signal) return AQL_STATUS_MEMORY_FAULT;
    __atomic_fetch_sub(signal, 1, __ATOMIC_ACQ_REL);
    return AQL_STATUS_SUCCESS;
}

// Gives a queue its turn, and says how active it is.
static uint32_t serve(struct queue *queue) {
    // A simulator with caches would also set `acquire` and `release`.
    const aql_device_t device = {
        .context = queue, .launch = launch, .poll = poll_job, .load_signal = load_signal, .complete = complete,
    };
    aql_poll_t found;
    if (aql_processor_poll(&queue->processor, &device, BUDGET, &found) == AQL_STOPPED) {
        queue->shared->fault_id = found.fault_id;
        memcpy(queue->shared->fault_packet, &found.fault_packet, sizeof found.fault_packet);
        STORE(&queue->shared->error, found.fault);
        queue->shared = NULL;
    }
    return found.activity;
}

static aql_status_t create_queue(struct aql_window_queue *shared) {
    if (!shared) return AQL_STATUS_INVALID_QUEUE;
    const uint32_t size = LOAD(&shared->size);
    const aql_ring_t ring = {
        reach(shared->base_address, size * UINT64_C(64), 64), size, &shared->write_index, &shared->read_index,
    };
    const aql_source_t source = {.mapped = &ring};
    for (struct queue *queue = queues; queue < queues + MAX_QUEUES; queue++) {
        if (queue->shared) continue;
        memset(queue, 0, sizeof *queue);
        if (aql_processor_init(&queue->processor, &source, &limits, AQL_RETIRE_AT_COMPLETION))
            return AQL_STATUS_INVALID_QUEUE;
        queue->shared = shared;
        return AQL_STATUS_SUCCESS;
    }
    return AQL_STATUS_OUT_OF_RESOURCES;
}

static aql_status_t carry_out(uint32_t operation, uint64_t address) {
    struct aql_window_queue *shared = reach(address, sizeof *shared, 64);
    if (operation == AQL_WINDOW_CREATE_QUEUE) return create_queue(shared);
    if (operation != AQL_WINDOW_RESET && operation != AQL_WINDOW_DESTROY_QUEUE) return AQL_STATUS_INVALID_ARGUMENT;
    for (struct queue *queue = queues; queue < queues + MAX_QUEUES; queue++)
        if (operation == AQL_WINDOW_RESET || queue->shared == shared) queue->shared = NULL;
    return AQL_STATUS_SUCCESS;
}

static void announce(void) {
    aql_limits_init(&limits);
    limits.group_segment_max_size = MAX_GROUP_SIZE;
    limits.private_segment_max_size = MAX_PRIVATE_SIZE;
    limits.agent_dispatch = true;
    limits.pm4 = false;

    // A command that was left for an earlier agent fails.
    window->status = AQL_STATUS_ERROR;
    STORE(&window->answered, LOAD(&window->asked));
    window->version = AQL_WINDOW_VERSION;
    window->base = BASE;
    window->size = SIZE;
    window->capabilities = AQL_WINDOW_KERNELS | AQL_WINDOW_CONCURRENT_KERNELS | AQL_WINDOW_BARRIER_VALUE |
                           AQL_WINDOW_CHECKSUM | AQL_WINDOW_HOST_ATOMICS | AQL_WINDOW_PRESET_PACKET_ID |
                           AQL_WINDOW_AMD_SEMANTICS | AQL_WINDOW_FAULT_PROOF;
    window->max_queues = MAX_QUEUES;
    window->min_queue_size = 16;
    window->max_queue_size = 16384;
    window->max_workgroup_size = limits.workgroup_max_size;
    window->max_group_size = limits.group_segment_max_size;
    window->max_private_size = limits.private_segment_max_size;
    strncpy(window->name, "the agent in C", sizeof window->name);
    STORE(&window->magic, AQL_WINDOW_MAGIC);
}

int main(int argc, char **argv) {
    if (argc != 2) return fprintf(stderr, "usage: %s WINDOW\n", argv[0]), 2;
    int file = open(argv[1], O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, SIZE)) return perror(argv[1]), 1;
    window = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (window == MAP_FAILED) return perror(argv[1]), 1;
    announce();

    for (unsigned idle = 0;;) {
        STORE(&window->heartbeat, (uint32_t)now_ms());
        const uint32_t asked = LOAD(&window->asked);
        if (asked != window->answered) {
            window->status = carry_out(window->operation, window->queue);
            STORE(&window->answered, asked);
            idle = 0;
        }
        for (struct queue *queue = queues; queue < queues + MAX_QUEUES; queue++)
            if (queue->shared && serve(queue) >= AQL_ACTIVITY_RUNNING) idle = 0;
        if (idle < IDLE_ROUNDS) idle++;
        else nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    }
}
