#!/usr/bin/env bash
# Builds the suite's kernels: build.sh [FOLDER [PROCESSOR...]]
# With no arguments it rebuilds the committed code objects, which come from clang 22.
# LLVM_SUFFIX picks other tools: empty for plain `clang`, `ld.lld` and `llvm-objcopy`.
set -euo pipefail
here=$(dirname "$0")
out=${1:-$here/code-objects}
suffix=${LLVM_SUFFIX--22}
processors=("${@:2}")
[ ${#processors[@]} -gt 0 ] || processors=(
    gfx803 gfx90{0,2,4,6,8,9,a,c} gfx942 gfx950
    gfx101{0..3} gfx103{0..6} gfx110{0..3} gfx115{0..3} gfx120{0,1} gfx125{0,1}
)

mkdir -p "$out"
object=$(mktemp)
trap 'rm -f "$object"' EXIT
for processor in "${processors[@]}"; do
    # Version 5 is the first with hidden block counts and the last that ROCr 5.2 loads. Naming
    # no xnack or sramecc setting suits either, and OpenCL 2.0 allows partial workgroups.
    "clang$suffix" -c -target amdgcn-amd-amdhsa -mcpu="$processor" -mcode-object-version=5 \
        -cl-std=CL2.0 -nogpulib -O2 -mllvm -amdgpu-internalize-symbols -Wall -Werror \
        "$here/kernels.cl" -o "$object"
    "ld.lld$suffix" -shared --no-undefined --discard-all "$object" -o "$out/$processor.hsaco"
    # The comment names the exact build of the tools. The symbol table stays: ROCr reads it.
    "llvm-objcopy$suffix" --remove-section=.comment "$out/$processor.hsaco"
    chmod 644 "$out/$processor.hsaco"
done
