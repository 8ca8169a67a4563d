//! A consumer that peeks at several headers, and then copies the slots in one burst.

use aql_core::Packet;
use aql_queue::{Burst, Consumer, PacketSource, Ring, Slot, WordByWord};
use loom::thread;

use crate::scenario::{Step, ordered};
use crate::world::{World, position, shared};
use crate::{Bound, explore};

/// Touches each slot's payload first, since `WordByWord` acquires and a DMA engine would not.
struct Dma {
    world: World,
    next: usize,
}

impl Burst for Dma {
    fn copy(&mut self, slots: &[Slot], packets: &mut [Packet]) {
        for position in (self.next..).take(slots.len()) {
            self.world.check_payload(position);
        }
        self.next += slots.len();
        WordByWord.copy(slots, packets);
    }
}

#[test]
fn mixed_batches() {
    let wrapped = explore(Bound::Exhaustive, || {
        let world = World::new(shared::<2>(), None);
        let (producer, dma) = (ordered(world.clone()), Dma { world: world.clone(), next: 0 });
        // SAFETY: it is the only consumer.
        let mut source = unsafe { Consumer::new(world.clone()) }.read_ahead::<_, 3>(dma);
        let mut look = || {
            while let Some((id, packet)) = source.fetch() {
                world.check(id, &packet);
            }
            source.retire(source.next_id());
        };

        let thread =
            thread::spawn(move || [1, 2, 1].map(|count| Step::Submit(count).take(&producer)));
        look();
        look();
        thread.join().unwrap();
        look();
        assert_eq!(position(world.read_index()), world.0.claimed.get());
        world.0.claimed.get() == 4
    });
    assert!(wrapped > 0);
}
