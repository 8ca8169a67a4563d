# Kernels that are linked with AMD's device libraries, and kernels that submit, on the mock and on each ROCr.
need_clang
need_debs g++
need_rocr
need_newest_debs libamdhip64-dev "rocm-device-libs-$LLVM"
need_emulator
build_workspace
use_rocr newest
export KERNELS KFD_EMULATOR_GFX
KERNELS=$(mktemp -d)
trap 'rm -rf "$KERNELS"' EXIT

source=hsa-backend/tests/services/kernels
cc -w "$source/host.c" -o "$KERNELS/host"
"$KERNELS/host" >"$KERNELS/formats.txt"
# The rest of those headers belong to a newer glibc.
mkdir "$KERNELS/headers"
ln -s "$NEWEST/usr/include/hip" "$KERNELS/headers"
hip=(-I"$KERNELS/headers" --hip-version="$ROCR_VERSION" --cuda-device-only --no-gpu-bundle-output)

build() {
    local clang=("clang-$LLVM" -O2 -w -mcode-object-version=5 --rocm-path="$KERNELS"
        --rocm-device-lib-path="$NEWEST/usr/lib/llvm-$LLVM/lib/clang/$LLVM/amdgcn/bitcode")
    "${clang[@]}" -target amdgcn-amd-amdhsa -mcpu="$1" -cl-std=CL2.0 "$source/printf.cl" -o "$KERNELS/opencl"
    clang+=("${hip[@]}" --offload-arch="$1")
    "${clang[@]}" "$source/printf.hip" -o "$KERNELS/hostcall"
    "${clang[@]}" "$source/printf.hip" -o "$KERNELS/unoptimised" -O0
    "${clang[@]}" "$source/printf.hip" -o "$KERNELS/version-4" -mcode-object-version=4
    "${clang[@]}" "$source/printf.hip" -o "$KERNELS/buffered" -mprintf-kind=buffered
    "${clang[@]}" "$source/globals.hip" -o "$KERNELS/globals" -fgpu-allow-device-init
    "${clang[@]}" "$source/globals.hip" -o "$KERNELS/failing" -fgpu-allow-device-init -DFAIL
}

tests() {
    local runner="target.$HOST.runner = ['env', 'LD_PRELOAD=$EMULATOR', '$ROCR_RUNNER']"
    timeout 600 cargo test --locked -q --workspace --config "$runner" --test services -- --ignored "$@"
}

KFD_EMULATOR_GFX=gfx942
build gfx942
tests --skip without_atomics
KFD_EMULATOR_GFX=gfx906
build gfx906
KFD_EMULATOR_ATOMICS=off tests without_atomics
use_rocr 6
tests --skip without_atomics
use_rocr 5
tests rocm
