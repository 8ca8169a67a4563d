#!/usr/bin/env bash
# instructions.sh LAUNCHES...: prints the instructions that the calling thread runs for each launch,
# replayed node and patch, ROCr's included. It needs valgrind, and ROCr where the loader finds it.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build -q --locked --release -p aql-benches -p kfd-emulator
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

counted=aql_benches::launch::instructions::counted
for launches; do
    KFD_EMULATOR_KERNELS=skip LD_PRELOAD=$PWD/target/release/libkfd_emulator.so \
        valgrind -q --tool=callgrind --toggle-collect=$counted \
        --dump-after=$counted --callgrind-out-file="$work/$launches" target/release/instructions "$launches" >"$work/names"
    part=0
    while read -r name; do
        part=$((part + 1))
        total=$(sed -n 's/^totals: //p' "$work/$launches.$part")
        printf '%s\t%s\t%s\n' "$name" "$launches" $((total / launches))
    done <"$work/names"
done
