# The loom models, on the source as it ships. A model that is cut short by the timeout fails.
source .ci/loom/common
models=$(build_models .)
# A process each, since threads of one would queue up to map loom's stacks.
"$models" --list | sed -n 's/: test$//p' | xargs -P "$(nproc)" -n 1 bash -c '
    output=$(timeout 300 "$0" --exact "$1" --show-output 2>&1) || { echo "$output"; exit 1; }
    grep "executions$" <<<"$output" || echo "$1: panics as it should"' "$models"
RUSTFLAGS='--cfg loom' cargo clippy -q -p aql-queue --test loom --target "$HOST" -- -D warnings
