# `aql inspect` on stripped C and HIP programs that hang in each way, or are idle or busy, on each ROCr.
need_newest_hip
need_debs hipcc jq
need_conda hip-6.3.3 hip-runtime-amd=6.3.3 rocr-runtime=6.3.3
build_workspace
work=$(mktemp -d)
pid=
trap '[ -z "$pid" ] || kill "$pid"; rm -rf "$work"' EXIT

# inspect_until PID FILTER: inspects until the report passes the jq filter. A hang takes a moment to
# form, and then stays.
inspect_until() {
    local deadline=$((SECONDS + 60))
    until inspect "$1" 0.1 && jq -e "$2" "$work/report" >/dev/null; do
        ((SECONDS < deadline)) || fail "expected $2 of $(cat "$work/report")"
    done
}

# inspect PID SECONDS: writes the report, and checks that the exit status agrees with it.
inspect() {
    local status=0
    target/debug/aql inspect --format json --watch "$2" "$1" >"$work/report" || status=$?
    [ $status = "$(jq '[(.findings | length), 1] | min' "$work/report")" ] || fail "aql inspect exited with $status"
}

# start PROGRAM CASE: sets $pid.
start() {
    read -r pid < <(on_rocr "$work/$1" "$2" conformance/kernels/code-objects/gfx906.hsaco) || fail "$1 $2 did not start"
}

# expect PROGRAM CASE [KIND TEXT]: the program has this one finding, or none.
expect() {
    start "$1" "$2"
    if [ $# = 4 ]; then
        inspect_until "$pid" "[.findings[].kind] == [\"$3\"] and (.findings[0].message | contains(\"$4\"))"
    else
        # The watch ends as soon as every queue has moved.
        inspect "$pid" 60
        jq -e '.findings == [] and (.queues | length) >= 2' "$work/report" >/dev/null || fail "$1 $2: $(cat "$work/report")"
    fi
    kill "$pid"
    pid=
}

cc -O1 -s conformance/tests/rocm/hangs.c -o "$work/c" -lhsa-runtime64
hipcc -std=c++17 -O1 --offload-arch=gfx906 -c conformance/tests/rocm/hangs.hip -o "$work/hip.o"

for rocr in "${ROCRS[@]}"; do
    use_rocr "$rocr"
    # Each HIP works only with the ROCr of its own release.
    [ "$rocr" != 6 ] || ROCR_LIBRARY=$CACHE/hip-6.3.3/lib/libhsa-runtime64.so.1
    c++ -s "$work/hip.o" -o "$work/hip" "$(dirname "$ROCR_LIBRARY")"/libamdhip64.so.? -Wl,--allow-shlib-undefined

    expect c cycle cycle '(kernel nop) would complete'
    expect c orphan orphan_signal 'Packet 69 '
    expect c unpublished unpublished_slot 'slot 5 '
    expect c kernel running_kernel '(kernel spin)'
    expect hip cycle cycle '(now 0, compared with 1), which packet'
    expect hip orphan orphan_signal '(now 1)'
    expect hip unpublished unpublished_slot 'never published'
    expect hip kernel running_kernel 'poll_flag<unsigned long>('
    for program in c hip; do
        expect $program idle
        expect $program busy
    done
    echo "each hang has its cause, and idle and busy programs have none"
done

# Two queues that hang in the same way share their advice.
start c kernels
inspect_until "$pid" '[.findings[].kind] == ["running_kernel", "running_kernel"]'
target/debug/aql inspect --watch 0.1 "$pid" >"$work/text" || [ $? = 1 ]
[ "$(grep -c '^running_kernel: ' "$work/text") $(grep -c 'loops for ever' "$work/text")" = "2 1" ] || fail "$(cat "$work/text")"
