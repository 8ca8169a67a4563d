# The loom models, on the source as it ships. A model that is cut short by the timeout fails.
source .ci/loom/common
models=$(build_models .)
timeout 300 "$models" --show-output | grep -E 'executions$|FAILED|^test result'
RUSTFLAGS='--cfg loom' cargo clippy -q -p aql-queue --test loom --target "$HOST" -- -D warnings
