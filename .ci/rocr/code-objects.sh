# The code object reader against LLVM's tools, for versions 3 to 6.
need_clang
need_debs "clang-tools-$LLVM" clang-15
LLVM=$LLVM cargo test --locked -q --workspace --test code_objects -- --ignored
