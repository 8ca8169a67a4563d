//! An entry point, and a panic handler that links only if nothing calls it.

#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    core::hint::black_box(crate::run());
    loop {
        core::hint::spin_loop();
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        /// Defined nowhere.
        safe fn some_path_can_panic() -> !;
    }
    some_path_can_panic()
}
