source .ci/lint/common
cargo fmt --all --check
cargo check --locked "${workspace[@]}"
cargo clippy --locked -p aql-conformance --no-default-features -- -D warnings
cargo clippy --locked "${workspace[@]}" --all-targets -- -D warnings
RUSTDOCFLAGS='-D warnings' cargo doc --locked "${workspace[@]}" --no-deps
