//! The submitting end of a ring.

use core::ffi::c_void;
use core::slice;

use aql_core::{Packet, PacketId};
use aql_queue::{
    Doorbell, Mark, Ordered, Producer, ReserveError, Ring, RingMemory, SharedRing, Single,
    SubmitError,
};

use crate::packet::aql_packet_t;
use crate::pointer::{checked, output, read};
use crate::ring::{aql_ring_t, attach};
use crate::status::*;
use crate::storage::{Opaque, Place};

/// Any threads and interrupt handlers, all through one producer. Prefer this protocol: the write
/// index and the doorbell never cover a slot that is still being written.
pub const AQL_PROTOCOL_ORDERED: u32 = 0;
/// One thread, and one producer.
pub const AQL_PROTOCOL_SINGLE: u32 = 1;
/// HSA's own, which other code can join. It needs 64-bit atomics.
pub const AQL_PROTOCOL_STANDARD: u32 = 2;

/// How a producer works. With only `marks` set, it uses the ordered protocol and rings no doorbell.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct aql_producer_config_t {
    /// An `AQL_PROTOCOL_`.
    pub protocol: u32,
    /// For the ordered protocol: an array with a word for each slot. It needs no initialising, and
    /// only the producer may touch it afterwards.
    pub marks: *mut u32,
    /// Whether the slots are in ordinary memory. If not, a batch costs two more fences.
    pub coherent: bool,
    /// Tells the agent that packets up to `last` are ready, or is null. Its effect must be ordered
    /// after the caller's earlier stores and before later ones.
    pub doorbell: Option<unsafe extern "C" fn(context: *mut c_void, last: u64)>,
    /// What the doorbell gets.
    pub context: *mut c_void,
}

/// Storage for a producer. It must not be copied or moved once it is initialised.
#[derive(Debug)]
#[repr(C)]
pub struct aql_producer_t {
    opaque: [usize; 96],
}

impl Opaque for aql_producer_t {
    type Value = AnyProducer;
    const TAG: usize = 0x7072_6f64;
}

#[allow(clippy::large_enum_variant, reason = "the storage has one size")]
pub(crate) enum AnyProducer {
    Ordered(Producer<SharedRing<Callback>, Ordered<&'static [Mark]>>),
    Single(Producer<SharedRing<Callback>, Single>),
    #[cfg(target_has_atomic = "64")]
    Standard(Producer<SharedRing<Callback>, aql_queue::Standard>),
}

pub(crate) struct Callback(aql_producer_config_t);

// SAFETY: the header passes the duty on to the callback.
unsafe impl Doorbell for Callback {
    unsafe fn ring(&self, last: PacketId) {
        if let Some(doorbell) = self.0.doorbell {
            // SAFETY: the program gave this function for this context.
            unsafe { doorbell(self.0.context, last.get()) }
        }
    }
}

/// # Safety
///
/// A pointer that passes the check must point to `count` words that are ours from now on.
unsafe fn marks(words: *mut u32, count: usize) -> Result<&'static [Mark]> {
    const { assert!(size_of::<Mark>() == size_of::<u32>()) };
    let first = checked(words.cast::<Mark>())?;
    // SAFETY: the caller's promise. Each mark is written before the slice is made.
    unsafe {
        (0..count).for_each(|index| first.add(index).write(Mark::new()));
        Ok(slice::from_raw_parts(first.as_ptr(), count))
    }
}

/// Makes a producer that starts at the ring's write index. Except under the standard protocol, it
/// must be the ring's only one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_producer_init(
    producer: *mut aql_producer_t,
    ring: *const aql_ring_t,
    config: *const aql_producer_config_t,
) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers.
        let (place, config) = unsafe { (Place::new(producer)?, read(config)?) };
        let memory = if config.coherent { RingMemory::Coherent } else { RingMemory::WriteCombined };
        // SAFETY: as above, and the program vouches for the kind of memory.
        let ring = unsafe { attach(ring, Callback(config))?.with_memory(memory) };
        // SAFETY: the program vouches for the marks, and for who else submits.
        place.put(unsafe {
            match config.protocol {
                AQL_PROTOCOL_ORDERED => {
                    let marks = marks(config.marks, ring.slots().size().get() as usize)?;
                    AnyProducer::Ordered(Producer::ordered(ring, marks).or(Err(AQL_ERROR_SIZE))?)
                }
                AQL_PROTOCOL_SINGLE => AnyProducer::Single(Producer::single(ring)),
                #[cfg(target_has_atomic = "64")]
                AQL_PROTOCOL_STANDARD => AnyProducer::Standard(Producer::standard(ring)),
                #[cfg(not(target_has_atomic = "64"))]
                AQL_PROTOCOL_STANDARD => return Err(AQL_STATUS_NOT_SUPPORTED),
                _ => return Err(AQL_STATUS_INVALID_ARGUMENT),
            }
        });
        Ok(())
    })
}

/// Submits all of `packets` with one doorbell, or none, and gives the first one's id. Whatever they
/// point to must stay valid until they complete.
///
/// `AQL_BUSY` means that there is no room now, `AQL_STATUS_INVALID_PACKET_FORMAT` that a packet has
/// the type INVALID, and `AQL_STATUS_INVALID_INDEX` that the read index is ahead of all claims.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aql_producer_submit(
    producer: *mut aql_producer_t,
    packets: *const aql_packet_t,
    count: usize,
    first_id: *mut u64,
) -> aql_status_t {
    run(|| {
        // SAFETY: the header's rule for pointers.
        let (place, first_id) = unsafe { (Place::new(producer)?, output(first_id)?) };
        let packets = checked(packets.cast::<Packet>())?;
        if count > isize::MAX as usize / Packet::SIZE {
            return Err(AQL_ERROR_SIZE);
        }
        // SAFETY: as above, and the program vouches for the packets and for its protocol's threads.
        let submitted = unsafe {
            let packets = slice::from_raw_parts(packets.as_ptr(), count);
            match place.shared()? {
                AnyProducer::Ordered(producer) => producer.try_submit(packets),
                AnyProducer::Single(producer) => producer.try_submit(packets),
                #[cfg(target_has_atomic = "64")]
                AnyProducer::Standard(producer) => producer.try_submit(packets),
            }
        };
        first_id.write(submitted.map_err(submit_status)?.get());
        Ok(())
    })
}

fn submit_status(error: SubmitError) -> aql_status_t {
    match error {
        SubmitError::InvalidPacket { .. } => AQL_STATUS_INVALID_PACKET_FORMAT,
        SubmitError::Reserve(ReserveError::Full) => AQL_BUSY,
        SubmitError::Reserve(ReserveError::NeverFits { .. }) => AQL_ERROR_SIZE,
        SubmitError::Reserve(ReserveError::ReadIndexAhead { .. }) => AQL_STATUS_INVALID_INDEX,
        _ => AQL_STATUS_ERROR,
    }
}
