// Kernels that between them give every field of the metadata a value other than its default.

typedef struct { char tag; double value; } pair_t;

kernel __attribute__((reqd_work_group_size(32, 2, 1))) void arguments(
    global int *out, char small, pair_t pair, float16 wide, local long *dynamic, constant int *table) {
    local int fixed[48];
    uint id = __builtin_amdgcn_workitem_id_x();
    fixed[id] = dynamic[id] = table[small] + pair.value + wide.s3;
    __builtin_amdgcn_s_barrier();
    out[id] = fixed[out[0]] + ((constant int *)__builtin_amdgcn_implicitarg_ptr())[out[1]];
}

__attribute__((visibility("default"))) int elsewhere(int);

kernel void unknown_stack(global int *out) { out[0] = elsewhere(out[1]); }

kernel __attribute__((amdgpu_num_vgpr(24), amdgpu_num_sgpr(32))) void spilling(global volatile int *out, constant int *in) {
    int vector[96], scalar[64];
#pragma unroll
    for (int i = 0; i < 96; i++) vector[i] = out[__builtin_amdgcn_workitem_id_x()];
#pragma unroll
    for (int i = 0; i < 64; i++) __asm volatile("s_mov_b32 %0, 1" : "=s"(scalar[i]));
#pragma unroll
    for (int i = 0; i < 64; i++) __asm volatile("s_cmp_eq_u32 %0, 1" : : "s"(scalar[i]) : "scc");
#pragma unroll
    for (int i = 0; i < 96; i++) out[0] = vector[i];
}

kernel void empty(void) {}
