// The conformance suite's kernels. `src/args.rs` documents them and `src/twins.rs` mirrors them.
//
// They need no device library, assume no wave size, and every loop ends by itself.

#define WORKGROUP_MAX(n) __attribute__((amdgpu_flat_work_group_size(1, n)))

// Leaves a kernel's number in its first instructions, where `Kernel::recognize` finds it.
#define TAG(number)                                                                                     \
    do {                                                                                                \
        uint unused;                                                                                    \
        __asm volatile("s_mov_b32 %0, %1" : "=s"(unused) : "i"(0x5a91c700 + number) : "memory");        \
    } while (0)

typedef struct {
    ushort header, setup, workgroup[3], reserved;
    uint grid[3];
} packet_t;

static constant packet_t *packet(void) { return (constant packet_t *)__builtin_amdgcn_dispatch_ptr(); }

static uint local_id(int axis) {
    return axis == 0   ? __builtin_amdgcn_workitem_id_x()
           : axis == 1 ? __builtin_amdgcn_workitem_id_y()
                       : __builtin_amdgcn_workitem_id_z();
}

static uint group_id(int axis) {
    if (axis == 0) return __builtin_amdgcn_workgroup_id_x();
    // The hardware leaves the id of an axis beyond the packet's dimension count undefined.
    if (packet()->grid[axis] == 1) return 0;
    return axis == 1 ? __builtin_amdgcn_workgroup_id_y() : __builtin_amdgcn_workgroup_id_z();
}

static uint global_id(int axis) { return group_id(axis) * packet()->workgroup[axis] + local_id(axis); }

// The width of this workgroup, which is less than the packet's in a partial one.
static uint local_width(void) {
    uint full = packet()->workgroup[0], left = packet()->grid[0] - group_id(0) * full;
    return left < full ? left : full;
}

static uint pattern(uint seed, uint owner, uint word) { return (seed + owner * 0x9e3779b1 + word) | 0x80000000; }

kernel WORKGROUP_MAX(1024) void nop(void) { TAG(1); }

kernel WORKGROUP_MAX(1024) void fill(global uint *cells, uint count, uint row, uint plane) {
    TAG(2);
    if (count == 0) return;
    ulong cell = global_id(0) + (ulong)global_id(1) * row + (ulong)global_id(2) * plane;
    cells[cell < count ? cell : count - 1] += 1;
}

typedef struct {
    ulong values[4], packet_id, packet[8];
    uint group_id[3], local_id[3];
    ulong hidden[9];
} echoed_t;

kernel WORKGROUP_MAX(1024) void echo(global echoed_t *out, ulong a, ulong b, ulong c, ulong d) {
    TAG(3);
    for (int axis = 0; axis < 3; axis++)
        if (global_id(axis) != packet()->grid[axis] - 1) return;
    out->values[0] = a;
    out->values[1] = b;
    out->values[2] = c;
    out->values[3] = d;
    extern ulong dispatch_id(void) __asm("llvm.amdgcn.dispatch.id");
    out->packet_id = dispatch_id();
    for (int i = 0; i < 8; i++) out->packet[i] = ((constant ulong *)packet())[i];
    for (int axis = 0; axis < 3; axis++) {
        out->group_id[axis] = group_id(axis);
        out->local_id[axis] = local_id(axis);
    }
    for (int i = 0; i < 9; i++) out->hidden[i] = ((constant ulong *)__builtin_amdgcn_implicitarg_ptr())[i];
}

kernel WORKGROUP_MAX(1024) void copy(global uint *to, global const uint *from, uint count) {
    TAG(4);
    uint i = global_id(0);
    if (i < count) to[i] = from[i];
}

kernel WORKGROUP_MAX(1024) void vector_add(global const float *a, global const float *b, global float *sum, uint count) {
    TAG(5);
    uint i = global_id(0);
    if (i < count) sum[i] = a[i] + b[i];
}

enum { WAITING = 1, RELEASED = 2, TIMED_OUT = 3 };

#define LOAD(address) __scoped_atomic_load_n(address, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM)
#define STORE(address, value) __scoped_atomic_store_n(address, value, __ATOMIC_RELEASE, __MEMORY_SCOPE_SYSTEM)

static ulong now(void) {
    ulong ticks = __builtin_readsteadycounter();
    // Without this, clang 22 crashes while working out the trip count of the loop below.
    __asm volatile("" : "+s"(ticks));
    return ticks;
}

// The steady counter ticks at 100 MHz or less. Should it stand still, the count of naps ends the
// loop: each lasts 8,128 cycles, which is more than 2 microseconds.
#define WAIT_UNTIL(condition, status, timeout_ms)                                                       \
    do {                                                                                                \
        if (global_id(0) | global_id(1) | global_id(2)) return;                                         \
        STORE(status, WAITING);                                                                         \
        uint limit_ms = timeout_ms < 1000000 ? timeout_ms : 1000000, naps_left = limit_ms * 512;        \
        ulong end = now() + limit_ms * 100000ul;                                                        \
        bool met;                                                                                       \
        while (!(met = condition) && naps_left-- && now() < end)                                        \
            __builtin_amdgcn_s_sleep(127);                                                              \
        STORE(status, met ? RELEASED : TIMED_OUT);                                                      \
    } while (0)

kernel WORKGROUP_MAX(1024) void spin(global uint *flag, global uint *status, uint timeout_ms) {
    TAG(6);
    WAIT_UNTIL(LOAD(flag) != 0, status, timeout_ms);
}

// A signal's handle is the address of an amd_signal_t, whose value is at offset 8.
static global long *signal_value(ulong signal) { return (global long *)(signal + 8); }

kernel WORKGROUP_MAX(1024) void signal_wait(ulong signal, long value, global uint *status, uint timeout_ms) {
    TAG(7);
    WAIT_UNTIL(LOAD(signal_value(signal)) == value, status, timeout_ms);
}

kernel WORKGROUP_MAX(1024) void signal_add(ulong signal, long amount) {
    TAG(8);
    [[clang::atomic(remote_memory, fine_grained_memory)]] {
        __scoped_atomic_fetch_add(signal_value(signal), amount, __ATOMIC_ACQ_REL, __MEMORY_SCOPE_SYSTEM);
    }
}

#define LDS_FIXED_WORDS 256

kernel WORKGROUP_MAX(1024) void lds(global uint *intact, local volatile uint *dynamic, uint dynamic_words, uint seed) {
    TAG(9);
    local volatile uint fixed[LDS_FIXED_WORDS];
    uint group = group_id(0), width = local_width();
    dynamic_words = dynamic_words < 65536 ? dynamic_words : 65536;
    for (uint i = local_id(0); i < LDS_FIXED_WORDS; i += width) fixed[i] = pattern(seed, group, i);
    for (uint i = local_id(0); i < dynamic_words; i += width) dynamic[i] = pattern(seed, group, LDS_FIXED_WORDS + i);

    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");

    if (local_id(0) != 0) return;
    uint found = 0;
#pragma nounroll
    for (uint i = 0; i < LDS_FIXED_WORDS; i++) found += fixed[i] == pattern(seed, group, i);
#pragma nounroll
    for (uint i = 0; i < dynamic_words; i++) found += dynamic[i] == pattern(seed, group, LDS_FIXED_WORDS + i);
    intact[group] = found;
}

#define SCRATCH(name, number, words)                                                                    \
    kernel WORKGROUP_MAX(64) void name(global uint *intact, uint seed) {                                \
        TAG(number);                                                                                    \
        volatile uint own[words];                                                                       \
        uint item = global_id(0), found = 0;                                                            \
        _Pragma("nounroll") for (uint i = 0; i < words; i++) own[i] = pattern(seed, item, i);           \
        _Pragma("nounroll") for (uint i = 0; i < words; i++) found += own[i] == pattern(seed, item, i); \
        intact[item] = found;                                                                           \
    }

SCRATCH(scratch_small, 10, 64)
SCRATCH(scratch_medium, 11, 256)
SCRATCH(scratch_large, 12, 1024)

kernel WORKGROUP_MAX(1024) void trap(void) {
    TAG(13);
    __builtin_trap();
}
