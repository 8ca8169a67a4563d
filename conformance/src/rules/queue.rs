//! Queue objects.

use std::collections::HashSet;

use aql_core::{HsaQueue, PacketType, QueueFeatures, QueueType, Status};
use hsa_backend::{Access, Capabilities, Error};
use parking_lot::Mutex;

use crate::fixture::{Checked, Fixture, PacketKind, Stall, Stop, ensure, ensure_eq, in_case, need};

rules! {
    "QUEUE-01" Spec Safe starts_empty ["hsa.h"]
        "A new queue has both indices at 0 and every slot INVALID";
    "QUEUE-02" Spec Safe has_a_sound_descriptor ["hsa.h"]
        "A queue's size is a power of two and at least the request, its ring is 64-byte aligned, it has a doorbell, and its features are the agent's";
    "QUEUE-03" Spec Safe refuses_bad_requests ["hsa.h"]
        "Size 0, a size that is not a power of two, or an unknown type gives INVALID_ARGUMENT";
    "QUEUE-04" Spec Safe rounds_small_sizes_up ["hsa.h"]
        "A power of two below the minimum size is rounded up";
    "QUEUE-05" Spec Safe never_reuses_ids ["hsa.h"]
        "Queue ids are never reused within a process";
    "QUEUE-06" Spec Waits fills_every_slot ["HSA System Architecture 2.8.3"]
        "All of a queue's slots can be outstanding at once";
    "QUEUE-07" Spec Safe wraps ["HSA Runtime"]
        "A packet's slot is its id modulo the size on every lap, also in a batch that crosses the end";
    "QUEUE-08" Spec Waits blocks_alone ["HSA System Architecture 2.10"]
        "A blocked queue does not stop another queue";
    "QUEUE-09" Spec Safe ignores_packets_once_inactive ["hsa.h"]
        "An inactivated queue ignores new packets, and can still be destroyed";
    "QUEUE-10" Spec Safe serves_many_threads ["hsa.h"]
        "Many threads can create, use and destroy queues, and exhaustion gives OUT_OF_RESOURCES";
    "QUEUE-11" Spec Safe keeps_its_descriptor ["HSA Runtime"]
        "The public descriptor never changes";
    "QUEUE-12" Spec Safe has_coherent_attributes ["hsa.h"]
        "The agent's queue limits are ordered powers of two, and each attribute query writes only its type's width";
    "QUEUE-13" Spec Safe leaves_soft_queues_to_the_application ["hsa.h"]
        "A soft queue keeps the given size, type, features and doorbell, and only the application consumes it";
    "QUEUE-14" Spec Waits runs_beside_every_stall ["HSA System Architecture 2.10"]
        "However a queue is held up, others run every type of packet, and come and go without disturbing it";
    "QUEUE-15" Spec Safe serves_a_single_producer ["hsa.h"]
        "A single-producer queue runs every type of packet";
}

fn starts_empty(f: &Fixture) -> Checked {
    // The second queue may get the memory that the first has used.
    for _ in 0..2 {
        let queue = f.queue()?;
        ensure_eq("(read index, write index)", (queue.read(), queue.write()), (0, 0))?;
        for slot in 0..queue.slots() {
            ensure_eq(
                format_args!("the type of slot {slot}"),
                queue.type_at(slot.into()),
                PacketType::Invalid,
            )?;
        }
        queue.run_markers(3)?;
    }
    Ok(())
}

fn has_a_sound_descriptor(f: &Fixture) -> Checked {
    f.note_host_only();
    let info = f.info();
    let sizes = (0..32).map(|log| 1 << log);
    for wanted in sizes.filter(|size| (info.min_queue_size..=info.max_queue_size).contains(size)) {
        let queue = f.queue_from(f.queue_builder().size(wanted))?.descriptor();
        let size = queue.size.get();
        let base = queue.base_address.get();
        ensure(
            size.is_power_of_two() && size >= wanted,
            format_args!("a power of two of at least {wanted} slots"),
            format_args!("{size} slots"),
        )?;
        ensure(
            base != 0 && base.is_multiple_of(64),
            "a ring on a 64-byte boundary",
            format_args!("it is at {base:#x}"),
        )?;
        ensure(queue.doorbell_signal.get() != 0, "a doorbell", "its handle is null")?;
        ensure_eq("the queue's set of features", queue.features(), info.features)?;
    }
    Ok(())
}

fn refuses_bad_requests(f: &Fixture) -> Checked {
    f.note_host_only();
    let uneven = (f.size_near(128) / 4 * 3).max(3);
    let requests = [
        ("0 slots".into(), f.queue_builder().size(0)),
        (format!("{uneven} slots"), f.queue_builder().size(uneven)),
        ("type 99".into(), f.queue_builder().queue_type(QueueType::new(99))),
    ];
    for (what, request) in requests {
        let expected = format_args!("a queue of {what} is refused with INVALID_ARGUMENT");
        let Err(error) = request.build_raw() else {
            return Err(Stop::fail(expected, "it was created"));
        };
        ensure(error.status() == Some(Status::INVALID_ARGUMENT), expected, &error)?;
    }
    Ok(())
}

fn rounds_small_sizes_up(f: &Fixture) -> Checked {
    f.note_host_only();
    let least = f.info().min_queue_size;
    need(least > 1, "a minimum queue size above 1")?;
    let expected = format_args!("a request for {} slots gives at least {least}", least / 2);
    let queue = f
        .queue_builder()
        .size(least / 2)
        .build_raw()
        .map_err(|error| Stop::fail(expected, error))?;
    let size = queue.descriptor().size.get();
    ensure(size >= least, expected, format_args!("it gave {size}"))
}

fn never_reuses_ids(f: &Fixture) -> Checked {
    f.note_host_only();
    let mut ids = HashSet::new();
    for _ in f.rounds(16) {
        let id = f.queue()?.descriptor().id.get();
        ensure(ids.insert(id), "a new id for each queue", format_args!("id {id} came twice"))?;
    }
    Ok(())
}

fn fills_every_slot(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let marker = f.marker()?.counting(queue.slots());
    let ids = queue.stage((0..queue.slots()).map(|_| &marker))?;
    // Nothing can start before the first slot, so the ring is full when anything does.
    ids.clone().rev().for_each(|id| queue.publish(id));
    queue.ring(ids.end - 1);
    f.completes([&marker])
}

pub(super) fn wraps(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let markers = f.markers(queue.slots().min(7))?;
    let end = u64::from(queue.slots()) * u64::from(f.rounds(4).end.max(4));
    for length in [3, 5, 7].into_iter().cycle().take_while(|_| queue.next() < end) {
        let batch = &markers[..length.min(markers.len())];
        batch.iter().for_each(|marker| marker.done.store(1));
        queue.submit(batch)?;
        f.completes(batch)?;
    }
    Ok(())
}

fn blocks_alone(f: &Fixture) -> Checked {
    f.need_queues(2)?;
    let blocked = f.queue()?;
    let free = f.queue()?;
    let gate = f.gate()?;
    let barrier = f.after(&gate)?;
    blocked.submit([&barrier])?;
    f.pending([&barrier], "while its gate is closed")?;
    free.run(&f.marker()?)?;
    gate.store(0);
    f.completes([&barrier])
}

fn ignores_packets_once_inactive(f: &Fixture) -> Checked {
    // The hardware's queue will be gone, and perhaps its doorbell with it.
    let queue = f.queue_from(f.queue_builder().access(Access::Runtime))?;
    queue.run(&f.marker()?)?;
    // SAFETY: the only packet has completed. The rule rings the doorbell once more, which is what
    // it tests, and has no other queue until then.
    unsafe { queue.driver().inactivate_quiescent() }?;
    queue.inactivate()?;
    let late = f.marker()?;
    queue.submit([&late])?;
    f.pending([&late], "in an inactive queue")?;
    drop(queue);
    f.queue()?.run(&f.marker()?)
}

fn serves_many_threads(f: &Fixture) -> Checked {
    f.need_queues(2)?;
    let count = f.info().max_queues.min(8);
    for _ in f.rounds(2) {
        let queues = f.threads(count, |_| {
            let queue = f.queue()?;
            queue.run(&f.marker()?)?;
            Ok(queue)
        })?;
        let distinct = |field: fn(HsaQueue) -> u64| {
            queues.iter().map(|queue| field(queue.descriptor())).collect::<HashSet<_>>().len()
                as u32
        };
        ensure_eq("the number of different ids", distinct(|queue| queue.id.get()), count)?;
        ensure_eq(
            "the number of different rings",
            distinct(|queue| queue.base_address.get()),
            count,
        )?;
        ensure_eq(
            "the number of different doorbells",
            distinct(|queue| queue.doorbell_signal.get()),
            count,
        )?;
        let queues = Mutex::new(queues);
        f.threads(count, |_| {
            let queue = queues.lock().pop();
            queue.map_or(Ok(()), |queue| queue.run(&f.marker()?))
        })?;
    }
    if f.allows_hazards() {
        return runs_out_of_queues(f);
    }
    f.note("exhaustion needs --hazardous");
    Ok(())
}

fn runs_out_of_queues(f: &Fixture) -> Checked {
    let mut queues = Vec::new();
    while queues.len() <= f.info().max_queues.min(1024) as usize {
        f.heartbeat()?;
        match f.queue_builder().build_raw() {
            Ok(queue) => queues.push(queue),
            Err(error) => {
                let is_right = error.status() == Some(Status::OUT_OF_RESOURCES);
                return ensure(is_right, "exhaustion gives OUT_OF_RESOURCES", error);
            }
        }
    }
    f.note(format_args!("{} queues did not exhaust the agent", queues.len()));
    Ok(())
}

fn keeps_its_descriptor(f: &Fixture) -> Checked {
    let queue = f.queue()?;
    let before = queue.descriptor();
    for count in [1, queue.slots()] {
        queue.run_markers(count)?;
        ensure_eq("the descriptor", queue.descriptor(), before)?;
    }
    Ok(())
}

fn has_coherent_attributes(f: &Fixture) -> Checked {
    /// The size of each `hsa_agent_info_t` attribute, by its number.
    const WIDTHS: [usize; 25] =
        [64, 64, 4, 4, 4, 4, 4, 6, 4, 12, 4, 4, 4, 4, 4, 4, 4, 4, 16, 8, 128, 2, 2, 4, 1];
    f.note_host_only();
    let info = f.info();
    let least = info.min_queue_size;
    let most = info.max_queue_size;
    ensure(
        least.is_power_of_two() && most.is_power_of_two() && least <= most,
        "the limits of a queue's size are powers of two, in order",
        format_args!("they are {least} and {most}"),
    )?;
    ensure(info.max_queues > 0, "room for a queue", "the most queues is 0")?;

    for (attribute, width) in (0..).zip(WIDTHS) {
        const GUARD: u8 = 0xA5;
        let mut answer = [GUARD; 256];
        match f.agent.driver().raw_attribute(attribute, &mut answer) {
            Err(Error::Unsupported(missing)) => {
                f.note(format_args!("the check of widths needs {missing}"));
                break;
            }
            other => other?,
        }
        let written = answer.iter().rposition(|&byte| byte != GUARD).map_or(0, |last| last + 1);
        ensure(
            written <= width,
            format_args!("attribute {attribute} takes {width} bytes"),
            format_args!("{written} were written"),
        )?;
    }
    Ok(())
}

fn leaves_soft_queues_to_the_application(f: &Fixture) -> Checked {
    f.note_host_only();
    let doorbell = f.signal(-1)?;
    let features = QueueFeatures::AGENT_DISPATCH;
    let request = f.queue_builder().access(Access::Runtime).size(8).queue_type(QueueType::SINGLE);
    let queue = f.queue_from(request.soft(&doorbell, features))?;
    // Nothing consumes this queue, so it is inactivated whatever the result: a drain would time out.
    let checked = (|| {
        let seen = queue.descriptor();
        ensure_eq(
            "(size, type, features, doorbell)",
            (seen.size.get(), seen.queue_type(), seen.features(), seen.doorbell_signal.get()),
            (8, QueueType::SINGLE, features, doorbell.handle().get()),
        )?;
        let markers = f.markers(2)?;
        queue.submit(&markers)?;
        ensure_eq("the doorbell signal", doorbell.load(), 1)?;
        f.pending(&markers, "until the application runs it")?;
        ensure_eq("the read index", queue.read(), 0)?;

        let consumed = f.threads(1, |_| {
            let mut packets = Vec::new();
            // SAFETY: this is the only consumer, and it follows no address.
            let consumer = unsafe { queue.consumer() };
            let mut consumer =
                consumer.ok_or_else(|| Stop::fail("a consumer's side", "there is none"))?;
            consumer.drain(8, |_, packet| packets.push(*packet));
            Ok(packets)
        })?;
        ensure_eq(
            "what the consumer got",
            consumed.concat(),
            vec![markers[0].packet(), markers[1].packet()],
        )?;
        ensure_eq("the read index", queue.read(), 2)
    })();
    queue.inactivate()?;
    checked
}

fn runs_beside_every_stall(f: &Fixture) -> Checked {
    f.need_queues(3)?;
    f.for_each_stall(|stall| {
        // An agent may keep its queues in a list, so one is made before and one after.
        let (older, held) = (f.queue()?, f.queue()?);
        let stalled = f.stall(&held, stall)?;
        let has_room = !stall.has_kernel()
            || (f.has(Capabilities::CONCURRENT_KERNELS) && stall != Stall::Kernels);
        for other in [older, f.queue()?] {
            f.for_each_kind(|kind| match kind {
                PacketKind::KernelDispatch | PacketKind::ExtendedDispatch if !has_room => Ok(()),
                _ => in_case("another queue", other.run(&f.packet_of(kind)?.barrier())),
            })?;
            other.finish_and_close()?;
        }
        stalled.ends(f, &held)
    })
}

fn serves_a_single_producer(f: &Fixture) -> Checked {
    let queue = f.queue_from(f.queue_builder().queue_type(QueueType::SINGLE))?;
    let check = || {
        queue.run_markers(queue.slots() + 3)?;
        f.for_each_kind(|kind| queue.run(&f.packet_of(kind)?))
    };
    in_case("a single-producer queue", check())
}
