//! The smallest program that submits a packet and processes it, for measuring code size.
//!
//! On a bare-metal target it links only if no path can panic. It has no start-up code, so it runs
//! only on a host.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
mod bare_metal;

use core::hint::black_box;
use core::task::Poll;

use aql_core::{AgentLimits, BarrierAnd, Decoded, FenceScope, PacketId, SignalHandle, Status};
use aql_queue::{Activity, Device, LaunchOutcome, Processor, StaticRing};

static RING: StaticRing<16> = StaticRing::new();

/// A device whose answers the optimiser cannot foresee, so every path of the processor stays.
struct Opaque;

impl Device for Opaque {
    type Job = ();

    fn launch(&mut self, _: PacketId, packet: &Decoded) -> Result<LaunchOutcome<()>, Status> {
        black_box(packet);
        black_box(Ok(LaunchOutcome::Done))
    }

    fn poll(&mut self, (): &mut ()) -> Result<Poll<()>, Status> {
        black_box(Ok(Poll::Ready(())))
    }

    fn load_signal(&mut self, _: SignalHandle) -> Result<i64, Status> {
        black_box(Ok(0))
    }

    fn complete(&mut self, _: PacketId, _: SignalHandle) -> Result<(), Status> {
        black_box(Ok(()))
    }

    fn acquire(&mut self, scope: FenceScope) {
        black_box(scope);
    }

    fn release(&mut self, scope: FenceScope) {
        black_box(scope);
    }
}

fn run() -> Option<()> {
    let limits = black_box(AgentLimits::DEFAULT);
    let mut processor = Processor::<_, _, 4>::new(RING.consumer()?, limits);
    let packets = [BarrierAnd::new().build()];
    // SAFETY: the device follows no address.
    unsafe { RING.producer().try_submit(black_box(&packets)) }.ok()?;
    while processor.poll(&mut Opaque).ok()? != Activity::Idle {}
    Some(())
}

#[cfg(not(target_os = "none"))]
fn main() {
    run().expect("the packet runs");
}
