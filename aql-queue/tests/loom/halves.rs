//! The index of a chip without 64-bit atomics.

use std::cell::Cell;
use std::rc::Rc;

use loom::thread;

use crate::world::Plain;
use crate::{Bound, explore};

// Only such chips build this file into the crate.
#[path = "../../src/shared/halves.rs"]
mod shipped;

const FIRST: u64 = (1 << 32) - 2;

#[derive(Default)]
struct Shared {
    index: shipped::Halves,
    /// What the index hands over, from `FIRST` on.
    payloads: [Plain<bool>; 4],
    /// The value of the last store that has begun.
    truth: Cell<u64>,
}

#[test]
fn a_carry_is_never_seen_ahead() {
    let carried = explore(Bound::Exhaustive, || {
        let shared = Rc::new(Shared::default());
        shared.index.store(FIRST);
        shared.truth.set(FIRST);

        let writer = Rc::clone(&shared);
        let thread = thread::spawn(move || {
            for step in [0..1, 1..3, 3..4] {
                for payload in &writer.payloads[step.clone()] {
                    payload.replace(true);
                }
                writer.truth.set(FIRST + step.end as u64);
                writer.index.store(writer.truth.get());
            }
        });

        let seen = shared.index.load();
        assert!(seen <= shared.truth.get(), "{seen:#x} is ahead");
        let handed_over = seen.saturating_sub(FIRST) as usize;
        assert!(shared.payloads[..handed_over].iter().all(Plain::get));
        thread.join().unwrap();
        assert_eq!(shared.index.load(), FIRST + 4);
        seen >= 1 << 32
    });
    assert!(carried > 0);
}
