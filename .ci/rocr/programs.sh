# Programs that we did not write, on the emulator: rocminfo, and one built with hipcc.
need_rocr
need_emulator
need_debs rocminfo hipcc
build_workspace
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for rocr in "${ROCRS[@]}"; do
    use_rocr "$rocr"
    on_rocr rocminfo >"$work/listing"
    grep -F 'Emulated GPU (kfd-emulator)' "$work/listing"
    grep -F '*** Done ***' "$work/listing"
done

# Debian's HIP works only with the ROCr of its own release.
hipcc -std=c++17 --offload-arch=gfx906 conformance/tests/rocm/saxpy.hip -o "$work/saxpy"
KFD_EMULATOR_RECORD=$work/packets LD_PRELOAD=$EMULATOR timeout 60 "$work/saxpy"
target/debug/aql decode "$work/packets" >"$work/decoded"
launches=$(grep -cE 'grid_size +\[384, 1, 1\]' "$work/decoded" || true)
[ "$launches" = 2 ] || fail "the record holds $launches of the program's 2 launches"
tail -1 "$work/decoded"
