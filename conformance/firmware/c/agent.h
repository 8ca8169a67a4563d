// What the agent's two halves share: agent.c serves the window, and kernels.c runs kernels.
#ifndef AGENT_H
#define AGENT_H

#include <aql.h>
#include <aql_window.h>

#define MAX_GROUP_SIZE (64 << 10)
#define MAX_PRIVATE_SIZE (16 << 10)

#define LOAD(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)

// A dispatch that has launched.
struct job {
    bool running;
    uint64_t id, launched_ms;
    aql_kernel_dispatch_t packet;
    uint32_t group[3]; // the next workgroup
};

// The `size` bytes at `address`, or NULL unless they are aligned and lie in the host's part of the window.
void *reach(uint64_t address, uint64_t size, uint64_t alignment);
// The value of a signal, or NULL.
int64_t *reach_signal(uint64_t handle);
uint64_t now_ms(void);

// Whether a dispatch names a kernel, and gives it what it needs.
aql_status_t check_dispatch(const aql_kernel_dispatch_t *packet);
// Runs one workgroup, and gives AQL_PENDING while there is more to do.
aql_status_t run_workgroup(struct job *job);

#endif
