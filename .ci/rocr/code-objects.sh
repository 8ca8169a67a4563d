# The code object reader and the table of GPUs against LLVM's tools, and their output on each ROCr.
need_clang
need_debs "clang-tools-$LLVM" clang-15
need_rocr
build_workspace
export LLVM
cargo test --locked -q --workspace --test code_objects -- --ignored against_llvm::

compiled=$(mktemp -d)
trap 'rm -rf "$compiled"' EXIT
conformance/tests/code_objects/compile.sh "$compiled/gfx906" gfx906 gfx9-generic
conformance/tests/code_objects/compile.sh "$compiled/gfx942" gfx942 gfx9-4-generic
for run in 5:gfx906 6:gfx942 newest:gfx942; do
    use_rocr "${run%:*}"
    COMPILED=$compiled/${run#*:} KFD_EMULATOR_GFX=${run#*:} timeout 300 cargo test --locked -q --workspace \
        --config "target.$HOST.runner = ['env', 'LD_PRELOAD=$EMULATOR', '$ROCR_RUNNER']" \
        --test code_objects -- --ignored compiled::
done
