// Kernels as assembly libraries write them: no function has a size, and no target is stated.

.macro kernel name, words
.text
.globl \name
.p2align 8
.type \name, @function
\name:
    .fill \words - 1, 4, 0xbf800000
    s_endpgm
.rodata
.p2align 6
.amdhsa_kernel \name
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 8
#ifdef __gfx942__
    .amdhsa_accum_offset 4
#endif
.end_amdhsa_kernel
.endm

kernel first, 64
kernel last, 3

.amdgpu_metadata
---
amdhsa.version: [1, 0]
amdhsa.kernels:
  - {.name: first, .symbol: first.kd, .kernarg_segment_size: 0, .kernarg_segment_align: 8,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64,
     .sgpr_count: 8, .vgpr_count: 4, .max_flat_workgroup_size: 256}
  - {.name: last, .symbol: last.kd, .kernarg_segment_size: 0, .kernarg_segment_align: 8,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64,
     .sgpr_count: 8, .vgpr_count: 4, .max_flat_workgroup_size: 256}
...
.end_amdgpu_metadata
