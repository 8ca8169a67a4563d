//! The ordered protocol.

use std::rc::Rc;

use aql_queue::Ring;
use loom::thread;

use crate::scenario::{Claim, Step, ordered};
use crate::world::{World, local, position};
use crate::{Bound, explore};

models! {
    ordered;
    // name              memory       backlog, producers            agent, looks, bound
    baton_between_two:   local::<4>,  0, [[Submit(1), Submit(1)], [Submit(2)]], Eager, 0, Preemptions(4);
    baton_between_three: local::<4>,  1, [[Submit(1)], [Submit(1)], [Submit(1)]], Eager, 0, Preemptions(3);
    cached_limit:        local::<2>,  2, [[Submit(1)], [Submit(1)]], Eager, 1, Preemptions(4);
    laps_on_one_slot:    shared::<1>, 0, [[Submit(1)], [Submit(1)]], Eager, 2, Preemptions(4);
    mixed_batches:       local::<2>,  1, [[Submit(1)], [Submit(2)]], Eager, 2, Preemptions(4);
    gated:               shared::<2>, 1, [[Submit(1)], [Submit(1)]], Gated, 2, Preemptions(4);
    reversed_commits:    local::<2>,  0, [[Reverse], [Submit(1)]],   Gated, 1, Preemptions(4);
    dropped_reservation: local::<2>,  0, [[Abandon], [Submit(1)]],   Eager, 1, Preemptions(4);
    split_fetch_is_whole: local::<2>, 1, [[Submit(1)], [Submit(1)]], SplitFetch, 2, Preemptions(4);
}

/// No commit waits for the open reservation, and all that come before it are rung.
#[test]
fn reservation_left_open() {
    let in_the_middle = explore(Bound::Preemptions(3), || {
        let world = World::new(local::<4>(), None);
        let producer = Rc::new(ordered(world.clone()));
        // This caches the limit. Loom loses track of three threads that race to store it, and
        // `cached_limit` covers that race with two.
        Step::Submit(1).take(&producer).unwrap();
        let threads = [(); 2].map(|()| {
            let producer = Rc::clone(&producer);
            thread::spawn(move || Step::Submit(1).take(&producer).unwrap())
        });
        let open = Claim::new(&producer, 1).unwrap();
        for thread in threads {
            thread.join().unwrap();
        }

        let announced = || [position(world.write_index()), world.0.rung.get()];
        let before = position(open.first);
        assert_eq!(announced(), [before; 2]);
        open.commit();
        assert_eq!(announced(), [4; 2]);
        before == 2
    });
    assert!(in_the_middle > 0);
}
