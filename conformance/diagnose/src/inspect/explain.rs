//! Puts root causes into words.

use std::fmt::{self, Display};

use aql_core::Decoded;

use super::cause::{Cause, Completer, Edge, Stuck};
use super::dependency::{Dependency, Wait};
use super::watch::Observation;
use super::{Finding, FindingKind, PendingPacket, Queue, QueueState};

pub(super) fn finding(cause: &Cause<'_>, observations: &[Observation]) -> Finding {
    match cause {
        Cause::Cycle(edges) => cycle(edges),
        Cause::Orphan(waiters, wait) => orphan(waiters, wait, observations),
        Cause::UnpublishedSlot(stuck) => unpublished_slot(*stuck),
        Cause::RunningKernel(stuck) => running_kernel(*stuck),
        Cause::Stalled(stuck) => stalled(*stuck),
        Cause::UnreadableRing(queue) => unreadable_ring(queue),
    }
}

impl Finding {
    fn new(kind: FindingKind, sentences: &[String], advice: &str) -> Self {
        Self { kind, message: sentences.join(" "), advice: advice.into() }
    }
}

fn cycle(edges: &[Edge<'_>]) -> Finding {
    let steps = edges.iter().map(|Edge { waiter, dependency, completer }| {
        let verb = if matches!(dependency, Dependency::Word { .. }) { "write" } else { "complete" };
        format!("Packet {waiter} waits for {dependency}, which packet {completer} would {verb}.")
    });
    let advice = "Each wait holds up the packet that would end another, or itself, so none \
        can end. Submit each packet before the waits that depend on it.";
    Finding::new(FindingKind::Cycle, &Vec::from_iter(steps), advice)
}

fn orphan(waiters: &[Stuck<'_>], wait: &Wait, observations: &[Observation]) -> Finding {
    let subject = match waiters {
        [waiter] => format!("Packet {waiter} waits"),
        _ => format!("Packets {} wait", join(waiters, " and ")),
    };
    let (kind, advice) = match wait.any_of[..] {
        [] => {
            let advice = "A barrier-OR with no dependency never ends.";
            return Finding::new(FindingKind::OrphanSignal, &[subject + " for ever."], advice);
        }
        [Dependency::Word { .. }] => (
            FindingKind::RunningKernel,
            "This is hipStreamWaitValue, and no hipStreamWriteValue to that address is pending. \
             Look for the thread or kernel that should write it.",
        ),
        [Dependency::Signal { value: Some(..0), .. }] => (
            FindingKind::OrphanSignal,
            "The signal is past 0, so it was completed more often than its initial value allows.",
        ),
        [Dependency::Signal { value: None, .. } | Dependency::Comparison { value: None, .. }] => (
            FindingKind::OrphanSignal,
            "No pending packet completes it. The handle may be wrong, or the signal destroyed.",
        ),
        _ => (
            FindingKind::OrphanSignal,
            "No pending packet completes it. Look for a packet that was never submitted, an initial \
             value that is too high, or a host thread, callback, DMA copy or other process that \
             should set it.",
        ),
    };
    let mut sentences = vec![format!("{subject} for {}.", join(&wait.any_of, " or "))];
    if observations.iter().any(|it| it.queue.unread_packets > 0) {
        sentences
            .push("Some pending packets were not read, and one of those may end the wait.".into());
    }
    if observations.iter().any(|it| it.queue.state == QueueState::Moving) {
        sentences.push("Other queues are moving, so the program may still get to it.".into());
    }
    Finding::new(kind, &sentences, advice)
}

fn unpublished_slot(Stuck { queue, head }: Stuck<'_>) -> Finding {
    let id = head.pending.id;
    let seen = format!(
        "Packet {id} of queue {} was reserved and never published: the header of slot {} is still \
         invalid, which holds up all later packets.",
        queue.address,
        queue.size.slot(id),
    );
    let advice = "Look for a producer that reserved the slot, and then blocked, failed or \
        returned before it stored the header.";
    Finding::new(FindingKind::UnpublishedSlot, &[seen], advice)
}

fn running_kernel(stuck: Stuck<'_>) -> Finding {
    let mut sentences = vec![format!("Packet {stuck} has not finished.")];
    let Stuck { queue, head } = stuck;
    let is_held_up = |it: &&PendingPacket| it.id.is_after(head.pending.id) && it.kernel.is_some();
    if let Some(pending) = queue.packets.iter().find(is_held_up) {
        sentences.push(format!("Behind it is packet {}.", Completer { queue, pending }));
    }
    sentences.extend(other_suspect(stuck));
    let advice = "The kernel is long, loops for ever, or polls memory that nothing writes. It also \
        never ends if it waits for a kernel behind it, and HIP puts several streams on one queue once \
        there are more than GPU_MAX_HW_QUEUES. If the GPU is idle, it has faulted or its doorbell was \
        never rung.";
    Finding::new(FindingKind::RunningKernel, &sentences, advice)
}

fn stalled(stuck: Stuck<'_>) -> Finding {
    let mut sentences =
        vec![format!("Packet {stuck} waits for no signal, yet the GPU does not finish it.")];
    sentences.extend(other_suspect(stuck));
    let advice = "The doorbell was never rung, or the queue has stopped: see the program's \
        standard error, and dmesg.";
    Finding::new(FindingKind::StalledQueue, &sentences, advice)
}

fn unreadable_ring(queue: &Queue) -> Finding {
    let seen = format!(
        "Queue {} stays at packet {}, and its ring cannot be read.",
        queue.address, queue.read_index,
    );
    Finding::new(FindingKind::StalledQueue, &[seen], "The ring may have been freed.")
}

/// What else may be to blame, since a real GPU's read index is not exact.
fn other_suspect(Stuck { queue, head }: Stuck<'_>) -> Option<String> {
    if head.pending.id != queue.read_index {
        return Some(format!(
            "The invalid slots from packet {} up to it are taken as finished, but one may be \
             unpublished.",
            queue.read_index,
        ));
    }
    let kernel = head.previous_kernel.as_ref()?;
    Some(format!(
        "Some GPUs release a slot early, so the kernel before it, {kernel}, may still run."
    ))
}

fn join(items: &[impl Display], separator: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}

/// Writes what follows the word "packet", such as `7 of queue 0x7f00 (kernel saxpy)`.
fn write_packet(f: &mut fmt::Formatter<'_>, queue: &Queue, pending: &PendingPacket) -> fmt::Result {
    write!(f, "{} of queue {} ", pending.id, queue.address)?;
    match (&pending.kernel, pending.packet) {
        (Some(name), _) => write!(f, "(kernel {name})"),
        (None, Decoded::KernelDispatch(it)) => write!(f, "(kernel at {})", it.kernel_object()),
        (None, Decoded::ExtendedDispatch(it)) => write!(f, "(kernel at {})", it.kernel_object()),
        (None, Decoded::BarrierAnd(_)) => f.write_str("(barrier-AND)"),
        (None, Decoded::BarrierOr(_)) => f.write_str("(barrier-OR)"),
        (None, Decoded::BarrierValue(_)) => f.write_str("(barrier-value)"),
        (None, packet) => write!(f, "({})", packet.name().replace('_', " ")),
    }
}

impl Display for Stuck<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_packet(f, self.queue, &self.head.pending)
    }
}

impl Display for Completer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_packet(f, self.queue, self.pending)
    }
}

impl Display for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (signal, value) = match *self {
            Self::Word { address, value, operand } => {
                let now = value.map_or("not readable".into(), |value| format!("now {value}"));
                return write!(f, "the word at {address} ({now}, compared with {operand})");
            }
            Self::Signal { signal, value } => (signal, value),
            Self::Comparison { barrier, value } => (barrier.signal(), value),
        };
        match value {
            Some(value) => write!(f, "signal {signal} (now {value})"),
            None => write!(f, "signal {signal} (not a readable signal)"),
        }
    }
}
