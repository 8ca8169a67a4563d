//! An agent behind a window, on a thread.
//!
//! It takes each liberty that docs/window.md grants: it has a cache, it waits for the doorbell to
//! change, and its window has the least size. It also relies on all that the packet processor offers
//! a scheduler and a bus, so that the suite can show a fault in any of that.

mod bus;
mod device;
mod kernel;
mod memory;
mod scheduler;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use aql_conformance::{Factory, window};
use aql_core::{DeviceAddress, Status};
use aql_window::{Capabilities, Command, Description, Operation, Window};
use memmap2::MmapRaw;
use tempfile::NamedTempFile;

use self::device::Chip;
use self::scheduler::Served;

const BASE: u64 = 7 << 32;
const MAX_QUEUES: usize = 4;
const MIN_SLOTS: usize = 16;
const MAX_SLOTS: usize = 1024;
const SIZE: usize =
    ((1 << 20) + 64 * MAX_SLOTS + MAX_QUEUES * (128 * MIN_SLOTS + 1024)).next_multiple_of(4096);

/// How long a flaw leaves between two steps that it takes in the wrong order.
const RACE_WINDOW: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flaw {
    None,
    RunsNoPacket,
    // Of the mailbox and the heartbeat.
    SilentWhileBlocked,
    ResetsOneQueue,
    ServesDestroyedQueues,
    LeavesKernelsRunning,
    NarrowOperation,
    EvictsAQueue,
    AnswersFirst,
    DestroysLate,
    // Of queues and signals.
    WritesReservedWord,
    ShortReach,
    RemembersMetSignals,
    NamesNoPacket,
    ReportsFirst,
    CarriesFirst,
    SumsNarrowIds,
    // Of kernels.
    /// It reads this 32-bit argument as 16 bits.
    NarrowArgument(usize),
    NarrowFlag,
    NarrowAmount,
    FastClock,
    NarrowWorkgroupId,
    HangsOnAWildBuffer,
}

/// Starts an agent, which runs for as long as the factory lives.
pub(crate) fn factory(flaw: Flaw) -> Factory {
    let file = Arc::new(NamedTempFile::new().unwrap());
    file.as_file().set_len(SIZE as u64).unwrap();
    let map = MmapRaw::map_raw(file.as_file()).unwrap();
    let user = Arc::downgrade(&file);
    thread::spawn(move || {
        // SAFETY: the mapping is page-aligned, has that size and outlives the agent.
        let window = unsafe { Window::new(map.as_mut_ptr(), SIZE, DeviceAddress::new(BASE)) };
        let mut agent = Agent::new(window, flaw);
        let mut idle_turns = 0;
        while user.strong_count() > 0 {
            idle_turns = if agent.poll() { 0 } else { idle_turns + 1 };
            if idle_turns > 16 {
                thread::sleep(Duration::from_micros(50));
            }
        }
    });
    Factory::new(move || window::open_with_timeout(file.path(), Duration::from_secs(60)))
}

struct Agent<'w> {
    chip: Chip<'w>,
    description: Description,
    queues: Vec<Served<'w>>,
    /// A command that has been answered, and not yet carried out.
    put_off: Option<Command>,
}

impl<'w> Agent<'w> {
    fn new(window: Window<'w>, flaw: Flaw) -> Self {
        let description = Description {
            capabilities: (!Capabilities::HARDWARE).bits().into(),
            max_queues: (MAX_QUEUES as u32).into(),
            min_queue_size: (MIN_SLOTS as u32).into(),
            max_queue_size: (MAX_SLOTS as u32).into(),
            max_workgroup_size: 64.into(),
            max_group_size: (2 << 10).into(),
            max_private_size: (8 << 10).into(),
            ..Description::new(&window, "a thread")
        };
        window.header().announce(&description);
        Self { chip: Chip::new(window, flaw), description, queues: Vec::new(), put_off: None }
    }

    /// Gives everything a turn, and says whether a packet launched or completed.
    fn poll(&mut self) -> bool {
        let (header, flaw) = (self.chip.memory.window.header(), self.chip.flaw);
        self.serve_mailbox();
        self.chip.run_kernels();
        let mut has_progressed = false;
        if flaw != Flaw::RunsNoPacket {
            self.queues.iter_mut().for_each(|queue| has_progressed |= queue.poll(&mut self.chip));
        }
        if flaw != Flaw::SilentWhileBlocked || !self.queues.iter().any(Served::awaits_a_signal) {
            header.heartbeat.store(header.heartbeat.load().wrapping_add(1));
        }
        has_progressed
    }

    fn serve_mailbox(&mut self) {
        let (header, flaw) = (self.chip.memory.window.header(), self.chip.flaw);
        if let Some(command) = self.put_off.take() {
            _ = self.carry_out(command);
        }
        header.serve(|command| {
            if flaw == Flaw::DestroysLate && command.operation() != Operation::CREATE_QUEUE {
                header.answered.store(header.asked.load());
                thread::sleep(RACE_WINDOW);
                self.put_off = Some(command);
                return Ok(());
            }
            let outcome = self.carry_out(command);
            if flaw == Flaw::AnswersFirst {
                header.answered.store(header.asked.load());
                thread::sleep(RACE_WINDOW);
            }
            outcome
        });
    }

    fn carry_out(&mut self, command: Command) -> Result<(), Status> {
        let (flaw, address) = (self.chip.flaw, command.queue());
        let mask = if flaw == Flaw::NarrowOperation { 0xFF } else { u32::MAX };
        match Operation(command.operation().0 & mask) {
            Operation::RESET if flaw == Flaw::ResetsOneQueue => {
                let first = self.queues.first().map(|queue| queue.address);
                self.destroy(|queue| Some(queue.address) == first);
            }
            Operation::RESET => self.destroy(|_| true),
            Operation::DESTROY_QUEUE => self.destroy(|queue| {
                let is_busy = queue.shared.read_index.load() != queue.shared.write_index.load();
                queue.address == address && !(flaw == Flaw::ServesDestroyedQueues && is_busy)
            }),
            Operation::CREATE_QUEUE if self.queues.len() == MAX_QUEUES => {
                if flaw == Flaw::EvictsAQueue {
                    self.queues.remove(0);
                }
                return Err(Status::OUT_OF_RESOURCES);
            }
            Operation::CREATE_QUEUE => {
                self.queues.push(Served::new(&mut self.chip, address, self.description.limits()));
            }
            _ => return Err(Status::INVALID_ARGUMENT),
        }
        Ok(())
    }

    fn destroy(&mut self, is_chosen: impl Fn(&Served<'_>) -> bool) {
        for mut queue in self.queues.extract_if(.., |queue| is_chosen(queue)) {
            queue.stop(&mut self.chip);
        }
        // Nothing of theirs may be written after the answer.
        self.chip.memory.write_back();
    }
}
