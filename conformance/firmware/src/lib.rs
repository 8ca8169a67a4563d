//! An AQL agent for bare metal, with no heap.
//!
//! It serves the queues that a host creates through a [`Window`], and runs the suite's kernels as
//! their twins. A port implements [`Board`] and calls [`Agent::poll`] in a loop.
#![no_std]

mod board;
mod device;
mod kernel;
mod memory;
mod runner;

use core::marker::PhantomData;
use core::time::Duration;

use aql_core::{AgentLimits, DeviceAddress, Status};
use aql_queue::Activity;
use aql_window::{Capabilities, Command, Description, Operation, Window};

pub use crate::board::Board;
use crate::device::Device;
pub use crate::kernel::Job;
use crate::memory::Memory;
pub use crate::memory::Segments;
pub use crate::runner::{IN_FLIGHT, Mapped, Runner};

const MAX_QUEUES: usize = 12;
/// The time from one look at the mailbox to the next, since a look is a trip across the bus.
const MAILBOX_INTERVAL: Duration = Duration::from_micros(200);

/// The agent.
pub struct Agent<B: Board, R = Mapped<<B as Board>::Burst>> {
    window: Window<'static>,
    limits: AgentLimits,
    segments: &'static mut Segments,
    queues: heapless::Vec<Queue<R>, MAX_QUEUES>,
    mailbox_checked: Duration,
    board: PhantomData<B>,
}

struct Queue<R> {
    address: DeviceAddress,
    shared: &'static aql_window::Queue,
    runner: R,
    checksum: u64,
}

impl<B: Board, R: Runner> Agent<B, R> {
    /// Announces an agent in `window`.
    ///
    /// # Safety
    ///
    /// No other agent may serve the window.
    pub unsafe fn new(window: Window<'static>, segments: &'static mut Segments) -> Self {
        let capabilities = B::CAPABILITIES
            | Capabilities::KERNELS
            | Capabilities::CONCURRENT_KERNELS
            | Capabilities::BARRIER_VALUE
            | Capabilities::CHECKSUM
            | Capabilities::PRESET_PACKET_ID
            | Capabilities::AMD_SEMANTICS
            | Capabilities::FAULT_PROOF;
        let description = Description {
            capabilities: capabilities.bits().into(),
            max_queues: (MAX_QUEUES as u32).into(),
            min_queue_size: 16.into(),
            max_queue_size: 16_384.into(),
            max_workgroup_size: 1024.into(),
            max_group_size: (Segments::GROUP as u32).into(),
            max_private_size: (Segments::PRIVATE as u32).into(),
            ..Description::new(&window, B::NAME)
        };
        window.header().announce(&description);
        Self {
            window,
            limits: description.limits(),
            segments,
            queues: heapless::Vec::new(),
            mailbox_checked: Duration::ZERO,
            board: PhantomData,
        }
    }

    /// Gives each queue a turn. Unless the result is `Running` or `Progressed`, the caller may sleep.
    pub fn poll(&mut self) -> Activity {
        let now = B::now();
        let mut activity = Activity::Idle;
        if now.abs_diff(self.mailbox_checked) >= MAILBOX_INTERVAL {
            self.mailbox_checked = now;
            let header = self.window.header();
            header.heartbeat.store(now.subsec_micros());
            header.serve(|command| {
                activity = Activity::Progressed;
                self.execute(command)
            });
        }
        self.queues.retain_mut(|queue| {
            let memory = Memory::<B>::new(self.window, self.segments);
            let mut device = Device { memory, checksum: &mut queue.checksum };
            let outcome = queue.runner.poll(&mut device);
            match &outcome {
                Ok(seen) => activity = activity.max(*seen),
                Err(fault) => {
                    B::drain();
                    queue.shared.report(fault);
                }
            }
            outcome.is_ok()
        });
        activity
    }

    fn execute(&mut self, command: Command) -> Result<(), Status> {
        B::drain();
        match command.operation() {
            Operation::RESET => self.queues.clear(),
            Operation::CREATE_QUEUE => self.create_queue(command.queue())?,
            Operation::DESTROY_QUEUE => {
                self.queues.retain(|queue| queue.address != command.queue())
            }
            _ => return Err(Status::INVALID_ARGUMENT),
        }
        Ok(())
    }

    fn create_queue(&mut self, address: DeviceAddress) -> Result<(), Status> {
        let shared = self.window.get(address).ok_or(Status::INVALID_QUEUE)?;
        // SAFETY: this is the window's only agent, and the host gives each ring to one queue.
        let runner =
            unsafe { R::new(self.window, address, self.limits) }.ok_or(Status::INVALID_QUEUE)?;
        self.queues
            .push(Queue { address, shared, runner, checksum: 0 })
            .or(Err(Status::OUT_OF_RESOURCES))
    }
}
