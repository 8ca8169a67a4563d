//! One queue's turns. It sleeps whenever its processor says that it may, and is suspended at random.

use std::thread;

use aql_core::{AgentLimits, DeviceAddress, Packet, PacketId, SignalHandle};
use aql_queue::{Activity, Consumer, Fault, NoDoorbell, Processor, Retirement, SharedRing, Wait};
use aql_window::{Queue, Word};

use super::bus::Source;
use super::device::{Chip, Context, Job, Turn};
use super::{Flaw, RACE_WINDOW};

const IN_FLIGHT: usize = 2;

pub(super) struct Served<'w> {
    pub(super) address: DeviceAddress,
    pub(super) shared: &'w Queue,
    ring: SharedRing,
    /// Absent once the queue has stopped.
    processor: Option<Processor<Source, Job, IN_FLIGHT>>,
    context: Context,
    /// What the doorbell held before the ring was last looked at.
    rung: PacketId,
    sleep: Option<Sleep>,
}

enum Sleep {
    UntilRung,
    UntilOneChanges(Vec<SignalHandle>),
}

impl<'w> Served<'w> {
    pub(super) fn new(
        chip: &mut Chip<'w>,
        address: DeviceAddress,
        mut limits: AgentLimits,
    ) -> Self {
        let window = chip.memory.window;
        let shared: &Queue = window.get(address).unwrap();
        // SAFETY: the ring lies within the window.
        let ring = unsafe { SharedRing::attach(window.ring(shared).unwrap(), NoDoorbell) }.unwrap();
        let mut context = Context::default();
        context.compares_values = fastrand::bool();
        limits.barrier_value = !context.compares_values;
        let retirement = [Retirement::AtLaunch, Retirement::AtCompletion][fastrand::usize(..2)];
        let processor = Processor::new(source(ring, &context), limits).with_retirement(retirement);
        let (rung, sleep) = (shared.doorbell.load(), Some(Sleep::UntilRung));
        Self { address, shared, ring, processor: Some(processor), context, rung, sleep }
    }

    pub(super) fn awaits_a_signal(&self) -> bool {
        matches!(self.sleep, Some(Sleep::UntilOneChanges(_)))
    }

    /// Says whether a packet launched or completed.
    pub(super) fn poll(&mut self, chip: &mut Chip<'_>) -> bool {
        let Some(processor) = self.processor.take() else { return false };
        let is_asleep = self.is_asleep(chip);
        let processor = self.processor.insert(match fastrand::u8(..8) {
            0 if !is_asleep => match processor.suspend() {
                Ok((_, saved)) => Processor::resume(source(self.ring, &self.context), saved),
                Err(unchanged) => unchanged,
            },
            _ => processor,
        });
        if is_asleep {
            return false;
        }
        if processor.waiting_for() != Wait::Transfer {
            self.rung = self.shared.doorbell.load();
        }
        if chip.flaw == Flaw::WritesReservedWord {
            let reserved = self.address.checked_add(40).unwrap();
            chip.memory.window.get::<Word>(reserved).unwrap().store(self.rung.get() as u32);
        }
        if chip.flaw == Flaw::CarriesFirst && self.shared.read_index.load().get() == 0xFFFF_FFFF {
            self.shared.read_index.store(PacketId::new(0x1_FFFF_FFFF));
            thread::sleep(RACE_WINDOW);
            self.shared.read_index.store(PacketId::new(0xFFFF_FFFF));
        }
        let budget = fastrand::usize(..8);
        self.context.is_paused = budget == 0;
        let mut turn = &mut Turn { chip, context: &mut self.context };
        let activity = match processor.poll_with_budget(&mut turn, budget) {
            Ok(activity) => activity,
            Err(fault) => {
                self.fail(chip, fault);
                return true;
            }
        };
        // The processor has two ways to say what it waits for.
        let wait = match (fastrand::bool(), activity) {
            _ if budget == 0 => Wait::Nothing,
            (true, Activity::Idle) => Wait::Doorbell,
            (true, Activity::Blocked) => Wait::Signal,
            (false, _) if processor.jobs().next().is_none() => processor.waiting_for(),
            _ => Wait::Nothing,
        };
        self.sleep = match wait {
            Wait::Doorbell => Some(Sleep::UntilRung),
            Wait::Signal => Some(Sleep::UntilOneChanges(processor.awaited_signals().collect())),
            _ => None,
        };
        activity == Activity::Progressed || processor.waiting_for() == Wait::Transfer
    }

    fn is_asleep(&self, chip: &Chip<'_>) -> bool {
        let is_same = |&signal: &SignalHandle| {
            let now = chip.memory.signal(signal).map(|signal| signal.load());
            now.ok() == self.context.loaded.get(&signal).copied()
        };
        match &self.sleep {
            None => false,
            Some(Sleep::UntilRung) => self.shared.doorbell.load() == self.rung,
            Some(Sleep::UntilOneChanges(signals)) => signals.iter().all(is_same),
        }
    }

    fn fail(&mut self, chip: &mut Chip<'_>, mut fault: Fault) {
        self.stop(chip);
        match chip.flaw {
            Flaw::NamesNoPacket => fault.packet = Packet::INVALID,
            Flaw::ReportsFirst => {
                self.shared.error.store(fault.status.get());
                thread::sleep(RACE_WINDOW);
            }
            _ => {}
        }
        self.shared.report(&fault);
    }

    pub(super) fn stop(&mut self, chip: &mut Chip<'_>) {
        let jobs = self.processor.take().into_iter().flat_map(|processor| processor.abort().1);
        jobs.for_each(|(_, job)| chip.cancel(job));
    }
}

/// A new source, which starts at the ring's read index.
fn source(ring: SharedRing, context: &Context) -> Source {
    // SAFETY: the queue's last consumer is gone, and the agent makes no other.
    Source { consumer: unsafe { Consumer::new(ring) }, bus: context.bus.clone() }
}
