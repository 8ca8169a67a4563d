// The suite's kernels, as conformance/kernels/kernels.cl defines them. A simulator of a GPU would
// run their machine code instead.
#include "agent.h"

#include <string.h>

#define LDS_FIXED_WORDS 256
#define MAX_DYNAMIC_WORDS 65536
#define MAX_TIMEOUT_MS 1000000
#define SCRATCH_ITEMS 64

enum wait_status { WAITING = 1, RELEASED, TIMED_OUT };

// The arguments of each kernel. `echo` has hidden ones after its own.
union arguments {
    struct { uint64_t cells; uint32_t count, row, plane; } fill;
    struct { uint64_t out, values[4], hidden[9]; } echo;
    struct { uint64_t to, from; uint32_t count; } copy;
    struct { uint64_t a, b, sum; uint32_t count; } vector_add;
    struct { uint64_t flag, status; uint32_t timeout_ms; } spin;
    struct { uint64_t signal; int64_t value; uint64_t status; uint32_t timeout_ms; } signal_wait;
    struct { uint64_t signal; int64_t amount; } signal_add;
    struct { uint64_t intact; uint32_t dynamic, dynamic_words, seed; } lds;
    struct { uint64_t intact; uint32_t seed; } scratch;
};

// By kernel number: the bytes of its arguments, and the words of its private array.
static const struct { uint32_t argument_size, scratch_words; } kernels[] = {
    [AQL_WINDOW_KERNEL_FILL] = {20, 0},          [AQL_WINDOW_KERNEL_ECHO] = {112, 0},
    [AQL_WINDOW_KERNEL_COPY] = {20, 0},          [AQL_WINDOW_KERNEL_VECTOR_ADD] = {28, 0},
    [AQL_WINDOW_KERNEL_SPIN] = {20, 0},          [AQL_WINDOW_KERNEL_SIGNAL_WAIT] = {28, 0},
    [AQL_WINDOW_KERNEL_SIGNAL_ADD] = {16, 0},    [AQL_WINDOW_KERNEL_LDS] = {20, 0},
    [AQL_WINDOW_KERNEL_SCRATCH_SMALL] = {12, 64}, [AQL_WINDOW_KERNEL_SCRATCH_MEDIUM] = {12, 256},
    [AQL_WINDOW_KERNEL_SCRATCH_LARGE] = {12, 1024}, [AQL_WINDOW_KERNEL_TRAP] = {0, 0},
};

// One workgroup at work. One runs at a time, so all share the group and private memory.
struct group {
    const struct job *job;
    union arguments arguments;
    uint64_t first[3], end[3]; // its work-items along each axis
    bool faulted;
};

static uint32_t group_memory[MAX_GROUP_SIZE / 4], private_memory[SCRATCH_ITEMS][MAX_PRIVATE_SIZE / 4];

static uint64_t min(uint64_t a, uint64_t b) { return a < b ? a : b; }

// An access outside the window goes to a spare place, and fails the workgroup.
static void *checked(struct group *group, void *place) {
    static uint64_t spare[32];
    group->faulted |= !place;
    return place ? place : spare;
}

static uint32_t *word(struct group *group, uint64_t base, uint64_t index) {
    return checked(group, reach(base + index * 4, 4, 4));
}

static void fill(struct group *group) {
    const union arguments *a = &group->arguments;
    if (!a->fill.count) return;
    for (uint64_t z = group->first[2]; z < group->end[2]; z++)
        for (uint64_t y = group->first[1]; y < group->end[1]; y++)
            for (uint64_t x = group->first[0]; x < group->end[0]; x++)
                ++*word(group, a->fill.cells, min(x + y * a->fill.row + z * a->fill.plane, a->fill.count - 1));
}

static void echo(struct group *group) {
    const struct job *job = group->job;
    struct {
        uint64_t values[4], id;
        aql_kernel_dispatch_t packet;
        uint32_t group_id[3], local_id[3];
        uint64_t hidden[9];
    } seen = {.id = job->id, .packet = job->packet};
    for (int axis = 0; axis < 3; axis++) {
        if (group->end[axis] != job->packet.grid_size[axis]) return;
        seen.group_id[axis] = job->group[axis];
        seen.local_id[axis] = (uint32_t)(group->end[axis] - group->first[axis] - 1);
    }
    memcpy(seen.values, group->arguments.echo.values, sizeof seen.values);
    memcpy(seen.hidden, group->arguments.echo.hidden, sizeof seen.hidden);
    memcpy(checked(group, reach(group->arguments.echo.out, sizeof seen, 4)), &seen, sizeof seen);
}

static uint32_t add_floats(uint32_t a, uint32_t b) {
    union { uint32_t bits; float value; } x = {a}, y = {b};
    x.value += y.value;
    return x.bits;
}

static aql_status_t wait(struct group *group, bool is_met, uint64_t status, uint32_t timeout_ms) {
    const bool is_late = now_ms() - group->job->launched_ms > min(timeout_ms, MAX_TIMEOUT_MS);
    const enum wait_status state = is_met ? RELEASED : is_late ? TIMED_OUT : WAITING;
    STORE(word(group, status, 0), state);
    return state == WAITING ? AQL_PENDING : AQL_STATUS_SUCCESS;
}

// Writes a pattern to the words that exist of those asked for, or counts how many still hold it.
static uint32_t pattern(bool write, uint32_t *memory, uint64_t size, uint64_t offset, uint32_t words, uint32_t first) {
    uint32_t intact = 0;
    for (uint32_t i = 0; i < words && offset / 4 + i < size / 4; i++) {
        if (write) memory[offset / 4 + i] = (first + i) | 0x80000000;
        intact += memory[offset / 4 + i] == ((first + i) | 0x80000000);
    }
    return intact;
}

static uint32_t first_of_pattern(uint32_t seed, uint64_t owner) { return seed + (uint32_t)owner * 0x9e3779b1; }

static void lds(struct group *group) {
    const union arguments *a = &group->arguments;
    const uint32_t id = group->job->group[0], size = group->job->packet.group_segment_size;
    const uint32_t first = first_of_pattern(a->lds.seed, id);
    const uint32_t dynamic_words = (uint32_t)min(a->lds.dynamic_words, MAX_DYNAMIC_WORDS);
    uint32_t intact = 0;
    for (int write = 1; write >= 0; write--) {
        intact = pattern(write, group_memory, size, 0, LDS_FIXED_WORDS, first);
        intact += pattern(write, group_memory, size, a->lds.dynamic, dynamic_words, first + LDS_FIXED_WORDS);
    }
    *word(group, a->lds.intact, id) = intact;
}

static void scratch(struct group *group, uint32_t words) {
    const union arguments *a = &group->arguments;
    const uint32_t size = group->job->packet.private_segment_size;
    for (int write = 1; write >= 0; write--)
        for (uint64_t x = group->first[0]; x < min(group->end[0], group->first[0] + SCRATCH_ITEMS); x++) {
            uint32_t *memory = private_memory[x - group->first[0]];
            uint32_t intact = pattern(write, memory, size, 0, words, first_of_pattern(a->scratch.seed, x));
            if (!write) *word(group, a->scratch.intact, x) = intact;
        }
}

static aql_status_t run(struct group *group, uint64_t kernel) {
    const union arguments *a = &group->arguments;
    const uint64_t *first = group->first, *end = group->end;
    const bool is_first = !(first[0] | first[1] | first[2]);
    switch (kernel) {
    case AQL_WINDOW_KERNEL_NOP: break;
    case AQL_WINDOW_KERNEL_FILL: fill(group); break;
    case AQL_WINDOW_KERNEL_ECHO: echo(group); break;
    case AQL_WINDOW_KERNEL_COPY:
        for (uint64_t x = first[0]; x < min(end[0], a->copy.count); x++)
            *word(group, a->copy.to, x) = *word(group, a->copy.from, x);
        break;
    case AQL_WINDOW_KERNEL_VECTOR_ADD:
        for (uint64_t x = first[0]; x < min(end[0], a->vector_add.count); x++)
            *word(group, a->vector_add.sum, x) =
                add_floats(*word(group, a->vector_add.a, x), *word(group, a->vector_add.b, x));
        break;
    case AQL_WINDOW_KERNEL_SPIN:
        if (!is_first) break;
        return wait(group, LOAD(word(group, a->spin.flag, 0)), a->spin.status, a->spin.timeout_ms);
    case AQL_WINDOW_KERNEL_SIGNAL_WAIT: {
        if (!is_first) break;
        int64_t *signal = checked(group, reach_signal(a->signal_wait.signal));
        return wait(group, LOAD(signal) == a->signal_wait.value, a->signal_wait.status, a->signal_wait.timeout_ms);
    }
    case AQL_WINDOW_KERNEL_SIGNAL_ADD: {
        uint64_t *signal = checked(group, reach_signal(a->signal_add.signal));
        uint64_t items = (end[0] - first[0]) * (end[1] - first[1]) * (end[2] - first[2]);
        __atomic_fetch_add(signal, items * (uint64_t)a->signal_add.amount, __ATOMIC_ACQ_REL);
        break;
    }
    case AQL_WINDOW_KERNEL_LDS: lds(group); break;
    case AQL_WINDOW_KERNEL_TRAP: return AQL_STATUS_EXCEPTION;
    default: scratch(group, kernels[kernel].scratch_words);
    }
    return AQL_STATUS_SUCCESS;
}

aql_status_t check_dispatch(const aql_kernel_dispatch_t *packet) {
    const uint64_t kernel = packet->kernel_object / AQL_WINDOW_KERNEL_STRIDE;
    if (kernel < AQL_WINDOW_KERNEL_NOP || kernel > AQL_WINDOW_KERNEL_TRAP) return AQL_STATUS_INVALID_CODE_OBJECT;
    if (packet->private_segment_size < kernels[kernel].scratch_words * 4) return AQL_STATUS_INVALID_ALLOCATION;
    if (kernel == AQL_WINDOW_KERNEL_LDS && packet->group_segment_size < LDS_FIXED_WORDS * 4)
        return AQL_STATUS_INVALID_ALLOCATION;
    return packet->kernarg_address % 16 ? AQL_STATUS_INVALID_ARGUMENT : AQL_STATUS_SUCCESS;
}

aql_status_t run_workgroup(struct job *job) {
    const aql_kernel_dispatch_t *packet = &job->packet;
    const uint64_t kernel = packet->kernel_object / AQL_WINDOW_KERNEL_STRIDE;
    struct group group = {.job = job};
    for (int axis = 0; axis < 3; axis++) {
        group.first[axis] = (uint64_t)job->group[axis] * packet->workgroup_size[axis];
        group.end[axis] = min(group.first[axis] + packet->workgroup_size[axis], packet->grid_size[axis]);
    }
    const uint32_t size = kernels[kernel].argument_size;
    if (size) {
        const void *arguments = reach(packet->kernarg_address, size, 16);
        if (!arguments) return AQL_STATUS_MEMORY_FAULT;
        memcpy(&group.arguments, arguments, size);
    }

    const aql_status_t status = run(&group, kernel);
    if (group.faulted) return AQL_STATUS_MEMORY_FAULT;
    if (status) return status;
    for (int axis = 0; axis < 3; axis++) {
        if (group.end[axis] < packet->grid_size[axis]) return job->group[axis]++, AQL_PENDING;
        job->group[axis] = 0;
    }
    return AQL_STATUS_SUCCESS;
}
