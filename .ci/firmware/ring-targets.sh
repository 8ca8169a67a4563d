# aql-core and aql-queue on bare metal: what compiles with each feature, and what gets linked.
need_debs "llvm-$LLVM"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
out=${CARGO_TARGET_DIR:-target}

# Compiles one probe against the last build. Prints ok, spinlock or refused.
probe() {
    local flags=CARGO_TARGET_$(tr a-z.- A-Z__ <<<"$target")_RUSTFLAGS
    if ! rustc ${!flags:-} --edition 2024 --target "$target" -O -Awarnings --crate-type lib --emit obj="$work/probe.o" \
        -L "$out/$target/release/deps" -L "$out/release/deps" $externs --cfg "$1" .ci/firmware/probes/ring.rs 2>"$work/errors"; then
        grep -qE 'cannot find .*StaticRing|SharedWriteIndex|named `standard`' "$work/errors" || fail "$(cat "$work/errors")"
        echo refused
    elif [[ $("llvm-nm-$LLVM" -C "$work/probe.o") =~ seq_lock|LOCKS ]]; then
        echo spinlock
    else
        echo ok
    fi
}

# check TARGET FEATURE PROBE=OUTCOME...
check() {
    local target=$1 feature=$2 externs expected outcome
    shift 2
    need_target "$target"
    externs=$(cargo build -q --locked --release -p aql-queue --target "$target" --features "$feature" --message-format=json-render-diagnostics |
        perl -ne 'print "--extern $2=$1 " if m{"([^"]*/lib(aql_queue|portable_atomic)[^"/]*\.rlib)"}')
    for expected in halves=ok "$@"; do
        outcome=${expected%=*}=$(probe "${expected%=*}")
        [ "$outcome" = "$expected" ] || fail "$target with '$feature': expected $expected, got $outcome"
    done
    echo "$target with '$feature': halves=ok $*"
}

footprint() {
    cargo build -q --locked --release -p aql-queue --examples --target "$1" --features unsafe-assume-single-core
    local example program
    for example in footprint footprint_bus; do
        program=$out/$1/release/examples/$example
        [[ ! $("llvm-nm-$LLVM" -C "$program") =~ panic|alloc ]] || fail "$program links ${BASH_REMATCH[0]} code"
        "llvm-size-$LLVM" "$program" | awk -v name="$example on $1" 'NR == 2 { print name ": no panic code, " $1 " bytes of code and constants" }'
    done
}

for target in thumbv6m-none-eabi thumbv7em-none-eabi riscv32imac-unknown-none-elf; do
    check "$target" '' counters=refused standard_on_shared=refused
    # With a compare-and-swap, portable-atomic's own 64-bit type takes the lock, which shows that we would see it.
    [[ $target = thumbv6m* ]] && control= || control=spinlock=spinlock
    check "$target" critical-section counters=ok standard_on_shared=refused $control
    check "$target" unsafe-assume-single-core counters=ok standard_on_shared=refused
    footprint "$target"
done
target=riscv64gc-unknown-none-elf
for feature in '' critical-section unsafe-assume-single-core; do
    check "$target" "$feature" counters=ok standard_on_shared=ok
done
footprint "$target"
cargo clippy -q --locked -p aql-queue --examples --target thumbv6m-none-eabi --features unsafe-assume-single-core -- -D warnings
