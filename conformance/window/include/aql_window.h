/* The window protocol of `aql conform --agent window:FILE`, for agents in C11 or C++11.
 *
 * Everything is little-endian, and every address is one in the agent's view. The other side may
 * change these structures at any time, so use atomic loads and stores, acquire and release, on the
 * fields marked ATOMIC. They order the fields that they guard. */
#ifndef AQL_WINDOW_H
#define AQL_WINDOW_H

#include <stdint.h>

#define AQL_WINDOW_MAGIC 0x574c5141u /* "AQLW" */
#define AQL_WINDOW_VERSION 1u
#define AQL_WINDOW_ALIGNMENT 4096u /* of the window's base and of its size */

enum aql_window_capability {
    AQL_WINDOW_KERNELS = 1 << 0,            /* it runs every aql_window_kernel */
    AQL_WINDOW_CONCURRENT_KERNELS = 1 << 1, /* one waiting kernel holds back no dispatch */
    AQL_WINDOW_BARRIER_VALUE = 1 << 2,      /* AMD's vendor format 2 */
    AQL_WINDOW_CHECKSUM = 1 << 3,           /* AQL_WINDOW_CHECKSUM_FUNCTION */
    AQL_WINDOW_HOST_ATOMICS = 1 << 4,       /* signal updates are atomic towards the host's */
    AQL_WINDOW_PRESET_PACKET_ID = 1 << 5,   /* a new queue's read index may be other than 0 */
    AQL_WINDOW_AMD_SEMANTICS = 1 << 6,      /* ROCm's statuses, read index and `echo` */
    AQL_WINDOW_FAULT_PROOF = 1 << 7,        /* no packet can hang or harm the agent */
    AQL_WINDOW_HARDWARE = 1 << 8            /* the device itself, not a model or a stand-in */
};

enum aql_window_operation {
    AQL_WINDOW_RESET = 1,        /* destroy every queue */
    AQL_WINDOW_CREATE_QUEUE = 2, /* serve the queue, from its read index */
    AQL_WINDOW_DESTROY_QUEUE = 3 /* abandon its work, and touch nothing that it named again */
};

/* The kernels of kernels.cl in the aql-kernels crate. A dispatch's kernel object is one of these
 * numbers times the stride, and not an address. */
#define AQL_WINDOW_KERNEL_STRIDE 64u
enum aql_window_kernel {
    AQL_WINDOW_KERNEL_NOP = 1,
    AQL_WINDOW_KERNEL_FILL = 2,
    AQL_WINDOW_KERNEL_ECHO = 3,
    AQL_WINDOW_KERNEL_COPY = 4,
    AQL_WINDOW_KERNEL_VECTOR_ADD = 5,
    AQL_WINDOW_KERNEL_SPIN = 6,
    AQL_WINDOW_KERNEL_SIGNAL_WAIT = 7,
    AQL_WINDOW_KERNEL_SIGNAL_ADD = 8,
    AQL_WINDOW_KERNEL_LDS = 9,
    AQL_WINDOW_KERNEL_SCRATCH_SMALL = 10,
    AQL_WINDOW_KERNEL_SCRATCH_MEDIUM = 11,
    AQL_WINDOW_KERNEL_SCRATCH_LARGE = 12,
    AQL_WINDOW_KERNEL_TRAP = 13
};

/* The first bytes of the window. The host writes `asked`, `operation` and `queue`, and the agent
 * the other named fields. */
struct aql_window_header {
    uint32_t magic; /* ATOMIC: stored once everything up to `name` is in place */
    uint32_t version;
    uint64_t base; /* the address of this structure */
    uint64_t size; /* of the window, in bytes */
    uint32_t capabilities;
    uint32_t max_queues;
    uint32_t min_queue_size;     /* in slots, a power of two */
    uint32_t max_queue_size;     /* likewise */
    uint32_t max_workgroup_size; /* in work-items, in all and along each axis */
    uint32_t max_group_size;     /* in bytes, for a workgroup */
    uint32_t max_private_size;   /* in bytes, for a work-item */
    uint32_t reserved0[3];
    char name[64]; /* UTF-8, padded with zeros */

    uint32_t heartbeat; /* ATOMIC: changes several times a second */
    uint32_t answered;  /* ATOMIC: takes the value of `asked` once `status` is in place */
    uint32_t status;    /* the last command's hsa_status_t */
    uint32_t reserved1[13];

    uint32_t asked; /* ATOMIC: a command is waiting while this differs from `answered` */
    uint32_t operation;
    uint64_t queue; /* the address of an aql_window_queue, or 0 */
    uint32_t reserved2[12];
};

/* An amd_signal_t, on a 64-byte boundary. A signal's handle is the address of one. */
struct aql_window_signal {
    int64_t kind;  /* 1; -1 for a doorbell */
    int64_t value; /* ATOMIC; for a doorbell, the address of its register */
    uint64_t reserved[6];
};

/* A queue, on a 64-byte boundary. Its first 256 bytes are an amd_queue_t. The agent writes only
 * `read_index`, `error`, `fault_id` and `fault_packet`, and the headers of the slots that it
 * retires. */
struct aql_window_queue {
    uint32_t type;
    uint32_t features;
    uint64_t base_address; /* of the slots */
    uint64_t doorbell_handle;
    uint32_t size; /* in slots */
    uint32_t reserved0;
    uint64_t id;
    uint32_t reserved1[4];
    uint64_t write_index; /* ATOMIC */
    uint32_t reserved2[16];
    uint64_t read_index; /* ATOMIC; in 32-bit halves, store the low one first */
    uint32_t read_index_offset;
    uint32_t reserved3[29];

    struct aql_window_signal doorbell_signal;
    uint64_t doorbell; /* ATOMIC: the id last rung, and until then the first id less 1 */
    uint32_t reserved4[14];

    uint32_t error; /* ATOMIC: 0, then an hsa_status_t once the packet to blame is in place */
    uint32_t reserved5;
    uint64_t fault_id;
    uint64_t fault_packet[8];
    uint32_t reserved6[12];
};

/* An agent dispatch of this function adds its packet's checksum to a sum that the agent keeps for
 * the queue, from 0. If the packet has a return address, the new sum is stored there. */
#define AQL_WINDOW_CHECKSUM_FUNCTION 0x8000u

static inline uint64_t aql_window_mix(uint64_t digest) {
    digest *= UINT64_C(0x9e3779b97f4a7c15);
    return digest << 29 | digest >> 35;
}

static inline uint64_t aql_window_checksum(uint64_t packet_id, const uint64_t packet[8]) {
    uint64_t digest = aql_window_mix(packet_id);
    for (int i = 0; i < 8; i++) digest = aql_window_mix(digest ^ packet[i]);
    return digest;
}

#endif
