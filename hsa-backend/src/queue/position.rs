//! What a queue can say of its packets, for errors.

use aql_core::{Decoded, Dialect, KernelObject, Packet, PacketId, PacketType, SignalHandle};

use super::in_flight::InFlight;
use super::lifecycle::Core;
use super::state::Work;
use crate::QueuePosition;

impl Core {
    /// `None` once the queue is dropped.
    pub(crate) fn position(&self) -> Option<QueuePosition> {
        let attached = self.attached.lock();
        let attached = attached.as_ref()?;
        let id = attached.driver.read_index();
        let packet = attached.driver.slots().get(id).snapshot();
        let is_published = packet.header().packet_type() != PacketType::Invalid;
        let packet = is_published.then(|| packet.decode(attached.agent.info().limits.dialect));
        let kernel = self.kernel_at(id);

        let state = self.state.lock();
        let batch =
            state.work().iter().find(|work| work.holds(id)).and_then(|work| work.batch.as_ref());
        let value_of = |handle| Some(batch?.dependency(handle)?.load());
        let dependencies =
            packet.iter().flat_map(dependencies).map(|signal| (signal, value_of(signal)));
        let started = state.work().iter().take_while(|work| id.is_after(work.ids.start));
        let earlier = started.filter(|work| !work.is_finished()).filter_map(|work| {
            let launches = work.packets().take_while(|(other, _)| id.is_after(*other));
            launches.filter_map(|(_, packet)| Some((work, kernel_object(packet)?))).last()
        });
        Some(QueuePosition {
            id,
            packet,
            dependencies: dependencies.filter(|(_, value)| *value != Some(0)).collect(),
            kernel,
            earlier_kernel: earlier.last().and_then(|(work, object)| work.kernel_name(object)),
        })
    }

    /// The name of the kernel that a batch's packet runs.
    pub(super) fn kernel_at(&self, id: PacketId) -> Option<String> {
        let state = self.state.lock();
        let work = state.work().iter().find(|work| work.holds(id))?;
        let (_, packet) = work.packets().find(|(other, _)| *other == id)?;
        work.kernel_name(kernel_object(packet)?)
    }
}

impl InFlight {
    fn holds(&self, id: PacketId) -> bool {
        self.ids.end.is_after(id) && !self.ids.start.is_after(id)
    }

    fn kernel_name(&self, object: KernelObject) -> Option<String> {
        Some(self.batch.as_ref()?.kernel(object)?.info().demangled_name().into())
    }
}

fn kernel_object(packet: &Packet) -> Option<KernelObject> {
    // This dialect knows both kinds of dispatch.
    match packet.decode(Dialect::Gfx12_5) {
        Decoded::KernelDispatch(dispatch) => Some(dispatch.kernel_object()),
        Decoded::ExtendedDispatch(dispatch) => Some(dispatch.kernel_object()),
        _ => None,
    }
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
