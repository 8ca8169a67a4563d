//! Random programs of stream steps, host reads and host writes give what they would in sequence.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use hsa_backend::mock::Mock;
use hsa_backend::{Agent, Buffer, Event, MemoryKind, Stream};

use crate::support::{Adder, LONG, build, gpu, read_floats, registered};

/// So short that several slots share a cache line.
const LEN: usize = 5;
const BYTES: usize = LEN * 4;
const SLOTS_IN_EACH: usize = 3;

/// A view, and what it would hold if all steps so far had run.
struct Slot {
    view: Buffer,
    expected: [f32; LEN],
    /// Whether the host writes to it through a pointer, which the library cannot see.
    is_written_in_place: bool,
    last_use: LastUse,
}

#[derive(Clone)]
enum LastUse {
    Never,
    Before(Event),
    /// After the latest event.
    Recent,
}

struct Program {
    rng: Rng,
    adder: Adder,
    /// The first is the one in use.
    streams: [Stream; 2],
    slots: Vec<Slot>,
}

impl Program {
    fn new(agent: &Agent, seed: u64) -> Self {
        let allocate = |kind| agent.allocate(kind, SLOTS_IN_EACH * BYTES).unwrap();
        let allocations = [
            (allocate(MemoryKind::Device), false),
            (allocate(MemoryKind::CoarseGrained), false),
            (allocate(MemoryKind::FineGrained), false),
            (allocate(MemoryKind::CoarseGrained), true),
            (registered(agent, SLOTS_IN_EACH * LEN).0, true),
        ];
        let slots = allocations.iter().flat_map(|(buffer, is_written_in_place)| {
            (0..SLOTS_IN_EACH).map(|index| Slot {
                view: buffer.view(index * BYTES, BYTES).unwrap(),
                expected: [0.0; LEN],
                is_written_in_place: *is_written_in_place,
                last_use: LastUse::Never,
            })
        });
        let size = if seed.is_multiple_of(3) { agent.info().min_queue_size } else { 256 };
        Self {
            rng: Rng::with_seed(seed),
            adder: Adder::new(agent),
            streams: [(); 2].map(|()| agent.queue().size(size).build_stream().unwrap()),
            slots: slots.collect(),
        }
    }

    /// Picks a slot for a step of the stream.
    fn pick(&mut self) -> usize {
        let index = self.rng.usize(..self.slots.len());
        self.slots[index].last_use = LastUse::Recent;
        index
    }

    fn record(&mut self) -> Event {
        let event = self.streams[0].record(LONG).unwrap();
        for slot in self.slots.iter_mut().filter(|slot| matches!(slot.last_use, LastUse::Recent)) {
            slot.last_use = LastUse::Before(event.clone());
        }
        event
    }

    /// Waits for no more than the steps that use the slot, so that later ones are still in flight.
    fn take_for_the_host(&mut self, index: usize) -> &mut Slot {
        match self.slots[index].last_use.clone() {
            LastUse::Never => {}
            LastUse::Before(event) => event.wait(LONG).unwrap(),
            LastUse::Recent => self.record().wait(LONG).unwrap(),
        }
        &mut self.slots[index]
    }

    fn add(&mut self, is_in_batch: bool) {
        let [a, b, sum] = [self.pick(), self.pick(), self.pick()];
        let views = [a, b, sum].map(|index| &self.slots[index].view);
        if is_in_batch {
            let mut batch = self.streams[0].agent().batch();
            self.adder.record(&mut batch, views).concurrent();
            self.streams[0].submit(&batch, LONG).unwrap();
        } else {
            self.adder.launch(&mut self.streams[0], views);
        }
        let [a, b] = [a, b].map(|index| self.slots[index].expected);
        self.slots[sum].expected = std::array::from_fn(|x| a[x] + b[x]);
    }

    fn write(&mut self, index: usize) {
        let values = [(); LEN].map(|()| self.rng.i16(..).into());
        let slot = self.take_for_the_host(index);
        slot.expected = values;
        if slot.is_written_in_place {
            // SAFETY: the view is that many words of live host memory.
            let words = unsafe { slot.view.as_ptr().unwrap().cast::<[AtomicU32; LEN]>().as_ref() };
            words.iter().zip(values).for_each(|(word, value)| word.store(value.to_bits(), Relaxed));
        } else {
            slot.view.write(0, &values).unwrap();
        }
    }

    fn is_right(&mut self, index: usize) -> bool {
        let slot = self.take_for_the_host(index);
        read_floats(&slot.view) == slot.expected
    }

    /// Gives `false` if the host has read something wrong.
    fn step(&mut self) -> bool {
        let any = self.rng.usize(..self.slots.len());
        match self.rng.u8(..32) {
            0 => self.add(true),
            1 => {
                let (to, from) = (self.pick(), self.pick());
                if to != from {
                    self.streams[0]
                        .copy(&self.slots[to].view, &self.slots[from].view, LONG)
                        .unwrap();
                    self.slots[to].expected = self.slots[from].expected;
                }
            }
            2 => {
                let (to, value) = (self.pick(), f32::from(self.rng.i8(..)));
                self.streams[0].fill(&self.slots[to].view, &value, LONG).unwrap();
                self.slots[to].expected = [value; LEN];
            }
            3 => {
                let event = self.record();
                self.streams.reverse();
                self.streams[0].wait_for(event, LONG).unwrap();
            }
            4..7 => drop(self.record()),
            7..13 => self.write(any),
            13..16 => return self.is_right(any),
            _ => self.add(false),
        }
        true
    }
}

fn run(agent: &Agent, seed: u64) {
    let mut program = Program::new(agent, seed);
    let name = &agent.info().product;
    for step in 0..400 {
        assert!(program.step(), "{name}, seed {seed}, step {step}");
    }
    for slot in 0..program.slots.len() {
        assert!(program.is_right(slot), "{name}, seed {seed}, slot {slot}");
    }
}

#[test]
fn on_every_awkward_mock() {
    for target in ["gfx942", "gfx1201"] {
        for seed in 0..48 {
            let mock = build(Mock::builder().target(target.parse().unwrap()).awkward(seed));
            run(&mock.agent(), seed);
            assert_eq!((mock.mistakes(), mock.races()), (vec![], vec![]));
        }
    }
}

#[test]
#[ignore = "needs ROCr and the driver emulator"]
fn on_rocm() {
    (0..8).for_each(|seed| run(&gpu(), seed));
}
