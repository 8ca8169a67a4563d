// How the HSA specification's example, and most runtimes, submit a packet.
// The declarations are here so that no ROCm headers are needed.
#include <stdint.h>
#include <string.h>

typedef struct { uint64_t handle; } hsa_signal_t;

typedef struct {
    uint32_t type, features;
    char *base_address;
    hsa_signal_t doorbell_signal;
    uint32_t size;
} hsa_queue_t;

uint64_t hsa_queue_add_write_index_relaxed(const hsa_queue_t *queue, uint64_t count);
uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t *queue);
void hsa_signal_store_screlease(hsa_signal_t signal, int64_t value);

void submit_each(const hsa_queue_t *queue, const uint32_t packet[16], uint64_t count) {
    while (count--) {
        uint64_t id = hsa_queue_add_write_index_relaxed(queue, 1);
        while (id - hsa_queue_load_read_index_scacquire(queue) >= queue->size) {}

        uint32_t *slot = (uint32_t *)(queue->base_address + 64 * (id & (queue->size - 1)));
        memcpy(slot + 1, packet + 1, 60);
        __atomic_store_n(slot, packet[0], __ATOMIC_RELEASE);
        hsa_signal_store_screlease(queue->doorbell_signal, id);
    }
}
