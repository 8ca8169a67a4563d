# Boots the agents on 32-bit and 64-bit RISC-V, and runs the suite and a flood of packets on each.
source .ci/firmware/common
need_debs qemu-system-misc
build_workspace

cd conformance/firmware
cargo fmt --check -p aql-firmware -p aql-firmware-gpu -p aql-firmware-launcher -p aql-firmware-riscv -p aql-cortex-m
for target in riscv64gc-unknown-none-elf riscv32imac-unknown-none-elf; do
    need_target $target
    cargo clippy -q --locked --release -p aql-firmware -p aql-firmware-riscv --target $target -- -Dwarnings
    cargo build -q --locked --release -p aql-firmware-riscv --target $target
    images=${CARGO_TARGET_DIR:-target}/$target/release
    start_agent riscv/qemu.sh "${target:5:2}" "$images/aql-firmware-riscv" "$window"
    passes_the_suite
    takes_a_flood
    stop_agent
done

# The rest is for 32 bits alone.
run_on_riscv32 "$images/two_harts" -smp 2

echo "--- behind a bus and a cache, and suspended at random"
start_agent riscv/qemu.sh 32 "$images/bus" "$window"
passes_the_suite
stop_agent

# Each number is an `Omission` of riscv/src/bin/bus/main.rs.
while read -r number rule step; do
    start_agent riscv/qemu.sh 32 "$images/bus" "$window" -device "loader,addr=0x80300000,data=$number,data-len=4"
    conform --rule "$rule" --deadline-scale 0.1 || true
    jq -er --arg step "$step" '.results[] | select(.status == "fail") | "without \($step), \(.id) fails: \(.detail)"' "$report" ||
        fail "$rule does not fail without $step"
    stop_agent
done <<'STEPS'
1 BELL-01 invalidating a header
2 BELL-01 invalidating a slot
3 INDEX-05 cleaning a header
4 INDEX-06 cleaning the read index
5 DISP-01 the saved state
STEPS
