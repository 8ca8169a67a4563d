# Compares aql-core's layouts and constants with the C headers of both ROCr builds.
need_rocr
for include in "$ROCR_5_INCLUDE" "$ROCR_6_INCLUDE"; do
    echo "headers in $include"
    ROCR_INCLUDE=$include cargo test --locked -q --workspace --lib c_headers -- --ignored --nocapture
done
