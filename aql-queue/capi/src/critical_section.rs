//! The program's lock, for the producers' 64-bit counters on a chip without such atomics.

unsafe extern "C" {
    /// The program defines this if it has a producer on a chip without 64-bit atomics. It must keep
    /// out interrupts and other cores, and have acquire order. Its result goes to the matching exit.
    /// The library does not nest these calls.
    fn aql_critical_section_enter() -> u32;

    /// The program defines this too. It ends the critical section, and must have release order.
    fn aql_critical_section_exit(state: u32);
}

struct Program;
critical_section::set_impl!(Program);

// SAFETY: the header asks the program for a critical section.
unsafe impl critical_section::Impl for Program {
    unsafe fn acquire() -> u32 {
        // SAFETY: the caller will release it.
        unsafe { aql_critical_section_enter() }
    }

    unsafe fn release(state: u32) {
        // SAFETY: the state is that of the matching entry.
        unsafe { aql_critical_section_exit(state) }
    }
}
