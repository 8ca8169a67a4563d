// Calls every function, rightly and wrongly. It needs no libc, so it also runs on bare metal.
// The result is the number of the test that failed, or 0.
#include <aql.h>

#if __STDC_HOSTED__
#include <stdio.h>
#define REPORT(text) fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, text)
#else
#define REPORT(text) (void)0
#endif
#define CHECK(condition) if (!(condition)) return REPORT(#condition), false
#define OK(call) CHECK((call) == AQL_STATUS_SUCCESS)

#define SLOTS 4
#define FIRST UINT64_C(0xffffffff)
#define OWN_FORMAT AQL_FORMAT_BARRIER_VALUE
#define FENCES (AQL_SCOPE_AGENT << AQL_HEADER_ACQUIRE | AQL_SCOPE_SYSTEM << AQL_HEADER_RELEASE)

static struct {
    aql_packet_t slots[SLOTS];
    uint64_t write_index, read_index;
} memory __attribute__((aligned(64)));

static struct state {
    int64_t signals[4];
    uint64_t rung, steps;
    unsigned launches, busy, fences, transfers, maintenance;
    aql_status_t reentry, bus_status;
} state;

static uint32_t marks[SLOTS];
static aql_limits_t limits;
static aql_producer_t producer;
static aql_processor_t processor;
static aql_saved_state_t saved, copy;
static aql_poll_t found;
static uint64_t id;
static const aql_device_t device;

// A job takes as many polls as its packet's third word says.
static aql_status_t launch(void *context, uint64_t packet_id, const aql_packet_t *packet, void **job) {
    aql_poll_t nested;
    (void)context, (void)packet_id;
    state.reentry = aql_processor_poll(&processor, &device, 1, &nested);
    if (state.busy) return state.busy--, AQL_BUSY;
    state.launches++;
    state.steps = packet->words[2];
    *job = &state.steps;
    return state.steps ? AQL_PENDING : AQL_STATUS_SUCCESS;
}

static aql_status_t poll_job(void *context, void *job) {
    (void)context;
    return --*(uint64_t *)job ? AQL_PENDING : AQL_STATUS_SUCCESS;
}

static aql_status_t load_signal(void *context, uint64_t signal, int64_t *value) {
    *value = ((struct state *)context)->signals[signal / 64];
    return AQL_STATUS_SUCCESS;
}

static aql_status_t complete(void *context, uint64_t packet_id, uint64_t signal) {
    (void)packet_id;
    ((struct state *)context)->signals[signal / 64]--;
    return AQL_STATUS_SUCCESS;
}

// Each fence appends its scope as a digit.
static aql_status_t acquire(void *context, uint32_t scope) { return (void)context, state.fences = state.fences * 100 + 10 + scope, 0; }
static aql_status_t release(void *context, uint32_t scope) { return (void)context, state.fences = state.fences * 100 + 20 + scope, 0; }

static bool recognize(void *context, const aql_packet_t *packet, uint64_t *signal) {
    (void)context;
    *signal = packet->words[1];
    return packet->bytes[2] == OWN_FORMAT;
}

static bool write_result(void *context, uint64_t packet_id, void *job, aql_packet_t *packet) {
    (void)context, (void)job;
    packet->words[3] = packet_id;
    return true;
}

static const aql_device_t device = {&state, launch, poll_job, load_signal, complete, acquire, release, recognize, write_result};

// A bus on which every other transfer is pending.
#define BUS UINT64_C(0x7f0000000000)

static aql_status_t transfer(unsigned char *to, const unsigned char *from, size_t length) {
    if (state.transfers++ % 2 == 0) return AQL_PENDING;
    while (length--) *to++ = *from++;
    return state.bus_status;
}

static aql_status_t bus_read(void *context, uint64_t address, void *bytes, size_t length) {
    return transfer(bytes, (unsigned char *)context + (address - BUS), length);
}

static aql_status_t bus_write(void *context, uint64_t address, const void *bytes, size_t length) {
    return transfer((unsigned char *)context + (address - BUS), bytes, length);
}

static aql_status_t maintain(void *context, uint64_t address, size_t length) {
    return (void)context, (void)address, (void)length, state.maintenance++, AQL_STATUS_SUCCESS;
}

static void doorbell(void *context, uint64_t last) { ((struct state *)context)->rung = last; }

static const aql_ring_t ring = {memory.slots, SLOTS, &memory.write_index, &memory.read_index};
static const aql_bus_ring_t bus = {BUS, BUS + sizeof memory.slots + 8, FIRST, SLOTS, &memory, bus_read, bus_write, maintain, maintain};
static const aql_source_t mapped = {.mapped = &ring}, remote = {.bus = &bus};
static const aql_packet_t marker = {.barrier = {.header = AQL_PACKET_BARRIER_AND, .completion_signal = 64}};

static bool start(uint32_t protocol, const aql_source_t *source) {
    const aql_producer_config_t config = {protocol, marks, true, doorbell, &state};
    state = (struct state){.signals = {0, 1, 1, 1}};
    OK(aql_ring_init(&ring, FIRST));
    OK(aql_producer_init(&producer, &ring, &config));
    OK(aql_limits_init(&limits));
    OK(aql_processor_init(&processor, source, &limits, AQL_RETIRE_AT_COMPLETION));
    return true;
}

static bool contains(const char *text, const char *part) {
    for (; *text; text++) {
        size_t i = 0;
        while (part[i] && text[i] == part[i]) i++;
        if (!part[i]) return true;
    }
    return false;
}

static bool validation(void) {
    aql_packet_t packet = {.kernel_dispatch = {AQL_PACKET_KERNEL_DISPATCH, 1, {64, 1, 1}, 0, {128, 1, 1}, 0, 0, 4096, 0, 0, 0}};
    aql_verdict_t verdict;
    char text[512];
    OK(aql_limits_init_gfx(&limits, 9, 4, 2));
    OK(aql_packet_validate(&packet, &limits, &verdict));
    CHECK(verdict.fault == AQL_STATUS_SUCCESS && verdict.errors == 0 && verdict.warnings == 0);

    packet.kernel_dispatch.group_segment_size = limits.group_segment_max_size + 1;
    packet.kernel_dispatch.reserved0 = 1;
    OK(aql_packet_validate(&packet, &limits, &verdict));
    CHECK(verdict.fault == AQL_STATUS_INVALID_ALLOCATION && verdict.errors == 1 && verdict.warnings == 1);
    OK(aql_packet_explain(&packet, &limits, text, sizeof text));
    CHECK(contains(text, "\nerror: group segment size is 65537 bytes") && contains(text, "\nwarning: "));

    OK(aql_status_explain(AQL_STATUS_EXCEPTION, text, sizeof text));
    CHECK(contains(text, "EXCEPTION (0x1016): a kernel trapped"));
    text[5] = '!';
    CHECK(aql_status_explain(AQL_BUSY, text, 5) == AQL_ERROR_TRUNCATED);
    CHECK(contains(text, "AQL_") && text[4] == 0 && text[5] == '!');
    CHECK(aql_status_explain(AQL_BUSY, text + 5, 0) == AQL_ERROR_TRUNCATED && text[5] == '!');

    CHECK(aql_limits_init_gfx(&limits, 9, 16, 0) == AQL_STATUS_INVALID_ISA);
    limits.dialect = 9;
    CHECK(aql_packet_validate(&packet, &limits, &verdict) == AQL_STATUS_INVALID_ARGUMENT);
    return true;
}

// ROCm's headers lack these two, so the library's own decoder is the judge.
static bool vendor_layouts(void) {
    const aql_packet_t extended = {.extended_dispatch = {
        .format = AQL_FORMAT_EXTENDED_DISPATCH, .setup = 3, .workgroup_size = {2, 3, 4},
        .cluster_count_x = 5, .cluster_count_y = 6, .cluster_count_z = 7, .cluster_size = {1, 2, 1},
        .kernel_object = 0x1000, .kernarg_address = 0x2000, .dep_signal = 0x3000, .completion_signal = 0x4000}};
    const aql_packet_t pm4 = {.pm4_indirect_buffer = {
        .format = AQL_FORMAT_PM4_INDIRECT_BUFFER, .jump = {0xc0023f00, 0x1000, 0, 1 << 23 | 8}, .remaining_dwords = 10}};
    aql_verdict_t verdict;
    char text[512];
    OK(aql_limits_init_gfx(&limits, 12, 5, 0));
    OK(aql_packet_explain(&extended, &limits, text, sizeof text));
    CHECK(contains(text, "=[2, 3, 4]") && contains(text, "=[5, 6, 7]") && contains(text, "=[1, 2, 1]"));
    CHECK(contains(text, "kernel_object=0x1000") && contains(text, "kernarg_address=0x2000"));
    CHECK(contains(text, "=0x3000") && contains(text, "completion_signal=0x4000"));
    OK(aql_packet_validate(&pm4, &limits, &verdict));
    CHECK(verdict.errors == 0 && verdict.warnings == 0);
    return true;
}

static bool producers(void) {
    const aql_packet_t batch[SLOTS + 1] = {marker, marker, marker, marker, marker}, invalid = {.header = AQL_PACKET_INVALID};
    const uint32_t last = sizeof(void *) == 8 ? AQL_PROTOCOL_STANDARD : AQL_PROTOCOL_SINGLE;
    for (uint32_t protocol = AQL_PROTOCOL_ORDERED; protocol <= last; protocol++) {
        CHECK(start(protocol, &mapped));
        CHECK(aql_producer_submit(&producer, batch, SLOTS + 1, &id) == AQL_ERROR_SIZE);
        CHECK(aql_producer_submit(&producer, batch, SIZE_MAX, &id) == AQL_ERROR_SIZE);
        CHECK(aql_producer_submit(&producer, &invalid, 1, &id) == AQL_STATUS_INVALID_PACKET_FORMAT);
        OK(aql_producer_submit(&producer, batch, 3, &id));
        CHECK(id == FIRST && state.rung == FIRST + 2 && memory.write_index == FIRST + 3);
        CHECK(aql_producer_submit(&producer, batch, 2, &id) == AQL_BUSY);
        OK(aql_processor_poll(&processor, &device, 1, &found));
        CHECK(found.activity == AQL_ACTIVITY_PROGRESSED && found.wait == AQL_WAIT_NOTHING && state.signals[1] == 0);
        OK(aql_producer_submit(&producer, batch, 2, &id));
        CHECK(id == FIRST + 3 && memory.read_index == FIRST + 1);
    }
    const aql_producer_config_t beyond = {.protocol = last + 1};
    CHECK(aql_producer_init(&producer, &ring, &beyond) == (sizeof(void *) == 8 ? AQL_STATUS_INVALID_ARGUMENT : AQL_STATUS_NOT_SUPPORTED));
    return true;
}

// Polls until the queue waits for `wait`, and moves its state away and back whenever it can.
static bool run_until(uint32_t wait, const aql_source_t *source) {
    for (int polls = 0; polls < 100; polls++) {
        OK(aql_processor_poll(&processor, &device, 1, &found));
        const aql_status_t status = aql_processor_suspend(&processor, &saved);
        CHECK(status == (found.wait == AQL_WAIT_TRANSFER ? AQL_PENDING : AQL_STATUS_SUCCESS));
        if (status == AQL_PENDING) continue;
        CHECK(aql_processor_suspend(&processor, &copy) == AQL_ERROR_STATE);
        copy = saved;
        OK(aql_processor_resume(&processor, source, &copy));
        CHECK(aql_processor_resume(&processor, source, &copy) == AQL_ERROR_STATE);
        if (found.wait == wait) return true;
    }
    return REPORT("the queue never came to that wait"), false;
}

static bool processes(const aql_source_t *source) {
    const aql_packet_t batch[] = {
        {.words = {OWN_FORMAT << 16 | FENCES, 64, 20}},
        {.barrier = {AQL_PACKET_BARRIER_OR | 1 << AQL_HEADER_BARRIER, .dep_signal = {0, 128}, .completion_signal = 192}},
    };
    aql_job_t jobs[AQL_MAX_JOBS];
    size_t count;
    CHECK(start(AQL_PROTOCOL_ORDERED, source));
    OK(aql_producer_submit(&producer, batch, 2, &id));
    state.busy = 2;
    CHECK(run_until(AQL_WAIT_DEVICE, source) && state.reentry == AQL_ERROR_STATE);
    CHECK(run_until(AQL_WAIT_JOBS, source) && found.activity == AQL_ACTIVITY_RUNNING);
    OK(aql_processor_jobs(&processor, jobs, &count));
    CHECK(count == 1 && jobs[0].id == FIRST && jobs[0].job == &state.steps);

    CHECK(run_until(AQL_WAIT_SIGNAL, source) && found.signals[0] == 128 && found.signals[1] == 0);
    CHECK(state.launches == 1 && state.fences == 1122 && state.signals[1] == 0);
    CHECK(memory.slots[FIRST % SLOTS].words[3] == FIRST && memory.read_index == FIRST + 1);
    state.signals[2] = 0;
    CHECK(run_until(AQL_WAIT_DOORBELL, source) && state.signals[3] == 0 && memory.read_index == FIRST + 2);
    return true;
}

static bool mapped_ring(void) { return processes(&mapped); }
static bool bus_ring(void) { return processes(&remote) && state.maintenance > 0; }

static bool faults(void) {
    const aql_packet_t unknown = {.words = {0xff, 7}};
    CHECK(start(AQL_PROTOCOL_SINGLE, &mapped));
    OK(aql_producer_submit(&producer, &unknown, 1, &id));
    CHECK(aql_processor_poll(&processor, &device, 1, &found) == AQL_STOPPED && found.wait == AQL_WAIT_STOPPED);
    CHECK(found.fault == AQL_STATUS_INVALID_PACKET_FORMAT && found.fault_id == FIRST && found.fault_packet.words[1] == 7);

    CHECK(start(AQL_PROTOCOL_SINGLE, &remote));
    state.bus_status = AQL_STATUS_MEMORY_FAULT;
    OK(aql_processor_poll(&processor, &device, 1, &found));
    CHECK(aql_processor_poll(&processor, &device, 1, &found) == AQL_STOPPED);
    CHECK(found.fault == AQL_STATUS_MEMORY_FAULT && found.fault_packet.header == AQL_PACKET_INVALID);
    return true;
}

// Puts `bad` in the place of each pointer in turn.
static bool refuses(void *bad, aql_status_t error) {
    const aql_producer_config_t config = {.marks = marks}, bad_marks = {.marks = bad};
    const aql_ring_t bad_rings[] = {
        {bad, SLOTS, ring.write_index, ring.read_index},
        {ring.slots, SLOTS, bad, ring.read_index},
        {ring.slots, SLOTS, ring.write_index, bad},
    };
    const aql_source_t bad_sources[] = {{.mapped = bad}, {.bus = bad}, {.mapped = &bad_rings[0]}};
    aql_verdict_t verdict;
    aql_job_t jobs[AQL_MAX_JOBS];
    size_t count;
    char text[8];
    CHECK(start(AQL_PROTOCOL_ORDERED, &mapped));
    OK(aql_processor_suspend(&processor, &saved));
    CHECK(start(AQL_PROTOCOL_ORDERED, &mapped));
#define REFUSED(call) CHECK((call) == error)
    REFUSED(aql_limits_init(bad));
    REFUSED(aql_limits_init_gfx(bad, 9, 0, 6));
    REFUSED(aql_packet_validate(bad, &limits, &verdict));
    REFUSED(aql_packet_validate(&marker, bad, &verdict));
    REFUSED(aql_packet_validate(&marker, &limits, bad));
    REFUSED(aql_packet_explain(bad, &limits, text, sizeof text));
    REFUSED(aql_packet_explain(&marker, bad, text, sizeof text));
    REFUSED(aql_ring_init(bad, 0));
    REFUSED(aql_producer_init(bad, &ring, &config));
    REFUSED(aql_producer_init(&producer, bad, &config));
    REFUSED(aql_producer_init(&producer, &ring, bad));
    REFUSED(aql_producer_init(&producer, &ring, &bad_marks));
    REFUSED(aql_producer_submit(bad, &marker, 1, &id));
    REFUSED(aql_producer_submit(&producer, bad, 1, &id));
    REFUSED(aql_producer_submit(&producer, &marker, 1, bad));
    REFUSED(aql_processor_init(bad, &mapped, &limits, 0));
    REFUSED(aql_processor_init(&processor, bad, &limits, 0));
    REFUSED(aql_processor_init(&processor, &mapped, bad, 0));
    REFUSED(aql_processor_poll(bad, &device, 1, &found));
    REFUSED(aql_processor_poll(&processor, bad, 1, &found));
    REFUSED(aql_processor_poll(&processor, &device, 1, bad));
    REFUSED(aql_processor_jobs(bad, jobs, &count));
    REFUSED(aql_processor_jobs(&processor, bad, &count));
    REFUSED(aql_processor_jobs(&processor, jobs, bad));
    REFUSED(aql_processor_suspend(bad, &saved));
    REFUSED(aql_processor_suspend(&processor, bad));
    REFUSED(aql_processor_resume(bad, &mapped, &saved));
    REFUSED(aql_processor_resume(&processor, bad, &saved));
    REFUSED(aql_processor_resume(&processor, &mapped, bad));
    for (int i = 0; i < 3; i++) {
        REFUSED(aql_ring_init(&bad_rings[i], 0));
        REFUSED(aql_processor_init(&processor, &bad_sources[i], &limits, 0));
    }
    // No refused call has changed anything.
    CHECK(memory.write_index == FIRST);
    OK(aql_processor_poll(&processor, &device, 1, &found));
    OK(aql_processor_resume(&processor, &mapped, &saved));
    return true;
}

static bool null_pointers(void) {
    const aql_device_t no_callbacks = {0};
    CHECK(refuses(NULL, AQL_ERROR_NULL));
    CHECK(aql_processor_poll(&processor, &no_callbacks, 1, &found) == AQL_ERROR_NULL);
    CHECK(aql_packet_explain(&marker, &limits, NULL, 8) == AQL_ERROR_NULL);
    CHECK(aql_status_explain(0, NULL, 8) == AQL_ERROR_NULL);
    return true;
}

static bool misaligned_pointers(void) { return refuses((char *)&memory + 1, AQL_ERROR_MISALIGNED); }

static bool bad_values(void) {
    static aql_producer_t unused;
    const aql_ring_t odd = {ring.slots, 3, ring.write_index, ring.read_index};
    const aql_source_t both = {&ring, &bus};
    CHECK(aql_producer_submit(&unused, &marker, 1, &id) == AQL_ERROR_STATE);
    CHECK(aql_ring_init(&odd, 0) == AQL_ERROR_SIZE);
    CHECK(aql_processor_init(&processor, &both, &limits, 0) == AQL_STATUS_INVALID_ARGUMENT);
    CHECK(aql_processor_init(&processor, &mapped, &limits, 2) == AQL_STATUS_INVALID_ARGUMENT);
    return true;
}

int main(void) {
    bool (*const tests[])(void) = {
        validation, vendor_layouts, producers, mapped_ring, bus_ring, faults, null_pointers, misaligned_pointers, bad_values,
    };
    for (unsigned i = 0; i < sizeof tests / sizeof *tests; i++)
        if (!tests[i]()) return (int)i + 1;
    return 0;
}
