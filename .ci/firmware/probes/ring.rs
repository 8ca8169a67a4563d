//! Uses of aql-queue that compile on some chips and not on others. `--cfg` picks one.
#![no_std]

#[cfg(halves)]
#[unsafe(no_mangle)]
pub unsafe fn halves(ring: aql_queue::SharedRing) -> bool {
    aql_queue::Producer::single(ring).try_reserve(1).is_ok()
        && aql_queue::Consumer::new(ring).drain(1, |_, _| ()) == 1
}

#[cfg(counters)]
#[unsafe(no_mangle)]
pub fn counters(
    ordered: &aql_queue::StaticRing<4>,
    standard: &aql_queue::StaticRing<4, aql_queue::Standard>,
) -> bool {
    ordered.producer().try_reserve(1).is_ok() && standard.producer().try_reserve(1).is_ok()
}

#[cfg(standard_on_shared)]
#[unsafe(no_mangle)]
pub unsafe fn standard_on_shared(ring: aql_queue::SharedRing) -> bool {
    aql_queue::Producer::standard(ring).try_reserve(1).is_ok()
}

#[cfg(spinlock)]
#[unsafe(no_mangle)]
pub fn spinlock(counter: &portable_atomic::AtomicU64) -> u64 {
    counter.swap(1, portable_atomic::Ordering::Relaxed)
}
