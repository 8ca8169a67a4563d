//! AMD's extensions.

use std::time::Duration;

use aql_core::Condition::{Eq, Gte, Lt, Ne};
use aql_core::pm4::{IndirectBuffer, Opcode, Type3Header, WriteData};
use aql_core::{Dialect, Geometry, Pm4IndirectBuffer, SignalKind};
use aql_queue::RingMemory;
use hsa_backend::MemoryKind;

use super::dispatch::Tally;
use super::{barrier, doorbell, header, order, queue};
use crate::fixture::{Cells, Checked, Fixture, ManualQueue, Step, Stop, ensure, ensure_eq, need};

rules! {
    "AMD-01" Amd Safe mirrors_the_api ["amd_hsa_queue.h; amd_hsa_signal.h"]
        "Queue offsets 56 and 128 and signal offset 8 mirror the API's values, a user signal has kind 1, and queue offset 136 holds 128";
    "AMD-02" Amd Waits barrier_value ["hsa_ext_amd.h"]
        "A barrier-value waits for a signed comparison of its masked signal and holds back later packets, and a null signal is met";
    "AMD-03" Amd Hazardous runs_a_pm4_buffer ["ROCr, amd_aql_queue.cpp"]
        "A format-1 packet runs its PM4 buffer once, then completes and retires like any other";
    "AMD-04" Amd MockOnly runs_three_slots on gfx803 ["ROCr, legacy_pm4.cpp"]
        "The three-slot PM4 form of gfx8 takes three ids, runs once, signals from its last slot, and survives the wrap";
    "AMD-05" Optional Waits extended_dispatch on gfx1250 ["hsa_ext_amd.h"]
        "An extended dispatch runs cluster count x cluster size x workgroup size work-items, once its dependency is 0";
    "AMD-06" Amd Safe stamps_dispatches ["hsa_ext_amd.h"]
        "With profiling on, 0 < start <= end at completion, and dispatches ordered by the barrier bit start in order";
    "AMD-07" Amd Hazardous serves_a_device_ring on write_combined ["ROCr, amd_aql_queue.cpp"]
        "The rules on wrapping, batches, gaps, many producers and barriers also hold for a ring in device memory";
    "AMD-08" Optional Waits extended_dispatch_has_a_header on gfx1250 ["hsa_ext_amd.h"]
        "The rules on the header also hold for an extended dispatch";
}

fn mirrors_the_api(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let amd_queue = || queue.driver().amd_queue().ok_or_else(|| Stop::needs("an amd_queue_t"));
    ensure_eq("queue offset 136", amd_queue()?.read_dispatch_id_field_base_byte_offset.get(), 128)?;
    queue.run_markers(queue.slots() + 3)?;
    let marker = f.marker()?.counting(5);
    queue.submit([&marker])?;
    f.falls_to(&marker.done, 4)?;

    ensure_eq(
        "queue offset 56, which a profiler may keep to itself,",
        amd_queue()?.write_dispatch_id.get(),
        queue.write(),
    )?;
    let before = queue.read();
    let mirror = amd_queue()?.read_dispatch_id.get();
    let after = queue.read();
    ensure(
        (before..=after).contains(&mirror),
        format_args!("queue offset 128 is from {before} to {after}"),
        mirror,
    )?;
    let signal = marker.done.driver().amd_signal().ok_or_else(|| Stop::needs("an amd_signal_t"))?;
    ensure_eq(
        "a signal's (kind, offset 8)",
        (signal.kind(), signal.value.get()),
        (SignalKind::USER, 4),
    )
}

fn barrier_value(f: &Fixture) -> Checked {
    need(
        f.info().limits.barrier_value,
        "the barrier-value packet, as gfx90a, gfx94x and gfx950 have",
    )?;
    let queue = f.queue()?;
    queue.run(&f.barrier_value(None, !0, Eq, 1)?)?;
    // The mask, the condition, its operand, and a value that fails it and one that meets it.
    let cases = [
        (!0, Eq, 7, 0, 7),
        (!0, Ne, 7, 7, 8),
        (!0, Lt, 0, 1, -1),
        (!0, Gte, -1, -2, 1),
        (0xF0, Eq, 0x30, 0x40, 0x35),
        (0x0F, Ne, 0, 0x10, 0x11),
    ];
    cases.into_iter().try_for_each(|(mask, condition, operand, closed, open)| {
        let gate = f.gate_between(closed, open)?;
        let steps = [f.barrier_value(Some(&gate), mask, condition, operand)?, f.marker()?];
        queue.submit(&steps)?;
        f.pending(
            &steps,
            format_args!("while ({closed} & {mask:#x}) {condition} {operand} is false"),
        )?;
        gate.store(open);
        f.completes(&steps)
    })
}

/// PM4 commands: a NOP and a write to the first of two cells, and after them a write to the second,
/// which no packet covers.
struct Commands {
    cells: Cells,
    only_nop: Pm4IndirectBuffer,
    whole: Pm4IndirectBuffer,
}

impl Commands {
    const WRITTEN: u32 = 0x600D_F00D;

    fn new(f: &Fixture) -> Checked<Self> {
        need(f.info().limits.pm4, "PM4 packets")?;
        let buffer = f.buffer(MemoryKind::Executable, 256)?;
        let cells = f.cells(2)?;
        let nop = [Type3Header::new(Opcode::NOP, 4)?.into_bits(), 0, 0, 0];
        let write = WriteData::encode(cells.address(), Self::WRITTEN)?;
        let beyond = WriteData::encode(cells.address().checked_add(4).unwrap_or_default(), 0xBAD)?;
        let dwords: Vec<_> =
            nop.iter().chain(&write).chain(&beyond).map(|dword| dword.to_le()).collect();
        buffer.write(0, dwords.as_slice())?;
        let packet = |dwords: usize| {
            IndirectBuffer::new(buffer.address(), dwords as u32)
                .map(|buffer| Pm4IndirectBuffer::new(buffer).with_barrier(true))
        };
        Ok(Self { cells, only_nop: packet(nop.len())?, whole: packet(nop.len() + write.len())? })
    }

    /// Runs `slots`, which stand for the whole buffer, and checks that they ran once.
    fn run_once(&self, f: &Fixture, queue: &ManualQueue<'_>, slots: &[Step]) -> Checked {
        queue.submit(slots)?;
        f.completes(slots.last())?;
        self.cells.check(
            "what the commands write",
            |cell| {
                if cell == 0 { Self::WRITTEN } else { 0 }
            },
        )?;
        self.cells.set(|_| 0)?;
        // A whole lap needs the slots to have been retired.
        queue.run_markers(queue.slots())?;
        f.completes(slots.last())?;
        self.cells.check("what the commands write, a lap after it was cleared,", |_| 0)
    }
}

fn runs_a_pm4_buffer(f: &Fixture) -> Checked {
    need(f.info().limits.dialect != Dialect::Gfx8, "gfx9 or later")?;
    let commands = Commands::new(f)?;
    let queue = f.queue()?;
    // SAFETY: the commands are valid, and the fixture keeps them and the cells that they write.
    let step = |packet| unsafe { f.step(packet) };
    queue.run(&step(commands.only_nop)?)?;
    commands.cells.check("what a NOP leaves", |_| 0)?;
    commands.run_once(f, &queue, &[step(commands.whole)?])
}

fn runs_three_slots(f: &Fixture) -> Checked {
    need(f.info().limits.dialect == Dialect::Gfx8, "gfx8")?;
    f.need_hazards()?;
    let commands = Commands::new(f)?;
    [1, 2].into_iter().try_for_each(|before_the_end| {
        let queue = f.queue()?;
        let last = f.marker()?;
        queue.run_markers(queue.slots().saturating_sub(before_the_end))?;
        let slots = commands.whole.with_completion_signal(last.done.handle()).to_gfx8();
        // SAFETY: this is gfx8, and the fixture keeps the commands, their cells and the signal.
        commands.run_once(f, &queue, &slots.map(|slot| unsafe { last.replaced(slot) }))
    })
}

fn extended_dispatch(f: &Fixture) -> Checked {
    need(f.info().limits.extended_dispatch, "the extended dispatch packet, as gfx1250 has")?;
    let queue = f.queue()?;
    let gate = f.gate()?;
    let tally = Tally::new(f, Geometry::from_work_items([24, 8, 6], [4, 2, 1])?)?;
    let dispatch = f.extended(&tally.fill, [2, 1, 3], &gate)?;
    queue.submit([&dispatch])?;
    f.pending([&dispatch], "while its dependency is 1")?;
    tally.check(0)?;
    gate.store(0);
    f.completes([&dispatch])?;
    tally.check(1)
}

fn stamps_dispatches(f: &Fixture) -> Checked {
    let queue = f.queue_from(f.queue_builder().profiling())?;
    let mut previous = Duration::ZERO;
    let dispatches = [f.nop()?.barrier(), f.nop()?.barrier(), f.nop()?.barrier()];
    queue.submit(&dispatches)?;
    for dispatch in &dispatches {
        f.until("the dispatch completes", || "it has not".into(), || Ok(dispatch.is_done()))?;
        let time = dispatch.done.dispatch_time()?;
        ensure(
            !time.start.is_zero() && time.start <= time.end,
            "0 < start <= end",
            format_args!("{time:?}"),
        )?;
        ensure(
            previous <= time.start,
            format_args!("a start no earlier than {previous:?}"),
            format_args!("{time:?}"),
        )?;
        previous = time.start;
    }
    Ok(())
}

fn serves_a_device_ring(f: &Fixture) -> Checked {
    need(
        f.queue()?.driver().memory() == RingMemory::WriteCombined,
        "a ring in device memory, which on ROCm takes HSA_ALLOCATE_QUEUE_DEV_MEM=1 and a large BAR",
    )?;
    if f.window().is_ok() {
        f.note("a window has only one kind of memory, so the ring was an ordinary one");
    }
    queue::wraps(f)?;
    doorbell::one_ring_covers_a_batch(f)?;
    order::waits_at_a_gap(f)?;
    order::serves_many_producers(f)?;
    barrier::and_waits_for_all(f)
}

fn extended_dispatch_has_a_header(f: &Fixture) -> Checked {
    need(f.info().limits.extended_dispatch, "the extended dispatch packet, as gfx1250 has")?;
    header::barrier_bit_holds_every_type(f)?;
    header::every_type_takes_every_header(f)?;
    header::every_type_fences(f)?;
    header::barriers_hold_every_type(f)?;
    header::every_type_is_invalidated(f)
}
