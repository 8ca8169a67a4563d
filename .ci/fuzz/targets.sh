# Runs every fuzz target briefly from its seeds in fuzz/seeds/TARGET. FUZZ_SECONDS sets for how long.
#
# This is the instrumentation that cargo-fuzz asks for, without the time that installing it takes.
need_debs g++
cd fuzz
# The same versions as the workspace, and no second lock file to keep in step.
cp ../Cargo.lock .
cargo fmt --check
coverage=(level=4 inline-8bit-counters pc-table trace-compares)
export RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module ${coverage[*]/#/-Cllvm-args=-sanitizer-coverage-}"
# Naming the target keeps the flags away from build scripts and macros.
cargo clippy --no-default-features --target "$HOST" -- -D warnings
cargo build --target "$HOST"

mkdir -p artifacts
for source in fuzz_targets/*.rs; do
    target=$(basename "$source" .rs)
    [ -d "seeds/$target" ] || fail "fuzz/seeds/$target is missing"
    corpus=$(mktemp -d)
    echo "fuzzing $target"
    "${CARGO_TARGET_DIR:-target}/$HOST/debug/$target" "$corpus" "seeds/$target" -max_total_time="${FUZZ_SECONDS:-4}" \
        -timeout=60 -verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix="artifacts/$target-"
    rm -r "$corpus"
done
