//! Turning a recorded batch into the packets and kernargs of one submission.

use aql_core::kernarg::{ArgKind, QueueArgs};
use aql_core::{
    BarrierAnd, Decoded, DeviceAddress, Dialect, FenceScope, Packet, PacketType, SignalHandle,
};

use super::{Batch, Resource};
use crate::{Agent, Buffer, Error, QueueHandle};

impl Batch {
    pub(crate) fn check_owner(&self, agent: &Agent) -> Result<(), Error> {
        agent.check_owns(&self.agent, "batch")?;
        self.resources().try_for_each(|resource| resource.check_owner(agent))
    }

    pub(crate) fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().map(|(_, resource)| resource)
    }

    /// The length and the alignment of all its kernargs together.
    pub(crate) fn kernarg_layout(&self) -> (usize, usize) {
        (self.kernargs.len(), self.kernarg_align)
    }

    /// Copies the kernargs to `start` in `buffer`, and fills in those that depend on the queue.
    pub(crate) fn write_kernargs(
        &self,
        buffer: &Buffer,
        start: usize,
        queue: &QueueHandle,
    ) -> Result<(), Error> {
        buffer.write(start, self.kernargs.as_slice())?;
        let apertures = || {
            let descriptor = queue.driver().amd_queue();
            descriptor.map(|amd| QueueArgs::new(queue.address(), &amd)).unwrap_or_default()
        };
        for launch in self.steps.iter().filter_map(|step| step.launch) {
            let (_, Resource::Kernel(kernel)) = &self.resources[launch.kernel] else {
                continue;
            };
            let info = kernel.info();
            for spec in info
                .args
                .iter()
                .filter(|spec| spec.offset.saturating_add(spec.size) <= info.kernarg_size)
            {
                let at = start + launch.offset + spec.offset as usize;
                match spec.kind {
                    ArgKind::HiddenQueuePtr => {
                        buffer.write(at, &queue.address().get().to_le_bytes())?;
                    }
                    ArgKind::HiddenPrivateBase => {
                        buffer.write(at, &apertures().private_base.to_le_bytes())?;
                    }
                    ArgKind::HiddenSharedBase => {
                        buffer.write(at, &apertures().shared_base.to_le_bytes())?;
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Whether the last packet's completion proves that the whole batch is over and visible, and
    /// its signal is free to say so.
    fn last_can_report(&self) -> bool {
        self.steps.last().is_some_and(|step| {
            let header = step.packet.header();
            header.packet_type() != PacketType::VendorSpecific
                && (header.barrier() || self.steps.len() == 1)
                && header.release() == FenceScope::System
                && step.packet.completion_signal().is_null()
        })
    }

    pub(crate) fn slots_needed(&self) -> usize {
        self.steps.len() + usize::from(!self.last_can_report())
    }

    /// The packets, given where the kernargs are. The last one completes `done`.
    pub(crate) fn packets(
        &self,
        kernargs: DeviceAddress,
        done: SignalHandle,
    ) -> impl Iterator<Item = Packet> {
        let placed = self.steps.iter().map(move |step| {
            match (step.launch, step.packet.decode(Dialect::Gfx9)) {
                (Some(launch), Decoded::KernelDispatch(dispatch)) => {
                    let address = DeviceAddress::new(kernargs.get() + launch.offset as u64);
                    dispatch.with_kernarg_address(address).build()
                }
                _ => step.packet,
            }
        });
        let closing = BarrierAnd::new().with_barrier(true).with_acquire(FenceScope::None).build();
        let count = self.slots_needed();
        placed.chain([closing]).take(count).enumerate().map(move |(index, packet)| {
            if index + 1 == count { packet.with_completion_signal(done) } else { packet }
        })
    }
}
