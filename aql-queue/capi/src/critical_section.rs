//! The program's lock, for the producers' 64-bit counters on a chip without such atomics.

unsafe extern "C" {
    /// Yours to define, if a chip without 64-bit atomics has a producer. It keeps out interrupts and
    /// other cores, acquires, and gives what the matching exit needs. Calls are not nested by the
    /// library.
    fn aql_critical_section_enter() -> u32;

    /// Yours to define too. It releases.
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
