#!/usr/bin/env bash
# Runs a RISC-V image until it is killed, with its window in a file: qemu.sh 32|64 IMAGE WINDOW [QEMU OPTION...]
set -euo pipefail
[ $# -ge 3 ] || { echo "usage: $0 32|64 IMAGE WINDOW [QEMU OPTION...]" >&2; exit 2; }

# The window is the second node's memory. That node's hart only sleeps, but with a single hart
# QEMU would not make the guest's atomic instructions atomic towards the host.
exec "qemu-system-riscv$1" -M virt -smp 2 -m 80M -bios none -kernel "$2" \
    -object memory-backend-ram,id=ram,size=16M -numa node,memdev=ram,cpus=0 \
    -object "memory-backend-file,id=window,size=64M,share=on,mem-path=${3//,/,,}" \
    -numa node,memdev=window,cpus=1 \
    -display none -serial none -monitor none -semihosting "${@:4}"
