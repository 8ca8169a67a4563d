#!/usr/bin/env bash
# Has LLVM's tools write one file of each kind: compile.sh FOLDER PROCESSOR GENERIC_PROCESSOR
# LLVM names the version of the tools.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
gpu=$2 generic=$3
mkdir -p "$1"
cd "$1"
PATH=$("clang-$LLVM" -print-resource-dir)/../../../bin:$PATH

# ROCr 5 loads nothing newer than version 5.
hip=(clang -nogpulib -nogpuinc -O2 -fPIC -mcode-object-version=5 -x hip "$here/kernels.hip")
both=(--offload-arch="$gpu" --offload-arch=gfx1030)

clang -target amdgcn-amd-amdhsa -mcpu="$gpu" -mcode-object-version=5 -nogpulib "$here/kernels.S" -o assembly
"${hip[@]}" "${both[@]}" --cuda-device-only -o bundle
"${hip[@]}" "${both[@]}" --cuda-device-only --offload-compress -o compressed-3
COMPRESSED_BUNDLE_FORMAT_VERSION=2 "${hip[@]}" "${both[@]}" --cuda-device-only --offload-compress -o compressed-2

"${hip[@]}" "${both[@]}" -c -o object
"${hip[@]}" "${both[@]}" -c -DSECOND --offload-compress -o second.o
cp object first.o
clang -shared first.o second.o -o library
echo 'int main(void) {}' | clang first.o second.o -x c - -Wl,--unresolved-symbols=ignore-all -o executable
llvm-ar rc static-library first.o second.o
llvm-objcopy --dump-section .hip_fatbin=section library /dev/null

"${hip[@]}" --offload-arch="$gpu" --cuda-device-only --no-gpu-bundle-output -o bare
cp bare bare.o
llvm-offload-binary --image="file=bare.o,triple=amdgcn-amd-amdhsa,arch=$gpu,kind=openmp" -o offload-binary
echo | clang -c -x c - -Xclang -fembed-offload-object=offload-binary -o offloading-object

"${hip[@]}" --offload-arch="$generic" -mcode-object-version=6 --cuda-device-only -o generic
"${hip[@]}" --offload-arch=gfx1250 -mcode-object-version=6 -DCLUSTER --cuda-device-only -o cluster
"${hip[@]}" "${both[@]}" -c -fgpu-rdc --no-offload-new-driver -o bitcode-in-sections
"${hip[@]}" "${both[@]}" -c -fgpu-rdc --offload-new-driver -o bitcode-in-offload-binaries
