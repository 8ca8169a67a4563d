//! Which findings a state of the queues gives.

use aql_core::{BarrierAnd, BarrierOr, BarrierValue, Condition, Header, Packet};
use aql_diagnose::inspect::FindingKind::{
    Cycle, OrphanSignal, RunningKernel, StalledQueue, UnpublishedSlot,
};
use aql_diagnose::inspect::QueueState;

use crate::process::{Process, READ_INDEX, SLOTS, WRITE_INDEX};
use crate::{NONE, assert_findings, barrier};

#[test]
fn a_chain_of_waits_has_one_root() {
    let mut process = Process::emulated();
    let [a, b] = [1, 1].map(|value| process.signal(value));
    let kernel = process.launch("spin").build();
    process.queue(&[barrier(b, NONE)]);
    process.queue(&[barrier(a, b)]);
    process.queue(&[kernel, barrier(NONE, a)]);
    assert_findings(&process, &[(RunningKernel, "(kernel spin)")]);
}

#[test]
fn a_running_kernel_may_be_waiting_for_the_one_behind_it() {
    let mut process = Process::emulated();
    let [spin, later] = ["spin", "nop"].map(|name| process.launch(name).build());
    process.queue(&[spin, barrier(NONE, NONE), later]);
    assert_findings(&process, &[(RunningKernel, "Behind it is packet 65 ")]);
}

#[test]
fn a_cycle_is_reported_once_and_without_the_queues_behind_it() {
    let mut process = Process::emulated();
    let [a, b, c] = [1, 1, 1].map(|value| process.signal(value));
    let behind = process.queue(&[barrier(a, NONE)]);
    process.queue(&[barrier(a, b)]);
    process.queue(&[barrier(b, NONE), barrier(NONE, c)]);
    process.queue(&[barrier(c, a)]);
    assert_findings(&process, &[(Cycle, "which packet 64 ")]);
    let message = &process.inspect().findings[0].message;
    assert_eq!(message.matches("waits for").count(), 3);
    assert!(!message.contains(&format!("{:#x}", behind.descriptor)));
}

#[test]
fn separate_causes_are_all_reported() {
    let mut process = Process::emulated();
    let [own, later, orphan] = [1, 1, 7].map(|value| process.signal(value));
    let both = BarrierAnd::new().with_dependencies([orphan, later, orphan]).build();
    process.queue(&[barrier(own, own)]);
    process.queue(&[both, barrier(NONE, later)]);
    process.queue(&[Packet::INVALID]);
    let expected =
        [(UnpublishedSlot, "slot 63"), (OrphanSignal, "(now 7)"), (Cycle, ""), (Cycle, "")];
    assert_findings(&process, &expected);
}

#[test]
fn a_cycle_with_a_way_out_is_none() {
    let mut process = Process::emulated();
    let [a, b] = [1, 1].map(|value| process.signal(value));
    let kernel = process.launch("spin").with_completion_signal(b).build();
    process.queue(&[BarrierOr::new().with_dependencies([a, b]).build(), barrier(NONE, a)]);
    process.queue(&[kernel]);
    assert_findings(&process, &[(RunningKernel, "spin")]);
}

#[test]
fn waiters_for_one_orphan_share_a_finding() {
    let mut process = Process::emulated();
    let orphan = process.signal(1);
    process.queue(&[barrier(orphan, NONE)]);
    process.queue(&[barrier(orphan, NONE)]);
    assert_findings(&process, &[(OrphanSignal, "Packets 63 of")]);
}

#[test]
fn each_kind_of_barrier_can_be_an_orphan() {
    let mut process = Process::emulated();
    let [a, b, c, past] = [1, 2, 3, -1].map(|value| process.signal(value));
    process.queue(&[BarrierOr::new().with_dependencies([a, b]).build()]);
    process.queue(&[BarrierOr::new().build()]);
    process.queue(&[BarrierValue::new(c, Condition::Gte, 4).build()]);
    process.queue(&[barrier(past, NONE), barrier(NONE, past)]);
    let texts = ["(now 1) or signal", "for ever", "(now 3)", "(now -1)"];
    assert_findings(&process, &texts.map(|text| (OrphanSignal, text)));
    let findings = process.inspect().findings;
    assert!(findings[1].advice.contains("no dependency") && findings[3].advice.contains("past 0"));
}

#[test]
fn an_open_barrier_that_stays_is_a_stalled_queue() {
    let mut process = Process::emulated();
    let [met, unmet] = [0, 4].map(|value| process.signal(value));
    process.queue(&[barrier(met, NONE)]);
    process.queue(&[BarrierOr::new().with_dependencies([unmet, met]).build()]);
    process.queue(&[BarrierValue::new(unmet, Condition::Gte, 4).build()]);
    assert_findings(&process, &[(StalledQueue, "waits for no signal"); 3]);
    assert!(process.inspect().findings.iter().all(|it| it.advice.contains("doorbell")));
}

#[test]
fn the_signal_of_an_unpublished_packet_is_no_orphan() {
    let mut process = Process::emulated();
    let done = process.signal(1);
    process.queue(&[barrier(done, NONE)]);
    process.queue(&[barrier(NONE, done).with_header(Header::INVALID)]);
    assert_findings(&process, &[(UnpublishedSlot, "Packet 63")]);
}

#[test]
fn an_unpublished_slot_is_found_where_the_write_index_has_stopped_at_it() {
    for mut process in [Process::emulated(), Process::on_hardware()] {
        let done = process.signal(1);
        let kernel = process.launch("nop").with_completion_signal(done).build();
        let ordered = process.queue(&[Packet::INVALID, Packet::INVALID, kernel]);
        process.store(ordered.descriptor + WRITE_INDEX, 63);
        process.queue(&[barrier(done, NONE)]);
        assert_findings(&process, &[(UnpublishedSlot, "Packet 63")]);
    }
}

#[test]
fn waiting_for_a_moving_queue_is_no_hang() {
    let mut process = Process::emulated();
    let done = process.signal(1);
    process.queue(&[]);
    process.queue(&[barrier(done, NONE)]);
    let busy = process.queue(&[barrier(NONE, done); SLOTS as usize]);
    process.store(busy.descriptor + WRITE_INDEX, 1 << 40);
    process.count_up(busy.descriptor + READ_INDEX);
    let states: Vec<_> = process.inspect().queues.iter().map(|queue| queue.state).collect();
    assert_eq!(states, [QueueState::Idle, QueueState::Stuck, QueueState::Moving]);
    assert_findings(&process, &[]);
}

#[test]
fn a_signal_that_changes_is_progress() {
    let mut process = Process::emulated();
    let counter = process.signal(1);
    process.queue(&[barrier(counter, NONE)]);
    process.count_up(counter.get() + 8);
    assert_findings(&process, &[]);
}

#[test]
fn a_write_index_that_changes_is_no_progress() {
    let mut process = Process::emulated();
    let queue = process.queue(&[Packet::INVALID]);
    process.change(queue.descriptor + WRITE_INDEX, |reads| SLOTS + reads.len() as u64);
    assert_findings(&process, &[(UnpublishedSlot, "Packet 63")]);
}

#[test]
fn a_signal_that_is_completed_while_the_rings_are_read_is_no_orphan() {
    let mut process = Process::emulated();
    let done = process.signal(1);
    let head = process.queue(&[barrier(done, NONE)]).ring + 63 * 64;
    // The first sample reads that slot once, and the list of pending packets reads it again.
    let is_listed = move |reads: &[u64]| reads.iter().filter(|&&read| read == head).count() > 1;
    process.change(done.get() + 8, move |reads| u64::from(!is_listed(reads)));
    assert_findings(&process, &[]);
}

#[test]
fn only_on_hardware_are_invalid_slots_before_a_kernel_taken_as_finished() {
    for (mut process, expected) in [
        (Process::on_hardware(), (RunningKernel, "from packet 63 up to it are taken as finished")),
        (Process::emulated(), (UnpublishedSlot, "Packet 63")),
    ] {
        let kernel = process.launch("spin").build();
        process.queue(&[Packet::INVALID, Packet::INVALID, kernel]);
        assert_findings(&process, &[expected]);
    }
}

#[test]
fn a_finished_slot_completes_nothing() {
    let mut process = Process::on_hardware();
    let twice = process.signal(1);
    process.queue(&[barrier(NONE, twice).with_header(Header::INVALID), barrier(twice, NONE)]);
    assert_findings(&process, &[(OrphanSignal, "Packet 64")]);
}

#[test]
fn on_hardware_an_invalid_slot_before_an_open_barrier_is_unpublished() {
    let mut process = Process::on_hardware();
    process.queue(&[Packet::INVALID, barrier(NONE, NONE)]);
    assert_findings(&process, &[(UnpublishedSlot, "Packet 63")]);
}

#[test]
fn on_hardware_the_kernel_before_the_read_index_is_a_suspect() {
    let mut process = Process::on_hardware();
    let released = process.launch("spin").build().with_header(Header::INVALID);
    let queue = process.queue(&[barrier(NONE, NONE)]);
    process.write(queue.ring + 62 * 64, released.as_bytes());
    assert_findings(&process, &[(StalledQueue, "the kernel before it, spin,")]);
}
