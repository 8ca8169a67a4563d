#!/usr/bin/env bash
# Runs a Cortex-M4 image to its end: qemu.sh IMAGE
# Time follows the instruction count, so the interrupts land alike on every run and every host.
exec qemu-system-arm -M mps2-an386 -icount shift=3 -kernel "$1" \
    -display none -serial none -monitor none -semihosting
