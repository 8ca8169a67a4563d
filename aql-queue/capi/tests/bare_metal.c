// What a program needs on one core of riscv32imac or thumbv7em: a critical section and an entry point.
#include <aql.h>

#ifdef __riscv
uint32_t aql_critical_section_enter(void) {
    uint32_t status;
    __asm__ volatile("csrrci %0, mstatus, 8" : "=r"(status)::"memory");
    return status & 8;
}

void aql_critical_section_exit(uint32_t state) { __asm__ volatile("csrs mstatus, %0" ::"r"(state) : "memory"); }

// On QEMU's virt board, whose test device ends the run with the result of main.
__asm__(".section .init, \"ax\"; .global _start; _start: li sp, 0x80400000; call main;"
        "slli a0, a0, 16; li t0, 0x3333; or a0, a0, t0; li t0, 0x100000; sw a0, (t0); 1: j 1b");
#else
uint32_t aql_critical_section_enter(void) {
    uint32_t mask;
    __asm__ volatile("mrs %0, primask; cpsid i" : "=r"(mask)::"memory");
    return mask;
}

void aql_critical_section_exit(uint32_t state) { __asm__ volatile("msr primask, %0" ::"r"(state) : "memory"); }

// This one is only linked.
__asm__(".section .init, \"ax\"; .global _start; .thumb_func; _start: bl main; 1: b 1b");
#endif
