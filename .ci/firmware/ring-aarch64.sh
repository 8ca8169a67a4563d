# aql-queue's tests on AArch64, for its fences and its 128-byte padding. An emulator on x86-64 does
# not reorder memory as the hardware would: loom covers that.
need_debs qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
PROPTEST_CASES=8 AQL_STRESS_PACKETS=20000 \
    cargo_build_std test -q --locked -p aql-queue --test ring --target aarch64-unknown-linux-gnu -Zbuild-std=std
