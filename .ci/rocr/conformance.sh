# The suite on both ROCr builds, over the emulator.
need_rocr
build_workspace
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

# conform GPUS LIBRARY ARGUMENT...
conform() {
    KFD_EMULATOR_GFX=$1 LD_PRELOAD=$PWD/target/debug/libkfd_emulator.so \
        timeout 300 target/debug/aql conform --hsa-library "$2" "${@:3}"
}

# passes COUNT ISA GPUS LIBRARY ARGUMENT...
passes() {
    local log=$logs/$BASHPID
    if conform "${@:3}" >"$log" 2>&1 &&
        grep -q "^$1 passed, 0 failed, .* 1 known deviation" "$log" &&
        grep -q '^emulated  *true$' "$log" &&
        grep -q "^isa  *amdgcn-amd-amdhsa--$2" "$log" &&
        [ "$(grep -c '^[A-Z0-9-]*  *skip ' "$log")" = "$(grep -c '^ *- needs ' "$log")" ]; then
        echo "${*:3}: $(grep ' passed, ' "$log")"
    else
        cat "$log"
        fail "expected $1 passes on an emulated $2, and a reason for each skip: ${*:3}"
    fi
}

# The runs mostly sleep, so a few go at once.
runs=()
finish() {
    local run status=0
    for run in "${runs[@]}"; do wait "$run" || status=1; done
    runs=()
    return $status
}
for rocr in "$ROCR_5" "$ROCR_6"; do
    passes 77 gfx906 gfx906 "$rocr" --agent rocm & runs+=($!)
    passes 82 gfx906 gfx906 "$rocr" --agent rocm --direct --hazardous & runs+=($!)
done
finish
for direct in "" --direct; do
    passes 83 gfx942 gfx942 "$ROCR_6" --agent rocm --hazardous $direct & runs+=($!)
    passes 82 gfx1100 gfx1100 "$ROCR_6" --agent rocm --hazardous $direct & runs+=($!)
done
finish
passes 77 gfx1030 gfx906,gfx1030 "$ROCR_6" --agent rocm:1 & runs+=($!)
# A slow GPU with no atomics, and all rules in one process.
KFD_EMULATOR_ATOMICS=off KFD_EMULATOR_DELAY_US=300 KFD_EMULATOR_READ_LAG_US=500 KFD_EMULATOR_ERROR_ROUTE=signal \
    passes 76 gfx90a gfx90a "$ROCR_6" --agent rocm --in-process & runs+=($!)
finish

KFD_EMULATOR_BAR=large HSA_ALLOCATE_QUEUE_DEV_MEM=1 conform gfx906 "$ROCR_6" --agent rocm --hazardous --rule AMD-07 |
    grep '^1 passed' || fail "the rules do not hold for a ring in device memory"

# A GPU that never answers fails one rule, and then the run stops.
status=0
KFD_EMULATOR_DELAY_US=4000000000 conform gfx906 "$ROCR_6" --agent rocm --deadline-scale 0.05 >"$logs/dead" || status=$?
[ $status = 1 ] && grep '^0 passed, 1 failed, 99 skipped' "$logs/dead" || fail "the run went on after the GPU had died"
