# Programs that we did not write, on the emulator: rocminfo, clinfo, HIP and valgrind.
need_rocr
need_newest_hip
need_emulator
need_debs rocminfo hipcc valgrind
build_workspace
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for rocr in "${ROCRS[@]}"; do
    use_rocr "$rocr"
    on_rocr rocminfo >"$work/listing"
    grep -F 'Emulated GPU (kfd-emulator)' "$work/listing"
    grep -F '*** Done ***' "$work/listing"
done

use_rocr newest
test_on_rocr --test rocm -- --ignored hip::
for gpu in gfx942 gfx950 gfx1100 gfx1201; do
    KFD_EMULATOR_GFX=$gpu OCL_ICD_VENDORS=$NEWEST/etc/OpenCL/vendors on_rocr "$NEWEST/usr/bin/clinfo" >"$work/listing"
    grep -m1 -E "^ *Device Name +$gpu" "$work/listing"
done

use_rocr 5
on_rocr valgrind -q --tool=none rocminfo | grep -F '*** Done ***'

# Debian 12's HIP works only with the ROCr of its own release.
hipcc -std=c++17 --offload-arch=gfx906 conformance/tests/rocm/saxpy.hip -o "$work/saxpy"
KFD_EMULATOR_RECORD=$work/packets on_rocr "$work/saxpy"
target/debug/aql decode "$work/packets" >"$work/decoded"
launches=$(grep -cE 'grid_size +\[384, 1, 1\]' "$work/decoded" || true)
[ "$launches" = 2 ] || fail "the record holds $launches of the program's 2 launches"
tail -1 "$work/decoded"
