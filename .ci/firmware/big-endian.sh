# aql-core's golden bytes on s390x, which is big-endian. The properties are slow there.
need_debs qemu-user gcc-s390x-linux-gnu libc6-dev-s390x-cross
export CARGO_TARGET_S390X_UNKNOWN_LINUX_GNU_LINKER=s390x-linux-gnu-gcc
export CARGO_TARGET_S390X_UNKNOWN_LINUX_GNU_RUNNER="qemu-s390x -L /usr/s390x-linux-gnu"
cargo_build_std test --locked -q -Zbuild-std --target s390x-unknown-linux-gnu -p aql-core --test suite -- --skip properties
