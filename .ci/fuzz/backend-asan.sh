# Drop orders, panics, faults and leaks of hsa-backend, under AddressSanitizer.
RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address \
    cargo test --locked -q -p hsa-backend --test mock --target "$HOST" --target-dir target/asan
