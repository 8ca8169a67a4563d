// The header compiles beside ROCm's, as C99 and as C++, and agrees with it.
#include <aql.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#define JOIN(a, b) a##b
#define NAMED(line) JOIN(holds_, line)
#define ASSERT(condition) typedef char NAMED(__LINE__)[(condition) ? 1 : -1]
#define AT(ours, field, theirs, their_field)                     \
    (offsetof(ours, field) == offsetof(theirs, their_field) && \
     sizeof(((ours *)0)->field) == sizeof(((theirs *)0)->their_field))
#define SAME(ours, theirs) ((long)(ours) == (long)(theirs))

#define KERNEL(field) AT(aql_kernel_dispatch_t, field, hsa_kernel_dispatch_packet_t, field)
ASSERT(KERNEL(header) && KERNEL(setup) && KERNEL(private_segment_size) && KERNEL(group_segment_size));
ASSERT(KERNEL(kernel_object) && KERNEL(kernarg_address) && KERNEL(completion_signal));
ASSERT(AT(aql_kernel_dispatch_t, workgroup_size[2], hsa_kernel_dispatch_packet_t, workgroup_size_z));
ASSERT(AT(aql_kernel_dispatch_t, grid_size[2], hsa_kernel_dispatch_packet_t, grid_size_z));

#define AGENT(field) AT(aql_agent_dispatch_t, field, hsa_agent_dispatch_packet_t, field)
ASSERT(AGENT(return_address) && AGENT(arg) && AGENT(completion_signal));
ASSERT(AT(aql_agent_dispatch_t, function, hsa_agent_dispatch_packet_t, type));

#define BARRIER(field) AT(aql_barrier_t, field, hsa_barrier_and_packet_t, field)
ASSERT(BARRIER(dep_signal) && BARRIER(completion_signal));

#define VALUE(field) AT(aql_barrier_value_t, field, hsa_amd_barrier_value_packet_t, field)
ASSERT(VALUE(signal) && VALUE(value) && VALUE(mask) && VALUE(cond) && VALUE(completion_signal));
ASSERT(AT(aql_barrier_value_t, format, hsa_amd_barrier_value_packet_t, header.AmdFormat));
ASSERT(SAME(AQL_FORMAT_BARRIER_VALUE, HSA_AMD_PACKET_TYPE_BARRIER_VALUE));

#define TYPE(name) SAME(AQL_PACKET_##name, HSA_PACKET_TYPE_##name)
ASSERT(TYPE(VENDOR_SPECIFIC) && TYPE(INVALID) && TYPE(KERNEL_DISPATCH));
ASSERT(TYPE(BARRIER_AND) && TYPE(AGENT_DISPATCH) && TYPE(BARRIER_OR));

ASSERT(SAME(AQL_HEADER_BARRIER, HSA_PACKET_HEADER_BARRIER));
ASSERT(SAME(AQL_HEADER_ACQUIRE, HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE));
ASSERT(SAME(AQL_HEADER_RELEASE, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE));

#define SCOPE(name) SAME(AQL_SCOPE_##name, HSA_FENCE_SCOPE_##name)
ASSERT(SCOPE(NONE) && SCOPE(AGENT) && SCOPE(SYSTEM));

#define CONDITION(name) SAME(AQL_CONDITION_##name, HSA_SIGNAL_CONDITION_##name)
ASSERT(CONDITION(EQ) && CONDITION(NE) && CONDITION(LT) && CONDITION(GTE));

#define STATUS(name) SAME(AQL_STATUS_##name, HSA_STATUS_ERROR_##name)
ASSERT(STATUS(INVALID_PACKET_FORMAT) && STATUS(EXCEPTION) && STATUS(MEMORY_FAULT) && STATUS(FATAL));
