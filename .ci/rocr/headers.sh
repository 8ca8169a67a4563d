# Compares aql-core's layouts and the backend's bindings with the C headers of each ROCr.
need_rocr
for rocr in "${ROCRS[@]}"; do
    use_rocr "$rocr"
    cargo test --locked -q --workspace --lib -- --ignored --nocapture c_headers rocm::sys
done
