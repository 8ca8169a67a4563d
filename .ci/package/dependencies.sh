# No library brings its users a crate that only tests need, on any target.
only_for_tests='^(aql-kernels|aql-shader|aql-conformance|async-executor|criterion|futures-lite|loom|proptest|tempfile) '
for library in aql-core aql-queue aql-capi aql-window aql-diagnose hsa-backend; do
    tree=$(cargo tree -q --locked -p "$library" -e normal,build --target all --prefix none)
    if grep -E "$only_for_tests" <<<"$tree"; then fail "$library depends on those"; fi
done
