//! What the agent reaches of the window, and what it leaves alone.

use std::mem::offset_of;
use std::ops::Range;

use aql_core::{DeviceAddress, Geometry, PacketId};
use aql_kernels::args::{SignalAdd, SignalWait};
use aql_window::{Header, Queue, Word, checksum};
use hsa_backend::{QueueHandle, Signal};

use crate::fixture::{Checked, Field, Fixture, PacketKind, Stop, ensure_eq, in_case};
use crate::window_host::Block;

/// A copy of some words of the window.
pub(super) struct Snapshot<'w> {
    name: &'static str,
    address: u64,
    words: &'w [Word],
    values: Vec<u32>,
}

impl<'w> Snapshot<'w> {
    fn new(f: &'w Fixture, name: &'static str, address: u64, bytes: usize) -> Checked<Self> {
        let words = f.window()?.memory().slice(DeviceAddress::new(address), bytes / 4);
        let words = words.ok_or_else(|| Stop::fail(name, "it is outside the window"))?;
        Ok(Self { name, address, words, values: words.iter().map(Word::load).collect() })
    }

    pub(super) fn of_queue(f: &'w Fixture, queue: &QueueHandle) -> Checked<Self> {
        Self::new(f, "the queue", queue.address().get(), size_of::<Queue>())
    }

    pub(super) fn of_ring(f: &'w Fixture, queue: &QueueHandle) -> Checked<Self> {
        let ring = queue.descriptor().base_address.get();
        Self::new(f, "the ring", ring, queue.size().bytes() as usize)
    }

    /// Checks that no word has changed, but for those at these addresses.
    pub(super) fn is_unchanged(&self, except: &[Range<u64>]) -> Checked {
        for (offset, (word, &before)) in (0..).step_by(4).zip(self.words.iter().zip(&self.values)) {
            let now = word.load();
            if now != before && !except.iter().any(|it| it.contains(&(self.address + offset))) {
                let expected =
                    format_args!("the agent leaves offset {offset} of {} alone", self.name);
                return Err(Stop::fail(
                    expected,
                    format_args!("it went from {before:#x} to {now:#x}"),
                ));
            }
        }
        Ok(())
    }
}

fn field(base: u64, offset: usize, bytes: u64) -> Range<u64> {
    base + offset as u64..base + offset as u64 + bytes
}

pub(super) fn writes_only_its_own(f: &Fixture) -> Checked {
    let base = f.window()?.memory().base().get();
    // The spare queue's packets would show up as changes to the window.
    f.forgo_spare_queue();
    let queue = f.failing_queue()?;
    let (of_queue, at) = (Snapshot::of_queue(f, &queue)?, queue.address().get());
    let ring = queue.descriptor().base_address.get();
    let indices = [
        offset_of!(Queue, write_index),
        offset_of!(Queue, read_index),
        offset_of!(Queue, doorbell),
    ];
    let mut moving = indices.map(|offset| field(at, offset, 8)).to_vec();
    let headers = (0..queue.slots() as usize).map(|slot| field(ring, slot * 64, 4));
    let heartbeat = field(base, offset_of!(Header, heartbeat), 4);
    let value_of = |signal: &Signal| field(signal.handle().get(), 8, 8);

    f.for_each_kind(|kind| {
        let gate = f.gate()?;
        let step = match kind {
            PacketKind::Barrier(kind) => f.barrier_on(kind, &gate)?,
            PacketKind::KernelDispatch => f.signal_wait(&gate, 0)?.step,
            other => f.packet_of(other)?,
        };
        let status = step.kernargs().and_then(|it| Ok(it.read(offset_of!(SignalWait, status))?));
        let last = f.marker()?.barrier();
        let ids = queue.stage([&step, &step.clone().unsignalled(), &last])?;
        // A rule's objects are the first in the window.
        let before = Snapshot::new(f, "the window", base, 1 << 20)?;
        queue.release(ids.clone());
        f.let_waiter_sleep()?;
        gate.store(0);
        f.completes([&last])?;
        of_queue.is_unchanged(&moving)?;
        let doorbell = f.window()?.queue(&queue).doorbell.load().get();
        ensure_eq("the doorbell, which only the host writes,", doorbell, ids.end - 1)?;
        ensure_eq("the write index, which only the host writes,", queue.write(), ids.end)?;
        let mut written = [&gate, &step.done, &last.done].map(value_of).to_vec();
        written.extend(status.map(|status| field(u64::from_le(status), 0, 4)));
        written.extend(headers.clone().chain([heartbeat.clone()]).chain(moving.clone()));
        before.is_unchanged(&written)
    })?;

    let bad = f.undefined_packet(0xFF)?;
    let ids = queue.stage([&bad])?;
    let of_ring = Snapshot::of_ring(f, &queue)?;
    queue.release(ids);
    queue.fails_on(f, [])?;
    moving
        .extend([field(at, offset_of!(Queue, error), 4), field(at, offset_of!(Queue, fault), 72)]);
    let checked =
        of_queue.is_unchanged(&moving).and(of_ring.is_unchanged(&headers.collect::<Vec<_>>()));
    in_case("a failed queue", checked)
}

pub(super) fn reaches_the_far_end(f: &Fixture) -> Checked {
    let window = f.window()?;
    // Each of these is the only object of its fixture that lies in the window's last bytes.
    let last = |bytes: usize, check: &dyn Fn(&Fixture, Block) -> Checked| {
        f.nested(|f| check(f, window.take_all_but(bytes)?))
    };
    in_case("a ring that ends with the window", last(ring_bytes(f), &ring_at_the_end))?;
    in_case("a signal that ends with the window", last(64, &signal_at_the_end))?;
    in_case("a buffer that ends with the window", last(256, &buffer_at_the_end))
}

/// What [`Fixture::queue`] takes of the window.
fn ring_bytes(f: &Fixture) -> usize {
    size_of::<Queue>() + f.size_near(16) as usize * 64
}

fn ring_at_the_end(f: &Fixture, rest: Block) -> Checked {
    let queue = f.queue()?;
    drop(rest);
    queue.run_markers(queue.slots() * 2)
}

fn signal_at_the_end(f: &Fixture, rest: Block) -> Checked {
    let signal = f.gate()?;
    drop(rest);
    let queue = f.queue()?;
    f.for_each_kind(|kind| {
        signal.store(1);
        // SAFETY: the fixture keeps the signal.
        let step =
            unsafe { f.packet_of(kind)?.with(Field::COMPLETION_SIGNAL, signal.handle().get()) };
        queue.submit([&step])?;
        f.falls_to(&signal, 0)?;
        let step = match kind {
            PacketKind::Barrier(kind) => f.barrier_on(kind, &signal)?,
            PacketKind::KernelDispatch => f.signal_wait(&signal, 0)?.step,
            _ => return Ok(()),
        };
        signal.store(1);
        queue.submit([&step])?;
        f.briefly_pending([&step], "while its signal is 1")?;
        signal.store(0);
        f.completes([&step])
    })
}

fn buffer_at_the_end(f: &Fixture, rest: Block) -> Checked {
    let cells = f.cells(64)?;
    drop(rest);
    let queue = f.queue()?;
    if f.info().limits.agent_dispatch {
        let sum = cells.part(62, 2)?;
        let call = f.packet_of(PacketKind::AgentDispatch)?;
        // SAFETY: the fixture keeps the 8 bytes of the sum.
        let call = unsafe { call.with(Field::RETURN_ADDRESS, sum.address().get()) };
        queue.run(&call)?;
        let expected = checksum(PacketId::new(0), &call.packet());
        sum.check("the checksum", |half| (expected >> (32 * half)) as u32)?;
    }
    if !f.has_kernels()? {
        return Ok(());
    }
    let other = f.cells(64)?;
    let data = other.set_random(f)?;
    queue.run(&f.copy(&cells, &other)?)?;
    queue.run(&f.fill(&cells, f.grid_1d(64)?, [0; 2])?)?;
    queue.run(&f.copy(&other, &cells)?)?;
    other
        .check("what was copied there, raised by 1 and copied back", |x| data(x).wrapping_add(1))?;

    // This kernel's 16 bytes of arguments can end with the window.
    let sum = f.signal(0)?;
    let add = f.signal_add(&sum, Geometry::SINGLE, 5)?;
    queue.run(&f.move_kernargs(add, cells.buffer(), 256 - size_of::<SignalAdd>())?)?;
    ensure_eq("a signal to which a kernel with its kernargs there added 5", sum.load(), 5)
}
