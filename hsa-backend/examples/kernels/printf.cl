// The kernel of the example `kernel_printf`. It is linked with no device library, so it brings the
// one function that the compiler's `printf` calls.

// The hidden argument `hidden_printf_buffer` of code object version 5 points to this.
typedef struct {
    atomic_uint used;
    uint size;
    char records[];
} printf_buffer_t;

// Gives room for a record, or null.
global char *__printf_alloc(uint bytes) {
    global printf_buffer_t *buffer = ((global printf_buffer_t *constant *)__builtin_amdgcn_implicitarg_ptr())[9];
    uint used = __opencl_atomic_load(&buffer->used, memory_order_relaxed, memory_scope_device);
    while (sizeof *buffer + used + bytes <= buffer->size) {
        if (__opencl_atomic_compare_exchange_weak(&buffer->used, &used, used + bytes, memory_order_relaxed,
                                                  memory_order_relaxed, memory_scope_device)) {
            return buffer->records + used;
        }
    }
    return 0;
}

kernel void greet(float step) {
    uint group = __builtin_amdgcn_workgroup_id_x(), item = __builtin_amdgcn_workitem_id_x();
    printf("workgroup %u, work-item %u: %s %v2hlg\n", group, item, "at", (float2)(group, item) * step);
}
