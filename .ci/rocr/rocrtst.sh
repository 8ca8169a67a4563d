# AMD's own tests of ROCr, on an emulated gfx942. ROCRTST=all adds those that take several seconds each.
need_rocr
need_rocrtst
need_emulator
use_rocr newest
# With a small BAR the tests of atomics unlock memory that they never locked, and ROCr asserts.
export KFD_EMULATOR_GFX=gfx942 KFD_EMULATOR_BAR=large KFD_EMULATOR_ON_SKIP=error
export ROCRTST_KERNELS_PATH=$NEWEST/usr/libexec/rocm/libhsa-runtime64-tests
log=$(mktemp)
trap 'rm "$log"' EXIT

tests=(
    rocrtst.Test_Example
    rocrtstFunc.{MemoryAccess{Tests,Coherent},{GroupMemoryAllocation,MemoryAllocate{AndFree,Contiguous}}Test}
    rocrtstFunc.Memory_Atomic_{Add,Sub,And,Or,Xor,Min,Max,Inc,Dec,Xchg}_Test
    rocrtstFunc.{Concurrent_Shutdown,Reference_Count,AgentPropertiesTests}
    rocrtstFunc.Signal_{{Create,Destroy}_Concurrently,Max_Consumer}
    rocrtstFunc.{Deallocation_Notifier,SvmMemory_Basic,VirtMemory_{Basic,Access,Interprocess}}_Test
    rocrtstNeg.Memory_Negative_Tests
    rocrtstStress.Queue_{Add,LoadStore}_Write_Index_ConcurrentTest
)
[ "${ROCRTST-}" != all ] || tests+=(
    rocrtstFunc.Memory_Alignment_Test
    rocrtstNeg.Queue_Validation_Invalid{Dimension,GroupMemory,KernelObject,Packet}
    rocrtstStress.Memory_Concurrent_{Allocate,Free,Pool_Info}_Test
    rocrtstPerf.{ENQUEUE_LATENCY,AQL_Dispatch_Time_{Single,Multi}_{SpinWait,Interrupt}}
    # On a busy machine these two can crash inside ROCr. docs/shader.md says why.
    rocrtstFunc.Concurrent_Init_{,Shutdown_}Test
)
for test in "${tests[@]}"; do
    on_rocr "$ROCRTST_KERNELS_PATH/rocrtst64" --gtest_filter="$test" >"$log" 2>&1 &&
        grep -qF '[  PASSED  ] 1 test.' "$log" || { cat "$log"; fail "$test failed"; }
done
echo "${#tests[@]} tests of rocrtst pass"
