#!/usr/bin/env bash
# Builds the kernel that `compare` launches: build.sh [FOLDER]
# The options are those of conformance/kernels/build.sh, which explains them.
set -euo pipefail
here=$(dirname "$0")
out=${1:-$here/code-objects}
suffix=${LLVM_SUFFIX--22}

mkdir -p "$out"
object=$(mktemp)
trap 'rm -f "$object"' EXIT
for processor in gfx90{6,8,a} gfx942 gfx950 gfx1030 gfx110{0..2} gfx115{0,1} gfx120{0,1}; do
    "clang$suffix" -c -target amdgcn-amd-amdhsa -mcpu="$processor" -mcode-object-version=5 \
        -cl-std=CL2.0 -nogpulib -O2 -mllvm -amdgpu-internalize-symbols -Wall -Werror \
        "$here/fill.cl" -o "$object"
    "ld.lld$suffix" -shared --no-undefined --discard-all "$object" -o "$out/$processor.hsaco"
    "llvm-objcopy$suffix" --remove-section=.comment "$out/$processor.hsaco"
    chmod 644 "$out/$processor.hsaco"
done
