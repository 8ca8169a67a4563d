// The conformance suite's `fill`, written as hipcc compiles a kernel: it takes the size of its
// workgroup from hidden arguments, so that every launch must supply them.

// The start of the hidden arguments of code object version 5.
typedef struct {
    uint workgroup_count[3];
    ushort workgroup_size[3];
} hidden_t;

kernel void fill(global uint *cells, uint count, uint row, uint plane) {
    // The suite's tag for `fill`, by which the driver emulator knows what to run in its place.
    uint unused;
    __asm volatile("s_mov_b32 %0, 0x5a91c702" : "=s"(unused) : : "memory");

    if (count == 0) return;
    constant ushort *size = ((constant hidden_t *)__builtin_amdgcn_implicitarg_ptr())->workgroup_size;
    ulong x = __builtin_amdgcn_workgroup_id_x() * size[0] + __builtin_amdgcn_workitem_id_x();
    ulong y = __builtin_amdgcn_workgroup_id_y() * size[1] + __builtin_amdgcn_workitem_id_y();
    ulong z = __builtin_amdgcn_workgroup_id_z() * size[2] + __builtin_amdgcn_workitem_id_z();
    ulong cell = x + y * row + z * plane;
    cells[cell < count ? cell : count - 1] += 1;
}
