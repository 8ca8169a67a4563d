//! Queue objects.

use std::collections::HashSet;

use aql_core::{HsaQueue, PacketType, QueueFeatures, QueueType, Status};
use hsa_backend::{Access, Error};
use parking_lot::Mutex;

use crate::bench::{Bench, Checked, Stop, ensure, ensure_eq, need};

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
}

fn starts_empty(b: &Bench) -> Checked {
    // The second queue may get the memory that the first has used.
    for _ in 0..2 {
        let lane = b.lane()?;
        ensure_eq("(read index, write index)", (lane.read(), lane.write()), (0, 0))?;
        for slot in 0..lane.slots() {
            ensure_eq(
                format_args!("the type of slot {slot}"),
                lane.type_at(slot.into()),
                PacketType::Invalid,
            )?;
        }
        lane.run_markers(3)?;
    }
    Ok(())
}

fn has_a_sound_descriptor(b: &Bench) -> Checked {
    let info = b.info();
    let sizes = (0..32).map(|log| 1 << log);
    for wish in sizes.filter(|size| (info.min_queue_size..=info.max_queue_size).contains(size)) {
        let queue = b.lane_from(b.queue().size(wish))?.descriptor();
        let (size, base) = (queue.size.get(), queue.base_address.get());
        ensure(
            size.is_power_of_two() && size >= wish,
            format_args!("a power of two of at least {wish} slots"),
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

fn refuses_bad_requests(b: &Bench) -> Checked {
    let uneven = (b.size_near(128) / 4 * 3).max(3);
    let requests = [
        ("0 slots".into(), b.queue().size(0)),
        (format!("{uneven} slots"), b.queue().size(uneven)),
        ("type 99".into(), b.queue().queue_type(QueueType::new(99))),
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

fn rounds_small_sizes_up(b: &Bench) -> Checked {
    let least = b.info().min_queue_size;
    need(least > 1, "a minimum queue size above 1")?;
    let expected = format_args!("a request for {} slots gives at least {least}", least / 2);
    let queue =
        b.queue().size(least / 2).build_raw().map_err(|error| Stop::fail(expected, error))?;
    let size = queue.descriptor().size.get();
    ensure(size >= least, expected, format_args!("it gave {size}"))
}

fn never_reuses_ids(b: &Bench) -> Checked {
    let mut ids = HashSet::new();
    for _ in b.rounds(16) {
        let id = b.lane()?.descriptor().id.get();
        ensure(ids.insert(id), "a new id for each queue", format_args!("id {id} came twice"))?;
    }
    Ok(())
}

fn fills_every_slot(b: &Bench) -> Checked {
    let lane = b.lane()?;
    let marker = b.marker()?.counting(lane.slots());
    let ids = lane.stage((0..lane.slots()).map(|_| &marker))?;
    // Nothing can start before the first slot, so the ring is full when anything does.
    ids.clone().rev().for_each(|id| lane.publish(id));
    lane.ring(ids.end - 1);
    b.completes([&marker])
}

pub(super) fn wraps(b: &Bench) -> Checked {
    let lane = b.lane()?;
    let markers = b.markers(lane.slots().min(7))?;
    let end = u64::from(lane.slots()) * u64::from(b.rounds(4).end.max(4));
    for length in [3, 5, 7].into_iter().cycle().take_while(|_| lane.next() < end) {
        let batch = &markers[..length.min(markers.len())];
        batch.iter().for_each(|marker| marker.done.store(1));
        lane.submit(batch)?;
        b.completes(batch)?;
    }
    Ok(())
}

fn blocks_alone(b: &Bench) -> Checked {
    b.need_queues(2)?;
    let (blocked, free, gate) = (b.lane()?, b.lane()?, b.gate()?);
    let barrier = b.after(&gate)?;
    blocked.submit([&barrier])?;
    b.pending([&barrier], "while its gate is closed")?;
    free.run(&b.marker()?)?;
    gate.store(0);
    b.completes([&barrier])
}

fn ignores_packets_once_inactive(b: &Bench) -> Checked {
    // The hardware's queue will be gone, and perhaps its doorbell with it.
    let lane = b.lane_from(b.queue().access(Access::Runtime))?;
    lane.run(&b.marker()?)?;
    lane.inactivate()?;
    let late = b.marker()?;
    lane.submit([&late])?;
    b.pending([&late], "in an inactive queue")?;
    drop(lane);
    b.lane()?.run(&b.marker()?)
}

fn serves_many_threads(b: &Bench) -> Checked {
    b.need_queues(2)?;
    let count = b.info().max_queues.min(8);
    for _ in b.rounds(2) {
        let lanes = b.threads(count, |_| {
            let lane = b.lane()?;
            lane.run(&b.marker()?)?;
            Ok(lane)
        })?;
        let distinct = |field: fn(HsaQueue) -> u64| {
            lanes.iter().map(|lane| field(lane.descriptor())).collect::<HashSet<_>>().len() as u32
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
        let lanes = Mutex::new(lanes);
        b.threads(count, |_| {
            let lane = lanes.lock().pop();
            lane.map_or(Ok(()), |lane| lane.run(&b.marker()?))
        })?;
    }
    if b.allows_hazards() {
        return runs_out_of_queues(b);
    }
    b.note("exhaustion needs --hazardous");
    Ok(())
}

fn runs_out_of_queues(b: &Bench) -> Checked {
    let mut queues = Vec::new();
    while queues.len() <= b.info().max_queues.min(1024) as usize {
        b.tick()?;
        match b.queue().build_raw() {
            Ok(queue) => queues.push(queue),
            Err(error) => {
                let is_right = error.status() == Some(Status::OUT_OF_RESOURCES);
                return ensure(is_right, "exhaustion gives OUT_OF_RESOURCES", error);
            }
        }
    }
    b.note(format_args!("{} queues did not exhaust the agent", queues.len()));
    Ok(())
}

fn keeps_its_descriptor(b: &Bench) -> Checked {
    let lane = b.lane()?;
    let before = lane.descriptor();
    for count in [1, lane.slots()] {
        lane.run_markers(count)?;
        ensure_eq("the descriptor", lane.descriptor(), before)?;
    }
    Ok(())
}

fn has_coherent_attributes(b: &Bench) -> Checked {
    /// The size of each `hsa_agent_info_t` attribute, by its number.
    const WIDTHS: [usize; 25] =
        [64, 64, 4, 4, 4, 4, 4, 6, 4, 12, 4, 4, 4, 4, 4, 4, 4, 4, 16, 8, 128, 2, 2, 4, 1];
    let info = b.info();
    let (least, most) = (info.min_queue_size, info.max_queue_size);
    ensure(
        least.is_power_of_two() && most.is_power_of_two() && least <= most,
        "the limits of a queue's size are powers of two, in order",
        format_args!("they are {least} and {most}"),
    )?;
    ensure(info.max_queues > 0, "room for a queue", "the most queues is 0")?;

    for (attribute, width) in (0..).zip(WIDTHS) {
        const GUARD: u8 = 0xA5;
        let mut answer = [GUARD; 256];
        match b.agent.driver().raw_attribute(attribute, &mut answer) {
            Err(Error::Unsupported(missing)) => {
                b.note(format_args!("the check of widths needs {missing}"));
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

fn leaves_soft_queues_to_the_application(b: &Bench) -> Checked {
    let (doorbell, features) = (b.signal(-1)?, QueueFeatures::AGENT_DISPATCH);
    let request = b.queue().access(Access::Runtime).size(8).queue_type(QueueType::SINGLE);
    let lane = b.lane_from(request.soft(&doorbell, features))?;
    // With no consumer, there is no point in draining it.
    let checked = (|| {
        let queue = lane.descriptor();
        ensure_eq(
            "(size, type, features, doorbell)",
            (queue.size.get(), queue.queue_type(), queue.features(), queue.doorbell_signal.get()),
            (8, QueueType::SINGLE, features, doorbell.handle().get()),
        )?;
        let markers = b.markers(2)?;
        lane.submit(&markers)?;
        ensure_eq("the doorbell signal", doorbell.load(), 1)?;
        b.pending(&markers, "until the application runs it")?;
        ensure_eq("the read index", lane.read(), 0)?;

        let consumed = b.threads(1, |_| {
            let mut packets = Vec::new();
            // SAFETY: this is the only consumer, and it follows no address.
            let consumer = unsafe { lane.consumer() };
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
        ensure_eq("the read index", lane.read(), 2)
    })();
    lane.inactivate()?;
    checked
}
