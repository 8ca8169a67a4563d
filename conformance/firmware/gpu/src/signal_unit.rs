//! A second thread that updates signals in order, as the end of a real GPU's pipe does.
//!
//! An update is a read across the bus and then a fenced write. Here the reads of several updates
//! overlap, and the agent goes on with the next packet meanwhile. Nothing is lost by splitting the
//! two: over PCIe this GPU's own atomic instructions are not atomic towards the host either.

use core::arch::{asm, global_asm};
use core::array::from_fn;
use core::cell::UnsafeCell;
use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::{Relaxed, Release};

use aql_window::Signal;

const CAPACITY: u32 = 32;
/// The most reads in flight.
const OVERLAP: usize = 6;

/// A signal's value and what to add to it, or `None` to end the thread.
type Update = Option<(&'static AtomicI64, i64)>;

/// The agent's thread writes `posted` and the free entries, and the unit's thread `done`.
struct Fifo {
    posted: Counter,
    done: Counter,
    entries: [UnsafeCell<Update>; CAPACITY as usize],
}

global_asm!(".shared .align 8 .b8 fifo[{}];", const size_of::<Fifo>());

fn fifo() -> &'static Fifo {
    // SAFETY: the declaration above makes room for it, and it is all cells.
    unsafe {
        let address: *const Fifo;
        asm!("cvta.shared.u64 {}, fifo;", out(reg64) address, options(pure, nomem));
        &*address
    }
}

impl Fifo {
    fn entry(&self, position: u32) -> *mut Update {
        self.entries[(position % CAPACITY) as usize].get()
    }
}

/// An atomic between the threads of a block. Rust's own are at system scope, which costs a fence
/// across the bus.
struct Counter(UnsafeCell<u32>);

impl Counter {
    fn load(&self) -> u32 {
        let value;
        // SAFETY: every access to the cell is atomic.
        unsafe { asm!("ld.acquire.cta.u32 {}, [{}];", out(reg32) value, in(reg64) self.0.get()) };
        value
    }

    fn store(&self, value: u32) {
        // SAFETY: every access to the cell is atomic.
        unsafe { asm!("st.release.cta.u32 [{}], {};", in(reg64) self.0.get(), in(reg32) value) };
    }
}

/// Empties the unit.
///
/// # Safety
///
/// Every thread of the block must call this first. Then one may call [`run`], and one other the
/// remaining functions.
pub(crate) unsafe fn start() {
    fifo().posted.store(0);
    fifo().done.store(0);
    // SAFETY: every thread gets here.
    unsafe { asm!("bar.sync 0;") };
}

/// Has `amount` added to `signal`, after everything that this thread has written so far.
pub(crate) fn add(signal: &'static Signal, amount: i64) {
    let value = core::ptr::from_ref(signal).cast::<AtomicI64>().wrapping_add(1);
    // SAFETY: a signal's second 64-bit word is its value, an atomic.
    post(Some((unsafe { &*value }, amount)));
}

/// Waits for the updates so far.
pub(crate) fn drain() {
    while fifo().done.load() != fifo().posted.load() {}
}

/// Has [`run`] return.
pub(crate) fn stop() {
    post(None);
}

fn post(update: Update) {
    let posted = fifo().posted.load();
    while posted.wrapping_sub(fifo().done.load()) == CAPACITY {}
    // SAFETY: the unit is done with this entry, and does not look at it until it is posted.
    unsafe { fifo().entry(posted).write(update) };
    fifo().posted.store(posted.wrapping_add(1));
}

/// The unit's thread.
pub(crate) fn run() {
    let mut done = 0u32;
    loop {
        let waiting = fifo().posted.load().wrapping_sub(done) as usize;
        if waiting == 0 {
            continue;
        }
        // SAFETY: the entry is posted, and stays as it is until it is done.
        let update = |index: usize| unsafe { fifo().entry(done.wrapping_add(index as u32)).read() };
        let target = |index| update(index).map(|(value, _)| value.as_ptr());
        if target(0).is_none() {
            return;
        }
        // A second update of one signal must read what the first one wrote.
        let is_fresh = |index| {
            target(index).is_some() && (0..index).all(|earlier| target(earlier) != target(index))
        };
        let count = (0..waiting.min(OVERLAP)).take_while(|&index| is_fresh(index)).count();

        // With constant indices the values stay in registers, so that no load waits for another.
        let batch: [_; OVERLAP] = from_fn(|index| {
            let (value, amount) = (index < count).then(|| update(index))??;
            Some((value, value.load(Relaxed), amount))
        });
        let _: [_; OVERLAP] = from_fn(|index| {
            batch[index].map(|(value, old, amount)| value.store(old.wrapping_add(amount), Release))
        });
        done = done.wrapping_add(count as u32);
        fifo().done.store(done);
    }
}
