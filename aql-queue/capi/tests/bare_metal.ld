/* One image in RAM, which begins with its entry point. */
SECTIONS {
    . = 0x80000000;
    .text : { KEEP(*(.init)) *(.text*) }
    .rodata : { *(.rodata* .srodata*) }
    /DISCARD/ : { *(.ARM.exidx* .eh_frame) }
}
