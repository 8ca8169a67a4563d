# The public API is what .ci/api lists. UPDATE_API=1 rewrites the listing.
tool=(-q --locked --manifest-path .ci/api/Cargo.toml --target-dir target)
cargo fmt --check --manifest-path .ci/api/Cargo.toml
cargo clippy "${tool[@]}" -- -D warnings
cargo build "${tool[@]}"

RUSTDOC=$ROOT/.ci/unstable-rustdoc RUSTDOCFLAGS='-Zunstable-options --output-format json' \
    cargo doc -q --locked --workspace --lib --no-deps
for package in aql-core aql-queue hsa-backend aql-kernels aql-window aql-conformance; do
    target/debug/list-api "target/doc/${package//-/_}.json" >target/listing
    [ -z "${UPDATE_API:-}" ] || cp target/listing ".ci/api/$package.txt"
    diff -u ".ci/api/$package.txt" target/listing || fail "the public API of $package has changed"
done
