#!/usr/bin/env bash
# Builds the examples' kernels, each as one bundle for several GPUs: build.sh [FOLDER [PROCESSOR...]]
# With no arguments it rebuilds the committed ones, which come from clang 22 and Rust 1.95.
# It needs the standard library's source. LLVM_SUFFIX picks other tools: empty for plain `clang`.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
out=${1:-$here/code-objects}
suffix=${LLVM_SUFFIX--22}
processors=("${@:2}")
[ ${#processors[@]} -gt 0 ] || processors=(gfx90{6,8,a} gfx942 gfx950 gfx1030 gfx110{0,1,2} gfx1151 gfx120{0,1})
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Cargo hashes the checkout's path into every symbol, and symbols decide the order of the output.
# This wrapper replaces that hash for the GPU's crates, so that every checkout builds the same bytes.
cat >"$work/rustc" <<'END'
#!/usr/bin/env bash
[[ $* != *amdgcn-amd-amdhsa* ]] || set -- "${@/#metadata=*/metadata=enqueue}"
exec "$@"
END
chmod +x "$work/rustc"

# Rust builds `core` anew for each processor. So it builds for one, and clang retargets the result.
# Cargo does not notice a wrapper, so -Cmetadata keeps it from reusing what was built without one.
cp "$here/../../../Cargo.lock" "$here/enqueue"
RUSTC_BOOTSTRAP=1 RUSTC_WRAPPER=$work/rustc \
    CARGO_TARGET_AMDGCN_AMD_AMDHSA_RUSTFLAGS='-Ctarget-cpu=gfx900 -Cmetadata=enqueue' cargo rustc -q --release \
    --manifest-path "$here/enqueue/Cargo.toml" -Zbuild-std=core --target amdgcn-amd-amdhsa -- --emit "llvm-ir=$work/rust.ll"
sed 's/"target-cpu"="gfx900"//' "$work/rust.ll" >"$work/enqueue.ll"

# bundle NAME CLANG-ARGUMENT...
bundle() {
    local targets=host-x86_64-unknown-linux-gnu inputs=(--input /dev/null) processor
    for processor in "${processors[@]}"; do
        "clang$suffix" -c -target amdgcn-amd-amdhsa -mcpu="$processor" -mcode-object-version=5 -nogpulib -O2 \
            "${@:2}" -o "$work/object"
        "ld.lld$suffix" -shared --no-undefined --discard-all "$work/object" -o "$work/$processor"
        "llvm-objcopy$suffix" --remove-section=.comment "$work/$processor"
        targets+=,hipv4-amdgcn-amd-amdhsa--$processor
        inputs+=(--input "$work/$processor")
    done
    "clang-offload-bundler$suffix" --type=o --targets="$targets" "${inputs[@]}" --output="$out/$1.hsaco"
    chmod 644 "$out/$1.hsaco"
}

mkdir -p "$out"
bundle printf -cl-std=CL2.0 -Wall -Werror "$here/printf.cl"
bundle enqueue "$work/enqueue.ll"
