# The example of docs/porting.md, whose doctest has no compiler for its kernel.
need_hip_compiler
build_workspace
use_rocr newest
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

sed -n '/^```cpp$/,/^```$/{/^```/d;p}' docs/porting.md >"$work/axpy.hip"
echo 'int main() {}' >>"$work/axpy.hip"
compile_hip "$work/axpy.hip" "$work/axpy.co" gfx942
sed 's/^```rust,no_run$/```rust/' docs/porting.md >"$work/porting.md"
rustdoc --test --edition 2024 -L target/debug/deps --extern hsa_backend=target/debug/libhsa_backend.rlib \
    --extern aql_shader=target/debug/libaql_shader.rlib --test-run-directory "$work" "$work/porting.md" | tee "$work/log"
grep -q '1 passed' "$work/log" || fail "the example did not run"
