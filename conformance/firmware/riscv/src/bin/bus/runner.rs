//! A scheduler that gives a queue a random budget, and takes its consumer away at random.

use core::mem::offset_of;

use aql_core::{AgentLimits, DeviceAddress, PacketId, QueueSize};
use aql_firmware::{IN_FLIGHT, Job, Runner};
use aql_queue::{Activity, BusConsumer, Device, Fault, Processor, RingAddresses, SavedState, Wait};
use aql_window::{Queue, Window};
use fastrand::Rng;

use crate::Omission;
use crate::cache::CachedBus;

pub(crate) struct Preempted {
    ring: RingAddresses,
    limits: AgentLimits,
    rng: Rng,
    /// Absent only during a turn.
    state: Option<State>,
}

enum State {
    Active(Processor<BusConsumer<CachedBus>, Job, IN_FLIGHT>),
    Suspended { bus: CachedBus, read_index: PacketId, saved: SavedState<Job, IN_FLIGHT> },
}

impl Runner for Preempted {
    unsafe fn new(
        window: Window<'static>,
        address: DeviceAddress,
        limits: AgentLimits,
    ) -> Option<Self> {
        let queue: &Queue = window.get(address)?;
        let descriptor = queue.descriptor.get();
        let ring = RingAddresses {
            slots: DeviceAddress::new(descriptor.base_address.get()),
            size: QueueSize::new(descriptor.size.get()).ok()?,
            read_index: address.checked_add(offset_of!(Queue, read_index) as u64)?,
        };
        let mut rng = Rng::with_seed(riscv::register::time::read64());
        let bus = CachedBus::new(window, ring.read_index, rng.fork());
        let source = BusConsumer::new(bus, ring, queue.read_index.load()).ok()?;
        Some(Self { ring, limits, rng, state: Some(State::Active(Processor::new(source, limits))) })
    }

    fn poll(&mut self, device: &mut impl Device<Job = Job>) -> Result<Activity, Fault> {
        if self.rng.u8(..8) == 0 {
            self.state = self.state.take().map(|state| self.switch(state));
        }
        // A timer ends each sleep, so a queue that only waits for the scheduler or the bus allows one.
        let Some(State::Active(processor)) = &mut self.state else {
            return Ok(Activity::Blocked);
        };
        let activity = processor.poll_with_budget(device, self.rng.usize(..8))?;
        let only_bus =
            processor.waiting_for() == Wait::Transfer && processor.jobs().next().is_none();
        Ok(if only_bus && activity == Activity::Running { Activity::Blocked } else { activity })
    }
}

impl Preempted {
    /// Suspends an active queue if it can, and resumes a suspended one on a new consumer.
    fn switch(&self, state: State) -> State {
        match state {
            State::Active(processor) => match processor.suspend() {
                Ok((source, saved)) => State::Suspended {
                    read_index: source.read_index(),
                    bus: source.into_bus(),
                    saved,
                },
                Err(processor) => State::Active(processor),
            },
            State::Suspended { bus, read_index, saved } => {
                let source = BusConsumer::new(bus, self.ring, read_index);
                let source = source.expect("the ring was accepted before");
                State::Active(if Omission::SavedState.is_chosen() {
                    Processor::new(source, self.limits)
                } else {
                    Processor::resume(source, saved)
                })
            }
        }
    }
}
