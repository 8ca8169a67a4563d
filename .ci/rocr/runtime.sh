# Streams, copies, patches, graphs and several GPUs, on each ROCr.
need_rocr
need_emulator
build_workspace

tests() {
    local runner="target.$HOST.runner = ['env', 'LD_PRELOAD=$EMULATOR', '$ROCR_RUNNER']"
    timeout 600 cargo test --locked -q --workspace --config "$runner" "$@" -- --ignored
}

for rocr in "${ROCRS[@]}"; do
    use_rocr "$rocr"
    KFD_EMULATOR_GFX=gfx906,gfx906 KFD_EMULATOR_BAR=large tests --test runtime --test graph
done
KFD_EMULATOR_GFX=gfx942,gfx942 tests --test runtime --test graph --test steady_state
KFD_EMULATOR_GFX=gfx1201,gfx1201 KFD_EMULATOR_BAR=large tests --test runtime
