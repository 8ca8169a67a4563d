# Each program that must not compile fails for its stated reason. Only unstable rustdoc checks that.
RUSTDOC=$ROOT/.ci/unstable-rustdoc cargo test -q --locked --workspace --doc misuse
