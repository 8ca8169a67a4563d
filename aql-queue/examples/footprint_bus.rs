//! `footprint` for a processor that uses everything: a bus, pending calls, results and suspension.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
mod bare_metal;

use core::hint::black_box;
use core::task::Poll;

use aql_core::{
    AgentLimits, Decoded, DeviceAddress, FenceScope, Packet, PacketId, QueueSize, SignalHandle,
    Status, UnknownVendor,
};
use aql_queue::{Bus, BusConsumer, Device, LaunchOutcome, Processor, RingAddresses};

/// A bus and a device whose answers the optimiser cannot foresee, so every path stays.
struct Opaque;

fn answer<T, U>(question: T) -> Result<Poll<U>, Status> {
    black_box(question);
    black_box(Ok(Poll::Pending))
}

impl Bus for Opaque {
    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<Poll<()>, Status> {
        answer((address, bytes))
    }

    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<Poll<()>, Status> {
        answer((address, bytes))
    }

    fn invalidate(&mut self, address: DeviceAddress, length: usize) -> Result<Poll<()>, Status> {
        answer((address, length))
    }

    fn clean(&mut self, address: DeviceAddress, length: usize) -> Result<Poll<()>, Status> {
        answer((address, length))
    }
}

impl Device for Opaque {
    type Job = u32;

    fn launch(&mut self, _: PacketId, packet: &Decoded) -> Result<LaunchOutcome<u32>, Status> {
        black_box(packet);
        black_box(Ok(LaunchOutcome::Done))
    }

    fn recognize(&self, _: &UnknownVendor) -> Option<SignalHandle> {
        black_box(None)
    }

    fn own_formats_first(&self) -> bool {
        black_box(true)
    }

    fn poll(&mut self, job: &mut u32) -> Result<Poll<()>, Status> {
        answer(job)
    }

    fn write_result(&mut self, _: PacketId, job: Option<&mut u32>, packet: &mut Packet) -> bool {
        answer::<_, ()>((job, packet)).is_ok()
    }

    fn poll_load_signal(&mut self, signal: SignalHandle) -> Result<Poll<i64>, Status> {
        answer(signal)
    }

    fn poll_complete(&mut self, _: PacketId, signal: SignalHandle) -> Result<Poll<()>, Status> {
        answer(signal)
    }

    fn poll_acquire(&mut self, scope: FenceScope) -> Result<Poll<()>, Status> {
        answer(scope)
    }

    fn poll_release(&mut self, scope: FenceScope) -> Result<Poll<()>, Status> {
        answer(scope)
    }

    // The processor calls only the four methods above.
    fn load_signal(&mut self, _: SignalHandle) -> Result<i64, Status> {
        Err(Status::NOT_SUPPORTED)
    }

    fn complete(&mut self, _: PacketId, _: SignalHandle) -> Result<(), Status> {
        Err(Status::NOT_SUPPORTED)
    }

    fn acquire(&mut self, _: FenceScope) {}

    fn release(&mut self, _: FenceScope) {}
}

fn run() -> Option<()> {
    let ring = RingAddresses {
        slots: DeviceAddress::new(1 << 40),
        size: QueueSize::new(16).ok()?,
        read_index: DeviceAddress::new(2 << 40),
    };
    let source = BusConsumer::new(Opaque, black_box(ring), black_box(PacketId::new(0))).ok()?;
    let mut processor = Processor::<_, _, 4>::new(source, black_box(AgentLimits::DEFAULT));
    for _ in 0..black_box(2) {
        processor.poll_with_budget(&mut Opaque, black_box(1)).ok()?;
        black_box((processor.waiting_for(), processor.awaited_signals().next()));
        black_box(processor.jobs().next());
        processor = match processor.suspend() {
            Ok((source, saved)) => Processor::resume(source, black_box(saved)),
            Err(unchanged) => unchanged,
        };
    }
    processor.abort().1.for_each(|job| _ = black_box(job));
    Some(())
}

#[cfg(not(target_os = "none"))]
fn main() {
    run().expect("the queue does not stop");
}
