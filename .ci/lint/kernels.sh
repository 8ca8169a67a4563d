# The committed code objects are what their source builds.
need_clang
need_debs "clang-tools-$LLVM"
rebuilt=$(mktemp -d)
trap 'rm -rf "$rebuilt"' EXIT
for folder in conformance/kernels benches/kernel hsa-backend/examples/kernels; do
    LLVM_SUFFIX=-$LLVM with_std_source "$folder/build.sh" "$rebuilt/$folder"
    diff -r "$folder/code-objects" "$rebuilt/$folder" || fail "run $folder/build.sh and commit the result"
done

# The Rust kernel, and the part of aql-queue that exists only for a GPU.
enqueue=(--manifest-path hsa-backend/examples/kernels/enqueue/Cargo.toml)
cargo fmt --check "${enqueue[@]}"
CARGO_TARGET_AMDGCN_AMD_AMDHSA_RUSTFLAGS=-Ctarget-cpu=gfx900 \
    cargo_build_std clippy -q --release "${enqueue[@]}" -Zbuild-std=core --target amdgcn-amd-amdhsa -- -D warnings
