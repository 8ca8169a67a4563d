# The ROCm backend and the emulator's traps, on each ROCr.
need_rocr
need_emulator
need_debs rocminfo

for rocr in "${ROCRS[@]}"; do
    use_rocr "$rocr"
    test_on_rocr --test rocm -- --ignored --skip hip::

    # Leaks are left to the test above: AddressSanitizer holds freed memory back, and does not look
    # for pointers in GPU memory, where ROCr keeps those of its own queue.
    ASAN_OPTIONS=detect_leaks=0 asan_test --workspace --config "target.$HOST.runner = ['$ROCR_RUNNER']" \
        --test rocm -- --ignored lifetimes:: --skip leak
done
