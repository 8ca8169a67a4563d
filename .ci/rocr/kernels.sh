# HIP and OpenCL programs that check their data, on each model that the emulator interprets. Then the
# decoder against llvm-mc, on HIP's built-in kernels and on rocRAND's.
need_hip_compiler
need_newest_debs opencl-c-headers librocrand1
need_emulator
use_rocr newest
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
libraries=$(dirname "$ROCR_LIBRARY")
models=(gfx906 gfx90a gfx942)

# The rest of those headers belong to a newer glibc.
mkdir "$work/headers"
ln -s "$NEWEST/usr/include/CL" "$work/headers"
"clang-$LLVM" -O2 -I"$work/headers" -Wl,--allow-shlib-undefined conformance/tests/rocm/opencl.c -o "$work/opencl" \
    "$libraries/libOpenCL.so.1"
compile_hip conformance/tests/rocm/program.hip "$work/hip" "${models[@]}"

export KFD_EMULATOR_GFX KFD_EMULATOR_ON_SKIP=error
device_code=$libraries/librocrand.so.1
for KFD_EMULATOR_GFX in "${models[@]}"; do
    # HIP compiles its built-in kernels as it starts, and these settings have it keep them.
    kept=$(mktemp -d -p "$work")
    TMPDIR=$kept AMD_COMGR_SAVE_TEMPS=1 AMD_COMGR_CACHE=0 on_rocr "$work/hip" | sort |
        diff - <(printf 'work-item %s says %s\n' 0 0.0 1 0.5 2 1.0 3 1.5)
    built_in=$(grep -rl --include='*.so' __amd_rocclr_copyBuffer "$kept") || fail "HIP kept no built-in kernels"
    device_code+=:$built_in
    OCL_ICD_VENDORS=$NEWEST/etc/OpenCL/vendors on_rocr "$work/opencl"
    echo "HIP and OpenCL give the right data on $KFD_EMULATOR_GFX"
done
DEVICE_CODE=$device_code LLVM=$LLVM cargo test --locked -q --workspace --test shader -- --ignored --nocapture amds_kernels
