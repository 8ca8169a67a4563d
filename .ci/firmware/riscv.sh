# Boots the agent on 32-bit and 64-bit RISC-V, and runs the suite and a flood of packets on each.
need_debs qemu-system-misc
build_workspace
host=$ROOT/target/debug
scratch=$(mktemp -d)
qemu=
trap '[ -z "$qemu" ] || kill "$qemu"; rm -rf "$scratch"' EXIT

cd conformance/firmware
cargo fmt --check -p aql-firmware -p aql-firmware-gpu -p aql-firmware-launcher -p aql-firmware-riscv -p aql-cortex-m
for target in riscv32imac-unknown-none-elf riscv64gc-unknown-none-elf; do
    need_target $target
    cargo clippy -q --locked --release -p aql-firmware -p aql-firmware-riscv --target $target -- -Dwarnings
    cargo build -q --locked --release -p aql-firmware-riscv --target $target

    window=$scratch/$target report=$scratch/report.json
    truncate -s 64M "$window"
    riscv/qemu.sh "${target:5:2}" "${CARGO_TARGET_DIR:-target}/$target/release/aql-firmware-riscv" "$window" &
    qemu=$!
    "$host/aql" conform --agent "window:$window" --hazardous --format json >"$report" || fail "$(cat "$report")"
    expect_passes firmware "$report"
    "$host/examples/window_traffic" "$window" 200000

    kill "$qemu"
    wait "$qemu" || true
    qemu=
done
