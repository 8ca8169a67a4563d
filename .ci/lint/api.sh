# Nothing of the release's public API is gone or changed. There is no way to accept a break.
source .ci/lint/common
tool=(-q --locked --manifest-path .ci/api/Cargo.toml)
cargo fmt --check --manifest-path .ci/api/Cargo.toml
cargo clippy "${tool[@]}" --all-targets -- -D warnings
cargo test "${tool[@]}"

# document WORKSPACE NAME: writes rustdoc JSON to target/api/NAME/doc.
document() {
    RUSTDOC=$ROOT/.ci/unstable-rustdoc RUSTDOCFLAGS='-Zunstable-options --output-format json' \
        CARGO_BUILD_BUILD_DIR=$CARGO_TARGET_DIR cargo doc -q --manifest-path "$1/Cargo.toml" --target-dir "target/api/$2" \
        "${workspace[@]}" --lib --no-deps
}

rm -rf target/api
unpack_release target/api/source
# Cargo would take two checkouts of one version for the same, and reuse the other's build.
sed -i 's/^version = "\(.*\)"$/version = "\1+released"/' target/api/source/Cargo.toml
document target/api/source released
document . current
# These two are not libraries that a program can depend on.
rm target/api/released/doc/{aql_benches,kfd_emulator}.json
cargo run "${tool[@]}" -- target/api/{released,current}/doc || fail "this breaks programs written against $RELEASE"
