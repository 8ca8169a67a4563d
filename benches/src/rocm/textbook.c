// How the HSA specification's example, and most runtimes, submit a packet.
// The declarations are here so that no ROCm headers are needed.
#include <pthread.h>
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
uint64_t hsa_queue_load_write_index_relaxed(const hsa_queue_t *queue);
void hsa_queue_store_write_index_screlease(const hsa_queue_t *queue, uint64_t index);
uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t *queue);
void hsa_signal_store_screlease(hsa_signal_t signal, int64_t value);

static inline void publish(const hsa_queue_t *queue, uint64_t id, const uint32_t packet[16]) {
    while (id - hsa_queue_load_read_index_scacquire(queue) >= queue->size) {}

    uint32_t *slot = (uint32_t *)(queue->base_address + 64 * (id & (queue->size - 1)));
    memcpy(slot + 1, packet + 1, 60);
    __atomic_store_n(slot, packet[0], __ATOMIC_RELEASE);
}

void submit_each(const hsa_queue_t *queue, const uint32_t packet[16], uint64_t count) {
    while (count--) {
        uint64_t id = hsa_queue_add_write_index_relaxed(queue, 1);
        publish(queue, id, packet);
        hsa_signal_store_screlease(queue->doorbell_signal, id);
    }
}

// As under the ordered protocol, the write index and the doorbell cover only published slots and
// never go back.
void submit_each_under_mutex(const hsa_queue_t *queue, const uint32_t packet[16], uint64_t count) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    while (count--) {
        pthread_mutex_lock(&mutex);
        uint64_t id = hsa_queue_load_write_index_relaxed(queue);
        publish(queue, id, packet);
        hsa_queue_store_write_index_screlease(queue, id + 1);
        hsa_signal_store_screlease(queue->doorbell_signal, id);
        pthread_mutex_unlock(&mutex);
    }
}
