# The examples, on the mock and on each ROCr. Each checks its own result.
need_rocr
build_workspace

example() { timeout 120 "target/debug/examples/$1" "${@:2}"; }

for name in list_agents vector_add many_producers cross_queue steal_signal pm4_bracket attach_queue stream async_tasks two_gpus \
    kernel_printf enqueue_from_kernel token_loop; do
    example "$name"
done
for rocr in "${ROCRS[@]}"; do
    use_rocr "$rocr"
    on_rocr target/debug/examples/list_agents rocm | grep '^gfx906: Gpu'
    for name in vector_add many_producers cross_queue pm4_bracket attach_queue stream async_tasks kernel_printf; do
        on_rocr "target/debug/examples/$name" rocm
    done
    # Two GPUs on PCIe reach each other's memory only through a large BAR.
    KFD_EMULATOR_GFX=gfx906,gfx906 on_rocr target/debug/examples/two_gpus rocm | grep 'fine-grained memory'
    KFD_EMULATOR_GFX=gfx906,gfx906 KFD_EMULATOR_BAR=large on_rocr target/debug/examples/two_gpus rocm | grep 'device memory'
done

export KFD_EMULATOR_GFX=gfx942,gfx942
need_debs jq
on_rocr target/debug/examples/timeline rocm | jq -e '[.traceEvents[] | select(.ph == "X")] | length == 12'
for name in async_tasks kernel_printf enqueue_from_kernel token_loop; do
    on_rocr "target/debug/examples/$name" rocm
done
on_rocr target/debug/examples/two_gpus rocm | grep 'device memory'

# At most one packet for every 25 of a stream's launches has a signal or a system fence. ROCr's own count too.
record=$(mktemp)
trap 'rm -f "$record"' EXIT
KFD_EMULATOR_RECORD=$record on_rocr target/debug/examples/stream rocm
launches=0 costly=0
while read -r packet; do
    acquire=$((0x${packet:2:2} >> 1 & 3)) release=$((0x${packet:2:2} >> 3 & 3))
    if ((acquire == 2 || release == 2 || 0x${packet:112:16} != 0)); then
        costly=$((costly + 1))
    elif [ "${packet:0:2}" = 02 ]; then
        launches=$((launches + 1))
    fi
done <"$record"
echo "$launches launches have neither a signal nor a system fence, and $costly packets have one"
((launches >= 2000 && costly * 25 <= launches)) || fail "a stream signals or fences too often"
