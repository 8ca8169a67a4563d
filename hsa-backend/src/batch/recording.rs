//! A batch's operations, and how they are lowered to packets and kernargs.

use std::mem;

use aql_core::{BarrierAnd, DeviceAddress, FenceScope, Packet, PacketType};

use super::labels::Labels;
use super::lowered::Commands;
use super::operation::{self, Access, DEPENDENCIES, Kind, Operation, Order, RecorderId};
use super::resources::{Completion, Dependency, Resources};
use crate::launch::{Environment, Needs};
use crate::{Agent, Error, SubmitError};

#[derive(Clone, Debug, Default)]
pub(super) struct Recording {
    pub operations: Vec<Operation>,
    /// Those of each operation in turn. Only the last operation can gain more.
    pub accesses: Vec<Access>,
    pub labels: Labels,
    pub kernargs: Vec<u8>,
    /// The largest alignment that a launch asks of its kernargs, or 0.
    pub kernarg_align: usize,
    /// `None` unless a launch has hidden arguments that are written when it is lowered.
    pub needs: Option<Needs>,
}

impl Recording {
    pub(super) fn push(
        &mut self,
        recorder: RecorderId,
        kind: Kind,
        accesses: impl IntoIterator<Item = Access>,
    ) {
        let first_packet = self.packet_count();
        let first = self.accesses.len();
        self.accesses.extend(accesses);
        let accesses = first..self.accesses.len();
        self.labels.end(first_packet);
        let order = Order::default();
        self.operations.push(Operation { recorder, kind, order, accesses, first_packet });
    }

    pub(super) fn clear(&mut self) {
        self.operations.clear();
        self.accesses.clear();
        self.labels.clear();
        self.kernargs.clear();
        self.kernarg_align = 0;
        self.needs = None;
    }

    pub(super) fn packet_count(&self) -> usize {
        let end = |last: &Operation| last.first_packet + last.packet_count(self.accesses_of(last));
        self.operations.last().map_or(0, end)
    }

    pub(super) fn accesses_of(&self, operation: &Operation) -> &[Access] {
        &self.accesses[operation.accesses.clone()]
    }

    /// Fills empty `resources`.
    pub(super) fn hold(&self, agent: &Agent, resources: &mut Resources) -> Result<(), Error> {
        self.accesses.iter().try_for_each(|access| access.check_usable_by(agent))?;
        resources.held.extend_from_slice(&self.accesses);
        resources.completions.extend(self.operations.iter().flat_map(|it| self.completions(it)));
        resources.dependencies.extend(self.operations.iter().flat_map(|it| self.dependencies(it)));
        resources.labels.copy_from(&self.labels);
        Ok(())
    }

    /// Has `resources` hold the patched `access` of an operation in place of the old one, and gives that back.
    pub(super) fn hold_again(
        &self,
        index: usize,
        access: usize,
        resources: &mut Resources,
    ) -> Access {
        let Resources { held, completions, .. } = resources;
        let replaced = mem::replace(&mut held[access], self.accesses[access].clone());
        if let Access::Completes(_) = replaced {
            let operation = &self.operations[index];
            let first = completions.partition_point(|old| old.packet < operation.first_packet);
            let patched = completions[first..].iter_mut().zip(self.completions(operation));
            patched.for_each(|(old, new)| *old = new);
        }
        replaced
    }

    /// Fills empty `commands`, whose kernarg memory has room for this recording's.
    pub(super) fn lower(
        &self,
        agent: &Agent,
        environment: Option<Environment>,
        commands: &mut Commands,
    ) -> Result<(), SubmitError> {
        commands.environment = environment;
        self.operations
            .iter()
            .try_for_each(|operation| self.lower_kernargs(operation, commands))?;
        self.lower_packets(agent, self.kernarg_address(commands), &mut commands.packets);
        Ok(())
    }

    /// Brings the packets and kernargs of a patched operation up to date.
    pub(super) fn lower_again(
        &self,
        index: usize,
        agent: &Agent,
        commands: &mut Commands,
    ) -> Result<(), SubmitError> {
        let operation = &self.operations[index];
        self.lower_kernargs(operation, commands)?;
        let (address, end) = (self.kernarg_address(commands), commands.packets.len());
        self.lower_operation(operation, agent, address, &mut commands.packets);
        commands.packets.copy_within(end.., operation.first_packet);
        commands.packets.truncate(end);
        Ok(())
    }

    fn completions(&self, operation: &Operation) -> impl Iterator<Item = Completion> {
        let accesses = self.accesses_of(operation);
        let signals = || operation::completions(accesses);
        // The agent writes a step's times to the signal of its own packet.
        let timed = signals().next().filter(|_| operation.has_free_signal());
        let first = operation.first_packet + operation.packet_count(accesses) - signals().count();
        signals().zip(first..).map(move |(signal, packet)| Completion {
            packet,
            signal: signal.clone(),
            timed_by: timed.filter(|timed| timed.handle() != signal.handle()).cloned(),
        })
    }

    fn dependencies(&self, operation: &Operation) -> impl Iterator<Item = Dependency> {
        let signals = self.accesses_of(operation).iter().map_while(Access::dependency);
        signals.enumerate().map(|(index, _)| Dependency {
            packet: operation.first_packet + index / DEPENDENCIES,
            access: operation.accesses.start + index,
        })
    }

    fn kernarg_address(&self, commands: &Commands) -> DeviceAddress {
        let memory = commands.memory.as_ref();
        memory.map_or(DeviceAddress::NULL, |it| it.address(it.aligned(0, self.kernarg_align)))
    }

    fn lower_kernargs(
        &self,
        operation: &Operation,
        commands: &mut Commands,
    ) -> Result<(), SubmitError> {
        let (Kind::Launch(launch), Some(memory)) = (&operation.kind, &mut commands.memory) else {
            return Ok(());
        };
        let mut kernargs = &self.kernargs[launch.kernargs.clone()];
        if let Some(environment) = &commands.environment {
            kernargs.clone_into(&mut commands.scratch);
            launch.kernel.writer()?.hidden.write(
                &mut commands.scratch,
                environment,
                &launch.supplied,
            )?;
            kernargs = &commands.scratch;
        }
        if !kernargs.is_empty() {
            let offset = memory.aligned(0, self.kernarg_align) + launch.kernargs.start;
            let buffers = self.accesses_of(operation).iter().filter_map(Access::buffer);
            memory.write(offset, kernargs, self.labels.get(operation.first_packet), buffers)?;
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
        for operation in &self.operations {
            self.lower_operation(operation, agent, kernargs, packets);
        }
        if !last_can_report(packets) {
            packets.push(closing_marker());
        }
    }

    fn lower_operation(
        &self,
        operation: &Operation,
        agent: &Agent,
        kernargs: DeviceAddress,
        packets: &mut Vec<Packet>,
    ) {
        let index = packets.len();
        operation.lower(self.accesses_of(operation), kernargs, packets);
        let Kind::Launch(launch) = &operation.kind else { return };

        // Kernarg memory is reused, and only an acquire drops the scalar cache's old copy. All
        // kernargs are written before the batch starts, so the first launch acquires for all.
        let has_first_kernargs = launch.kernargs.start == 0 && !launch.kernargs.is_empty();
        let header = packets[index].header();
        let scope = match header.acquire() {
            FenceScope::None | FenceScope::Agent if agent.caches_fine_grained_memory() => {
                FenceScope::System
            }
            FenceScope::None if has_first_kernargs => FenceScope::Agent,
            recorded => recorded,
        };
        packets[index] = packets[index].with_header(header.with_acquire(scope));
    }
}

/// The packet whose completion proves that all before it are over and visible.
pub(crate) fn closing_marker() -> Packet {
    BarrierAnd::new().with_barrier(true).with_acquire(FenceScope::None).build()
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
