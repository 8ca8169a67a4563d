# The examples, on the mock and on both ROCr builds. Each checks its own result.
need_rocr
build_workspace

example() { timeout 120 "target/debug/examples/$1" "${@:2}"; }
on_rocr() { LD_LIBRARY_PATH=$(dirname "$1") LD_PRELOAD=$PWD/target/debug/libkfd_emulator.so example "$2" rocm; }

for name in list_agents vector_add many_producers cross_queue steal_signal pm4_bracket attach_queue; do
    example "$name"
done
for rocr in "$ROCR_5" "$ROCR_6"; do
    on_rocr "$rocr" list_agents | grep '^gfx906: Gpu'
    for name in vector_add many_producers cross_queue pm4_bracket attach_queue; do
        on_rocr "$rocr" "$name"
    done
done
