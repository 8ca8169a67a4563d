# Real threads: 100 million packets under each protocol that shares, and fewer under the sanitizers.
source .ci/loom/common
ring_tests=(test -q -p aql-queue --test ring $(optimised aql-queue))
AQL_STRESS_PACKETS=100000000 timeout 300 cargo "${ring_tests[@]}" stress::eight -- --nocapture --test-threads=1

export AQL_STRESS_PACKETS=${AQL_STRESS_PACKETS:-1000000} PROPTEST_CASES=16
RUSTFLAGS=-Zsanitizer=address cargo "${ring_tests[@]}" --target "$HOST"
# ThreadSanitizer reports false races unless the standard library is instrumented too.
RUSTFLAGS=-Zsanitizer=thread cargo_build_std "${ring_tests[@]}" --target "$HOST" -Zbuild-std=std stress
