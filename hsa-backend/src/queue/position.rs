//! What a queue can say of its packets, for errors.

use aql_core::{Decoded, PacketId, PacketType, SignalHandle};

use super::in_flight::{Held, InFlight};
use super::lifecycle::Core;
use super::state::{Locked, Work};
use crate::batch::kernel_object;
use crate::{QueueError, QueuePosition};

impl Core {
    /// `None` once the queue is dropped.
    pub(crate) fn position(&self) -> Option<QueuePosition> {
        let attached = self.attached.lock();
        let attached = attached.as_ref()?;
        let id = attached.driver.read_index();
        let packet = attached.driver.slots().get(id).snapshot();
        let is_published = packet.header().packet_type() != PacketType::Invalid;
        let packet = is_published.then(|| packet.decode(attached.agent.info().limits.dialect));

        let state = self.state.lock();
        let held = find(&state, id);
        let value_of = |handle| held?.value_of(handle);
        let dependencies =
            packet.iter().flat_map(dependencies).map(|signal| (signal, value_of(signal)));
        let started = state.work().iter().filter(|work| !work.is_finished());
        let started = started.flat_map(InFlight::packets).take_while(|held| id.is_after(held.id));
        let earlier = started.filter(|held| kernel_object(held.packet).is_some()).last();
        Some(QueuePosition {
            id,
            packet,
            dependencies: dependencies.filter(|(_, value)| *value != Some(0)).collect(),
            kernel: held.and_then(|held| held.kernel_name()),
            label: held.and_then(|held| held.label()),
            earlier_kernel: earlier.and_then(|held| held.kernel_name()),
            earlier_label: earlier.and_then(|held| held.label()),
        })
    }

    /// Adds the kernel and the label of the error's packet.
    pub(super) fn explain(&self, error: &mut QueueError) {
        let state = self.state.lock();
        if let Some(held) = error.packet.and_then(|(id, _)| find(&state, id)) {
            error.kernel = error.kernel.take().or_else(|| held.kernel_name());
            error.label = held.label();
        }
    }
}

fn find<'a>(state: &'a Locked<'_, InFlight>, id: PacketId) -> Option<Held<'a>> {
    let holds = |work: &&InFlight| work.ids.end.is_after(id) && !work.ids.start.is_after(id);
    state.work().iter().find(holds)?.packets().find(|held| held.id == id)
}

fn dependencies(packet: &Decoded) -> Vec<SignalHandle> {
    let mut signals = match packet {
        Decoded::BarrierAnd(barrier) => barrier.dependencies().to_vec(),
        Decoded::BarrierOr(barrier) => barrier.dependencies().to_vec(),
        Decoded::BarrierValue(barrier) => vec![barrier.signal()],
        Decoded::ExtendedDispatch(dispatch) => vec![dispatch.dependency()],
        _ => Vec::new(),
    };
    signals.retain(|signal| !signal.is_null());
    signals
}
