# The ROCm backend and the emulator's traps, on both ROCr builds.
need_rocr
need_emulator
need_debs rocminfo
export EMULATOR

for major in 5 6; do
    library=ROCR_$major include=ROCR_${major}_INCLUDE
    export ROCR_MAJOR=$major ROCR_LIBRARY=${!library} ROCR_INCLUDE=${!include}
    timeout 600 cargo test --locked -q --workspace --lib -- --ignored rocm::
    timeout 600 cargo test --locked -q --workspace --test rocm -- --ignored

    # Leaks are left to the test above: AddressSanitizer holds freed memory back, and does not look
    # for pointers in GPU memory, where ROCr keeps those of its own queue.
    ASAN_OPTIONS=detect_leaks=0 asan_test --workspace --test rocm -- --ignored lifetimes:: --skip leak
done
