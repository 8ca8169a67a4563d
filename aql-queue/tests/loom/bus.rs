//! A consumer whose bus orders nothing by itself, so that only the consumer's fences do.

use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use aql_core::{DeviceAddress, Status};
use aql_queue::{Bus, BusConsumer, PacketSource, Ring, RingAddresses, RingPointers};
use loom::sync::atomic::{AtomicU32, AtomicU64};
use loom::thread;

use crate::scenario::{Step, ordered};
use crate::world::{FIRST, World, position, shared_with_pointers};
use crate::{Bound, explore};

const READ_INDEX: u64 = 0;
const SLOTS: u64 = 64;

/// The fields of a `Slot`, whose own methods would acquire.
#[repr(C, align(64))]
struct Words {
    head: AtomicU32,
    second: AtomicU32,
    tail: [AtomicU64; 7],
}

struct RelaxedBus {
    ring: RingPointers,
    /// A copy. Loading the real one before a store would hide that store's race from loom.
    read_index: [u8; 8],
}

impl RelaxedBus {
    fn slot(&self, address: DeviceAddress) -> &Words {
        let index = (address.get() - SLOTS) / 64;
        assert!(index < self.ring.size.into());
        // SAFETY: the slot exists until the model ends, and is `repr(C)` with these fields.
        unsafe { &*self.ring.slots.add(index as usize).cast() }
    }
}

impl Bus for RelaxedBus {
    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<Poll<()>, Status> {
        let slot = self.slot(address);
        let mut seen = slot.head.load(Relaxed).to_ne_bytes().to_vec();
        if bytes.len() > seen.len() {
            seen.extend(slot.second.load(Relaxed).to_ne_bytes());
            seen.extend(slot.tail.iter().flat_map(|word| word.load(Relaxed).to_ne_bytes()));
        }
        bytes.copy_from_slice(&seen);
        Ok(Poll::Ready(()))
    }

    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<Poll<()>, Status> {
        if address.get() >= SLOTS {
            self.slot(address).head.store(u32::from_ne_bytes(bytes.try_into().unwrap()), Relaxed);
        } else {
            // SAFETY: the index exists until the model ends, and is `repr(C)` around one atomic.
            let index: &AtomicU64 = unsafe { &*self.ring.read_index.cast() };
            self.read_index[(address.get() - READ_INDEX) as usize..][..4].copy_from_slice(bytes);
            index.store(u64::from_ne_bytes(self.read_index), Relaxed);
        }
        Ok(Poll::Ready(()))
    }

    fn invalidate(&mut self, _: DeviceAddress, _: usize) -> Result<Poll<()>, Status> {
        Ok(Poll::Ready(()))
    }

    fn clean(&mut self, _: DeviceAddress, _: usize) -> Result<Poll<()>, Status> {
        Ok(Poll::Ready(()))
    }
}

/// A producer submits `batches` while the consumer looks twice. The first retirement carries into
/// the high half of the read index.
fn laps<const N: usize>(batches: [usize; 3]) {
    let complete = explore(Bound::Exhaustive, move || {
        let (memory, pointers) = shared_with_pointers::<N>();
        let world = World::new(memory, None);
        let producer = ordered(world.clone());
        let ring = RingAddresses {
            slots: DeviceAddress::new(SLOTS),
            size: world.slots().size(),
            read_index: DeviceAddress::new(READ_INDEX),
        };
        let bus = RelaxedBus { ring: pointers, read_index: FIRST.get().to_le_bytes() };
        let mut source = BusConsumer::new(bus, ring, FIRST).unwrap();
        let mut look = || {
            let mut end = source.read_index();
            while let Some((id, packet)) = source.fetch() {
                world.check(id, &packet);
                end = id.wrapping_add(1);
            }
            source.retire(end);
        };

        let thread =
            thread::spawn(move || batches.map(|count| Step::Submit(count).take(&producer)));
        look();
        look();
        thread.join().unwrap();
        look();
        assert_eq!(position(world.read_index()), world.0.claimed.get());
        world.0.claimed.get() == batches.iter().sum()
    });
    assert!(complete > 0);
}

#[test]
fn laps_of_one_slot() {
    laps::<1>([1, 1, 1]);
}

#[test]
fn mixed_batches() {
    laps::<2>([1, 2, 1]);
}
