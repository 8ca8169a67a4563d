//! The ring protocols, over a driver's queue.

use aql_queue::{Mark, Producer, Ring, Single, Standard};

use super::QueueRing;
use crate::Error;
use crate::driver::ProtocolKind;

/// Many threads, all submitting through one [`Queue`](crate::Queue). This is the default.
pub type Ordered = aql_queue::Ordered<Box<[Mark]>>;

/// [`Ordered`], [`Single`] or [`Standard`]. Other crates cannot implement it.
pub trait Protocol: aql_queue::Protocol<QueueRing> + Attach {}

#[expect(unnameable_types, reason = "it seals `Protocol`")]
pub trait Attach: Sized {
    const KIND: ProtocolKind;

    /// # Safety
    ///
    /// As for this protocol's constructor of a `Producer`.
    unsafe fn attach(ring: QueueRing) -> Result<Producer<QueueRing, Self>, Error>;
}

impl Protocol for Ordered {}
impl Protocol for Single {}
impl Protocol for Standard {}

impl Attach for Ordered {
    const KIND: ProtocolKind = ProtocolKind::Ordered;

    unsafe fn attach(ring: QueueRing) -> Result<Producer<QueueRing, Self>, Error> {
        let marks = (0..ring.slots().size().get()).map(|_| Mark::new()).collect();
        // SAFETY: the marks are new and boxed, and the caller promises the rest.
        unsafe { Producer::ordered(ring, marks) }.map_err(|error| Error::Driver(error.into()))
    }
}

impl Attach for Single {
    const KIND: ProtocolKind = ProtocolKind::Single;

    unsafe fn attach(ring: QueueRing) -> Result<Producer<QueueRing, Self>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(unsafe { Producer::single(ring) })
    }
}

impl Attach for Standard {
    const KIND: ProtocolKind = ProtocolKind::Standard;

    unsafe fn attach(ring: QueueRing) -> Result<Producer<QueueRing, Self>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(unsafe { Producer::standard(ring) })
    }
}
