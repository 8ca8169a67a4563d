# The committed code objects are what their source builds.
need_clang
rebuilt=$(mktemp -d)
trap 'rm -rf "$rebuilt"' EXIT
for folder in conformance/kernels benches/kernel; do
    LLVM_SUFFIX=-$LLVM "$folder/build.sh" "$rebuilt/$folder"
    diff -r "$folder/code-objects" "$rebuilt/$folder" || fail "run $folder/build.sh and commit the result"
done
