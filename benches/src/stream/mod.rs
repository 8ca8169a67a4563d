//! Producers and a consumer on threads of their own, against general-purpose queues.

mod traffic;

use std::slice;

use aql_core::Packet;
use aql_queue::{Consumer, ConsumerRing, Producer, ProducerRing, Protocol};
use crossbeam_queue::ArrayQueue;

use self::traffic::{Backoff, Tally, Traffic};
use crate::fixtures::Ends;
use crate::measure::{Candidate, compare_best};
use crate::{Error, Method, Outcome, RamRing};

/// The most packets that a consumer takes before it gives their slots back.
const DRAIN: usize = 256;

/// A queue, and how it is used.
type Implementation = (&'static str, fn(Traffic) -> Result<f64, Error>);

pub(crate) fn one_ordered(method: Method) -> Result<Outcome, Error> {
    compare(method, ordered::<1>, &[("", crossbeam::<1>)])
}

pub(crate) fn single(method: Method) -> Result<Outcome, Error> {
    compare(method, unshared, &[("pop; ", rtrb_by_packet), ("read_chunk; ", rtrb_by_chunk)])
}

pub(crate) fn eight_standard(method: Method) -> Result<Outcome, Error> {
    compare(method, standard::<8>, &[("", crossbeam::<8>)])
}

pub(crate) fn eight_ordered(method: Method) -> Result<Outcome, Error> {
    compare(
        method,
        ordered::<8>,
        &[("std; ", std_mutex::<8>), ("parking_lot; ", parking_lot_mutex::<8>)],
    )
}

fn compare(
    method: Method,
    ours: fn(Traffic) -> Result<f64, Error>,
    peers: &[Implementation],
) -> Result<Outcome, Error> {
    let candidates = |contenders: &[Implementation]| {
        let each = |&(name, run): &Implementation| {
            Backoff::ALL.map(|backoff| {
                let traffic = Traffic { packets: method.packets, backoff };
                Candidate::new(format!("{name}{backoff}"), move || run(traffic))
            })
        };
        contenders.iter().flat_map(each).collect()
    };
    compare_best(method, candidates(&[("", ours)]), candidates(peers))
}

#[inline]
fn send<R: ProducerRing>(producer: &Producer<R, impl Protocol<R>>, packet: &Packet) -> bool {
    // SAFETY: the consumer follows no address.
    unsafe { producer.try_submit(slice::from_ref(packet)) }.is_ok()
}

fn receiver(mut consumer: Consumer<impl ConsumerRing + Send>) -> impl FnMut(&mut Tally) + Send {
    move |tally| _ = consumer.drain(DRAIN, |_, packet| tally.note(packet))
}

/// Runs `body` on the ends that `open` makes of a fresh ring.
fn with_ring<P>(
    open: unsafe fn(&RamRing) -> Ends<P>,
    body: impl FnOnce(Ends<P>) -> Result<f64, Error>,
) -> Result<f64, Error> {
    let ring = RamRing::new();
    // SAFETY: these are the ring's only ends, and no body here keeps them.
    body(unsafe { open(&ring) })
}

fn ordered<const PRODUCERS: usize>(traffic: Traffic) -> Result<f64, Error> {
    with_ring(RamRing::ordered, |(producer, consumer)| {
        traffic.run(vec![|packet: &Packet| send(&producer, packet); PRODUCERS], receiver(consumer))
    })
}

fn standard<const PRODUCERS: usize>(traffic: Traffic) -> Result<f64, Error> {
    with_ring(RamRing::standard, |(producer, consumer)| {
        traffic.run(vec![|packet: &Packet| send(&producer, packet); PRODUCERS], receiver(consumer))
    })
}

fn unshared(traffic: Traffic) -> Result<f64, Error> {
    with_ring(RamRing::single, |(producer, consumer)| {
        traffic.run(vec![move |packet: &Packet| send(&producer, packet)], receiver(consumer))
    })
}

fn std_mutex<const PRODUCERS: usize>(traffic: Traffic) -> Result<f64, Error> {
    with_ring(RamRing::single, |(producer, consumer)| {
        let producer = std::sync::Mutex::new(producer);
        let sender =
            |packet: &Packet| producer.lock().is_ok_and(|producer| send(&producer, packet));
        traffic.run(vec![sender; PRODUCERS], receiver(consumer))
    })
}

fn parking_lot_mutex<const PRODUCERS: usize>(traffic: Traffic) -> Result<f64, Error> {
    with_ring(RamRing::single, |(producer, consumer)| {
        let producer = parking_lot::Mutex::new(producer);
        traffic.run(
            vec![|packet: &Packet| send(&producer.lock(), packet); PRODUCERS],
            receiver(consumer),
        )
    })
}

fn crossbeam<const PRODUCERS: usize>(traffic: Traffic) -> Result<f64, Error> {
    let queue = ArrayQueue::new(RamRing::SLOTS);
    traffic.run(vec![|packet: &Packet| queue.push(*packet).is_ok(); PRODUCERS], |tally| {
        std::iter::from_fn(|| queue.pop()).take(DRAIN).for_each(|packet| tally.note(&packet));
    })
}

/// A packet on a cache line of its own, as in our slots.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned(Packet);

fn rtrb(
    traffic: Traffic,
    receive: impl Fn(&mut rtrb::Consumer<Aligned>, &mut Tally) + Send,
) -> Result<f64, Error> {
    let (mut producer, mut consumer) = rtrb::RingBuffer::new(RamRing::SLOTS);
    let sender = move |packet: &Packet| producer.push(Aligned(*packet)).is_ok();
    traffic.run(vec![sender], move |tally| receive(&mut consumer, tally))
}

fn rtrb_by_packet(traffic: Traffic) -> Result<f64, Error> {
    rtrb(traffic, |consumer, tally| {
        std::iter::from_fn(|| consumer.pop().ok())
            .take(DRAIN)
            .for_each(|packet| tally.note(&packet.0));
    })
}

fn rtrb_by_chunk(traffic: Traffic) -> Result<f64, Error> {
    rtrb(traffic, |consumer, tally| {
        if let Ok(chunk) = consumer.read_chunk(consumer.slots().min(DRAIN)) {
            let (front, back) = chunk.as_slices();
            front.iter().chain(back).for_each(|packet| tally.note(&packet.0));
            chunk.commit_all();
        }
    })
}
