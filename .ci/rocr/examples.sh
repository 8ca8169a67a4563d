# The examples, on the mock and on each ROCr. Each checks its own result.
need_rocr
build_workspace

example() { timeout 120 "target/debug/examples/$1" "${@:2}"; }

for name in list_agents vector_add many_producers cross_queue steal_signal pm4_bracket attach_queue; do
    example "$name"
done
for rocr in "${ROCRS[@]}"; do
    use_rocr "$rocr"
    on_rocr target/debug/examples/list_agents rocm | grep '^gfx906: Gpu'
    for name in vector_add many_producers cross_queue pm4_bracket attach_queue; do
        on_rocr "target/debug/examples/$name" rocm
    done
done
