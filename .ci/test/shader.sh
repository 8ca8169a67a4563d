# The interpreter against llvm-mc, and against the same C on the host. SEEDS sets how many sets of inputs.
need_clang
LLVM=$LLVM cargo test --locked -q --workspace --test shader -- --ignored --nocapture --skip amds_kernels

# The suite on the mock, with its real kernels. A few rounds are enough, since the README's run has them all.
# It skips the rules of a window, and on gfx906 those of the barrier-value packet.
need_debs jq
build_workspace
for run in gfx906:14 gfx90a:12 gfx942:12; do
    target/debug/aql conform --agent "mock:${run%:*}" --hazardous --iteration-scale 0.1 --format json |
        jq -ce --argjson skips "${run#*:}" '.totals | select(.fail == 0 and .skip == $skips)' ||
        fail "not every rule passes on an interpreting mock of ${run%:*}"
done
