# The release's own examples and tests build against today's crates, and its examples still pass.
programs=$ROOT/target/released
unpack_release "$programs"
# One package takes the place of the release's workspace.
cp .ci/test/released.toml "$programs/Cargo.toml"
cd "$programs"
shopt -s nullglob

target() { printf '[[%s]]\nname = "%s"\npath = "%s"\n' "$1" "$(tr / - <<<"${2%.rs}")" "$2" >>Cargo.toml; }
for path in {aql-core,aql-queue,hsa-backend,conformance,conformance/*}/tests/{*.rs,*/main.rs}; do
    case $path in
        # These are built from the crate's private source.
        aql-queue/tests/loom/*) ;;
        */own_agent.rs) target test "$path" && echo 'harness = false' >>Cargo.toml ;;
        *) target test "$path" ;;
    esac
done
for path in conformance/examples/*.rs; do
    target example "$path"
done

# The tests are not run: some count the rules, or pin a result that has since been corrected.
CARGO_BIN_EXE_aql=aql cargo check -q --tests --target-dir "$ROOT/target"
cargo build -q --examples --target-dir "$ROOT/target"
for name in list_agents vector_add many_producers cross_queue steal_signal pm4_bracket attach_queue; do
    timeout 120 "$ROOT/target/debug/examples/conformance-examples-$name"
done
