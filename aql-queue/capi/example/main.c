// Submits a call to a ring, and runs it on a device with one function and one signal.
// It uses no libc, and gives 0 if the call ran.
#include <aql.h>

#define SLOTS 16
#define SIGNAL 64

struct machine {
    uint64_t sum;
    int64_t signal;
};

static aql_status_t launch(void *context, uint64_t id, const aql_packet_t *packet, void **job) {
    struct machine *machine = context;
    (void)id, (void)job;
    machine->sum = packet->agent_dispatch.arg[0] + packet->agent_dispatch.arg[1];
    return AQL_STATUS_SUCCESS; // Longer work would set *job, and give AQL_PENDING.
}

static aql_status_t poll_job(void *context, void *job) {
    (void)context, (void)job;
    return AQL_STATUS_SUCCESS;
}

// Handles come straight from the ring, so these two check them.
static aql_status_t load_signal(void *context, uint64_t signal, int64_t *value) {
    if (signal != SIGNAL) return AQL_STATUS_INVALID_SIGNAL;
    *value = ((struct machine *)context)->signal;
    return AQL_STATUS_SUCCESS;
}

static aql_status_t complete(void *context, uint64_t id, uint64_t signal) {
    (void)id;
    if (signal != SIGNAL) return AQL_STATUS_INVALID_SIGNAL;
    ((struct machine *)context)->signal--;
    return AQL_STATUS_SUCCESS;
}

static aql_packet_t slots[SLOTS] __attribute__((aligned(64)));
static uint64_t write_index, read_index;
static uint32_t marks[SLOTS];
static aql_producer_t producer;
static aql_processor_t processor;

int main(void) {
    const aql_ring_t ring = {slots, SLOTS, &write_index, &read_index};
    const aql_producer_config_t config = {.marks = marks, .coherent = true};
    if (aql_ring_init(&ring, 0) || aql_producer_init(&producer, &ring, &config)) return 1;

    aql_limits_t limits;
    if (aql_limits_init(&limits)) return 2;
    limits.agent_dispatch = true;
    limits.kernel_dispatch = limits.pm4 = false;
    const aql_source_t source = {.mapped = &ring};
    if (aql_processor_init(&processor, &source, &limits, AQL_RETIRE_AT_COMPLETION)) return 3;

    const aql_packet_t call = {
        .agent_dispatch = {.header = AQL_PACKET_AGENT_DISPATCH, .arg = {40, 2}, .completion_signal = SIGNAL},
    };
    uint64_t id;
    if (aql_producer_submit(&producer, &call, 1, &id)) return 4;

    struct machine machine = {.signal = 1};
    const aql_device_t device = {
        .context = &machine, .launch = launch, .poll = poll_job, .load_signal = load_signal, .complete = complete,
    };
    aql_poll_t found;
    do {
        if (aql_processor_poll(&processor, &device, 8, &found)) return 5;
    } while (found.activity != AQL_ACTIVITY_IDLE);
    return machine.sum == 42 && machine.signal == 0 ? 0 : 6;
}
