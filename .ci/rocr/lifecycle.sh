# Stopping queues and waiting for them, on each ROCr. ROUNDS and STRESS_SECONDS make it longer.
need_rocr
build_workspace
log=$(mktemp)
trap 'rm -f "$log"' EXIT

# tests COMMAND...: runs the tests that need ROCr. The emulator reports each queue that fails, which
# is thousands of lines, so those are shown only at a failure.
tests() {
    "$@" --workspace --config "target.$HOST.runner = ['env', 'LD_PRELOAD=$EMULATOR', '$ROCR_RUNNER']" \
        "${targets[@]}" -- --ignored --nocapture 2>"$log" || { tail -n 100 "$log"; return 1; }
}
cargo_test() { timeout 3000 cargo test --locked -q "$@"; }

for rocr in "${ROCRS[@]}"; do
    use_rocr "$rocr"
    targets=(--test lifecycle --test stress)
    tests cargo_test
done

# The stress test counts its own leaks: AddressSanitizer does not look for pointers in GPU memory.
targets=(--test stress)
ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0 tests asan_test
