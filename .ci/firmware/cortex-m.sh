# On a Cortex-M4, thread code and a timer interrupt share one ring, and async tasks serve two.
target=thumbv7em-none-eabi
need_debs qemu-system-arm
need_target $target
cd conformance/firmware
cargo clippy -q --locked --release -p aql-cortex-m --target $target -- -Dwarnings
cargo build -q --locked --release -p aql-cortex-m --target $target
for program in aql-cortex-m priorities; do
    timeout 120 cortex-m/qemu.sh "${CARGO_TARGET_DIR:-target}/$target/release/$program"
done
