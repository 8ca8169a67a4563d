# Drop orders, panics, faults and leaks of hsa-backend, under AddressSanitizer.
asan_test --workspace --test mock --test stress
