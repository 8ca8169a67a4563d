//! A batch's operations, and how they are lowered to packets and kernargs.

use aql_core::kernarg::QueueArgs;
use aql_core::{BarrierAnd, DeviceAddress, FenceScope, Packet, PacketType};

use super::lowered::{Completion, Lowered, Resource};
use super::operation::{self, Access, Kind, Operation, Order, RecordedLaunch, RecorderId};
use crate::{Agent, Error, LaunchError, SubmitError};

#[derive(Clone, Debug, Default)]
pub(super) struct Recording {
    pub operations: Vec<Operation>,
    /// Those of each operation in turn. Only the last operation can gain more.
    pub accesses: Vec<Access>,
    pub kernargs: Vec<u8>,
    /// The largest alignment that a launch asks of its kernargs, or 0.
    pub kernarg_align: usize,
    /// The packets of all operations but the last.
    earlier_packets: usize,
}

impl Recording {
    pub(super) fn push(
        &mut self,
        recorder: RecorderId,
        kind: Kind,
        accesses: impl IntoIterator<Item = Access>,
    ) {
        self.earlier_packets = self.packet_count();
        let first = self.accesses.len();
        self.accesses.extend(accesses);
        let accesses = first..self.accesses.len();
        self.operations.push(Operation { recorder, kind, order: Order::default(), accesses });
    }

    pub(super) fn clear(&mut self) {
        self.operations.clear();
        self.accesses.clear();
        self.kernargs.clear();
        self.kernarg_align = 0;
        self.earlier_packets = 0;
    }

    pub(super) fn packet_count(&self) -> usize {
        let last = self.operations.last();
        self.earlier_packets + last.map_or(0, |last| last.packet_count(self.accesses_of(last)))
    }

    pub(super) fn accesses_of(&self, operation: &Operation) -> &[Access] {
        &self.accesses[operation.accesses.clone()]
    }

    fn launches(&self) -> impl Iterator<Item = &RecordedLaunch> {
        self.operations.iter().filter_map(|operation| match &operation.kind {
            Kind::Launch(launch) => Some(launch),
            _ => None,
        })
    }

    /// Fills an empty `lowered`, whose kernarg memory has room for this recording's.
    pub(super) fn lower(
        &self,
        agent: &Agent,
        queue: impl FnOnce() -> QueueArgs,
        lowered: &mut Lowered,
    ) -> Result<(), SubmitError> {
        self.hold_resources(agent, lowered)?;
        lowered.queue = self.launches().any(|launch| launch.needs_queue).then(queue);
        lowered.kernargs.extend(&self.kernargs);
        if let Some(queue) = &lowered.queue {
            for launch in self.launches().filter(|launch| launch.needs_queue) {
                let layout = launch.kernel.info().layout().map_err(LaunchError::from)?;
                let kernargs = &mut lowered.kernargs[launch.kernargs.clone()];
                layout.write_queue(kernargs, queue).map_err(LaunchError::from)?;
            }
        }
        let address = lowered.upload_kernargs(self.kernarg_align)?;
        self.lower_packets(agent, address, &mut lowered.packets);
        Ok(())
    }

    fn hold_resources(&self, agent: &Agent, lowered: &mut Lowered) -> Result<(), Error> {
        for operation in &self.operations {
            if let Kind::Launch(launch) = &operation.kind {
                agent.check_owns(launch.kernel.agent(), "kernel")?;
                lowered.resources.push(Resource::Kernel(launch.kernel.clone()));
            }
            let accesses = self.accesses_of(operation);
            for access in accesses {
                match access {
                    Access::WaitsFor(signal) => {
                        agent.check_owns(signal.agent(), "signal")?;
                        lowered.resources.push(Resource::Signal(signal.clone()));
                    }
                    Access::Argument(Some(buffer)) | Access::Retains(buffer) => {
                        agent.check_owns(buffer.agent(), "buffer")?;
                        lowered.resources.push(Resource::Buffer(buffer.clone()));
                    }
                    Access::Argument(None) | Access::Completes(_) => {}
                }
            }
            // The agent writes a step's times to the signal of its own packet.
            let timed =
                operation::completions(accesses).next().filter(|_| operation.has_free_signal());
            for signal in operation::completions(accesses) {
                agent.check_owns(signal.agent(), "signal")?;
                let timed_by = timed.filter(|timed| timed.handle() != signal.handle()).cloned();
                lowered.completions.push(Completion { signal: signal.clone(), timed_by });
            }
        }
        Ok(())
    }

    /// Gives the packets for kernargs at `kernargs`. The last one's signal is left for the queue.
    pub(super) fn lower_packets(
        &self,
        agent: &Agent,
        kernargs: DeviceAddress,
        packets: &mut Vec<Packet>,
    ) {
        let mut has_acquired_kernargs = false;
        for operation in &self.operations {
            let index = packets.len();
            operation.lower(self.accesses_of(operation), kernargs, packets);
            let Kind::Launch(launch) = &operation.kind else { continue };

            // Kernarg memory is reused, and only an acquire drops the scalar cache's old copy. All
            // kernargs are written before the batch starts, so the first launch acquires for all.
            let must_acquire = !has_acquired_kernargs && !launch.kernargs.is_empty();
            has_acquired_kernargs |= must_acquire;
            let header = packets[index].header();
            let scope = match header.acquire() {
                FenceScope::None | FenceScope::Agent if agent.caches_fine_grained_memory() => {
                    FenceScope::System
                }
                FenceScope::None if must_acquire => FenceScope::Agent,
                recorded => recorded,
            };
            packets[index] = packets[index].with_header(header.with_acquire(scope));
        }
        if !last_can_report(packets) {
            packets
                .push(BarrierAnd::new().with_barrier(true).with_acquire(FenceScope::None).build());
        }
    }
}

/// Whether the last packet's completion proves that the whole batch is over and visible, and its
/// signal is free to say so.
fn last_can_report(packets: &[Packet]) -> bool {
    packets.last().is_some_and(|last| {
        let header = last.header();
        header.packet_type() != PacketType::VendorSpecific
            && (header.barrier() || packets.len() == 1)
            && header.release() == FenceScope::System
            && last.completion_signal().is_null()
    })
}
