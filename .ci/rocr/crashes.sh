# `aql diagnose` on the logs of a HIP program that really crashes.
need_hip_compiler
need_debs jq
need_emulator
build_workspace
use_rocr newest
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
compile_hip conformance/tests/rocm/crashes.hip "$work/crashes" gfx942
export KFD_EMULATOR_GFX=gfx942
ulimit -c 0

# crash HOW: runs the program. The emulator's own lines go into a second log only, since a GPU prints none.
crash() {
    if on_rocr "$work/crashes" "$1" >"$work/whole" 2>&1; then fail "the program survived '$1'"; fi
    # They can land in the middle of one of HIP's.
    sed -zE 's/(kfd-emulator|  kernel dispatch):[^\n]*\n//g' "$work/whole" >"$work/log"
}

# expect LOG BLAME STATUS KERNEL WORDS: there is one incident, and its explanation has these words.
expect() {
    local exit=0 is_expected='.incidents | length == 1 and (.[0] |
        .blame == $blame and .status == $status and (.kernel // "") == $kernel and (.explanation | contains($words)))'
    target/debug/aql diagnose --format json --code "$work/crashes" "$work/$1" >"$work/report" || exit=$?
    if [ "$exit" != 1 ] || ! jq -e --arg blame "$2" --argjson status "$3" --arg kernel "$4" --arg words "$5" \
        "$is_expected" "$work/report" >/dev/null; then
        cat "$work/$1" "$work/report"
        fail "expected exit status 1, and: ${*:2}"
    fi
    echo "$2: $5"
}

AMD_LOG_LEVEL=5 on_rocr "$work/crashes" none >"$work/log" 2>&1
target/debug/aql diagnose "$work/log"

overrun='overrun(int const*, int*, unsigned long)'
crash overrun
expect log kernel $((0x2b)) '' 'HIP_SKIP_ABORT_ON_GPU_ERROR=0'
expect whole kernel $((0x2b)) "$overrun" 'work-item [32, 0, 0]'
# The settings that the first diagnosis asks for.
expect_fault() {
    AMD_LOG_LEVEL=5 AMD_SERIALIZE_KERNEL=3 HIP_SKIP_ABORT_ON_GPU_ERROR=0 crash "$1"
    # One thread of ROCr prints the status while another aborts, so only some logs have it.
    local status=null
    if grep -qF 'Queue error - HSA_STATUS_ERROR_MEMORY_FAULT' "$work/log"; then status=$((0x2b)); fi
    expect log kernel "$status" "$2" "$3"
}
expect_fault overrun "$overrun" 'the first byte after argument 1'
expect_fault struct 'through_struct(Span)' 'to which argument 0 holds a pointer'
expect_fault freed 'through_struct(Span)' 'freed before the launch'

crash trap
expect log kernel $((0x1016)) 'void trap<7>(int const*)' 'The packet fits the kernel'
expect whole kernel $((0x1016)) 'void trap<7>(int const*)' 's_trap'

crash group-sum
expect log packet $((0x1003)) 'greedy(int*)' '81920 bytes, above the limit of 65536'
# HIP itself refuses dynamic group memory that is too much on its own.
AMD_LOG_LEVEL=3 crash group
expect log packet null '' 'too much group memory: the limit is 65536 bytes on gfx942'

KFD_EMULATOR_GFX=gfx90a AMD_LOG_LEVEL=1 crash none
expect log unknown null '' 'has no code for gfx90a'
