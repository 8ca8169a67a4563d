# The suite on each ROCr, over the emulator.
need_rocr
need_debs jq
build_workspace
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT

# conform GPUS ARGUMENT...: prints the JSON report.
conform() {
    KFD_EMULATOR_GFX=$1 on_rocr target/debug/aql conform --format json "${@:2}" 2>"$reports/$BASHPID.log"
}

# passes LISTS GPUS ARGUMENT...: the last of the GPUs passes the rules of those lists.
# The runs mostly sleep, so several go at once.
runs=()
passes() {
    (
        local report=$reports/$BASHPID.json others=${2//[^,]/}
        conform "$2" --agent "rocm:${#others}" "${@:3}" >"$report" || cat "$reports/$BASHPID.log"
        jq -e --arg name "${2##*,}" --arg library "$(realpath "$ROCR_LIBRARY")" \
            '.agent | .name == $name and .emulated and .library == $library' "$report" >/dev/null ||
            fail "the report is not of an emulated ${2##*,} on $ROCR_LIBRARY"
        summary=$(expect_passes "$1" "$report") || fail "ROCm $ROCR_VERSION, ${*:2}: $summary"
        echo "$summary ${*:3}"
    ) &
    runs+=($!)
}
finish() {
    local run status=0
    for run in "${runs[@]}"; do wait "$run" || status=1; done
    runs=()
    return $status
}

hazardous=rocm+atomics+hazardous
cdna=$hazardous+interpreted+barrier-value
# One run for each ROCr has all its rounds. The others differ from it in set-up, which a few rounds show.
brief=(--iteration-scale 0.1)

use_rocr 5
passes rocm+atomics gfx906 "${brief[@]}"
passes $hazardous+interpreted gfx906 --hazardous --direct
use_rocr 6
passes $hazardous+interpreted gfx906 --hazardous --direct "${brief[@]}"
passes $cdna gfx942 --hazardous
passes $hazardous gfx1100 --hazardous "${brief[@]}"
# A slow GPU with no atomics, and all rules in one process.
KFD_EMULATOR_ATOMICS=off KFD_EMULATOR_DELAY_US=300 KFD_EMULATOR_READ_LAG_US=500 KFD_EMULATOR_ERROR_ROUTE=signal \
    passes rocm+barrier-value gfx90a --in-process "${brief[@]}"
finish

use_rocr newest
passes $cdna+peer gfx942,gfx942 --hazardous --peer 0
passes $cdna gfx90a --hazardous "${brief[@]}"
passes $hazardous+barrier-value gfx950 --hazardous "${brief[@]}"
passes $hazardous gfx1100 --hazardous "${brief[@]}"
passes $hazardous gfx1201 --hazardous "${brief[@]}"
passes $cdna gfx942 --hazardous --direct "${brief[@]}"
passes rocm+atomics+peer gfx906,gfx1030 --peer 0 "${brief[@]}"
finish

for rocr in 6 newest; do
    use_rocr $rocr
    KFD_EMULATOR_BAR=large HSA_ALLOCATE_QUEUE_DEV_MEM=1 conform gfx906 --agent rocm --hazardous --rule AMD-07 |
        jq -e '.results[0].status == "pass"' >/dev/null || fail "the rules do not hold for a ring in device memory"
done

# A GPU that never answers fails one rule, and then the run stops.
status=0
KFD_EMULATOR_DELAY_US=4000000000 conform gfx906 --agent rocm --deadline-scale 0.05 >"$reports/dead" || status=$?
[ $status = 1 ] && jq -e '.totals.pass == 0 and .totals.fail == 1 and .stopped' "$reports/dead" >/dev/null ||
    fail "the run went on after the GPU had died"
