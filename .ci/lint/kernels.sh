# The committed code objects are what their source builds.
need_clang
rebuilt=$(mktemp -d)
trap 'rm -rf "$rebuilt"' EXIT
LLVM_SUFFIX=-$LLVM conformance/kernels/build.sh "$rebuilt"
diff -r conformance/kernels/code-objects "$rebuilt" || fail "run conformance/kernels/build.sh and commit the result"
