//! The ring protocols, over a driver's queue.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use aql_queue::{Mark, Producer, Ring, Single, Standard};

use super::QueueRing;
use super::drain::Enqueue;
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

    /// A way for other threads to the producer, if the protocol allows them one.
    fn share(producer: &Arc<Producer<QueueRing, Self>>) -> Option<Weak<dyn Enqueue>>;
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

    fn share(producer: &Arc<Producer<QueueRing, Self>>) -> Option<Weak<dyn Enqueue>> {
        Some(Arc::<Producer<_, _>>::downgrade(producer))
    }
}

impl Attach for Single {
    const KIND: ProtocolKind = ProtocolKind::Single;

    unsafe fn attach(ring: QueueRing) -> Result<Producer<QueueRing, Self>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(unsafe { Producer::single(ring) })
    }

    fn share(_: &Arc<Producer<QueueRing, Self>>) -> Option<Weak<dyn Enqueue>> {
        None
    }
}

impl Attach for Standard {
    const KIND: ProtocolKind = ProtocolKind::Standard;

    unsafe fn attach(ring: QueueRing) -> Result<Producer<QueueRing, Self>, Error> {
        // SAFETY: the caller's promise is passed on.
        Ok(unsafe { Producer::standard(ring) })
    }

    fn share(producer: &Arc<Producer<QueueRing, Self>>) -> Option<Weak<dyn Enqueue>> {
        Some(Arc::<Producer<_, _>>::downgrade(producer))
    }
}

/// A queue's producer, which a shutdown can reach too if its protocol is for several threads.
pub(super) struct OwnedProducer<P>(Arc<Producer<QueueRing, P>>, PhantomData<P>);

impl<P: Protocol> OwnedProducer<P> {
    pub(super) fn new(producer: Producer<QueueRing, P>) -> Self {
        Self(Arc::new(producer), PhantomData)
    }

    pub(super) fn share(&self) -> Option<Weak<dyn Enqueue>> {
        P::share(&self.0)
    }
}

// SAFETY: the `Arc` is never cloned, and `Attach::share` gives out a weak reference only to a
// producer that is `Sync`. Any other is owned as if it were in a `Box`.
unsafe impl<P: Send> Send for OwnedProducer<P> {}
// SAFETY: a shared reference gives only a shared reference to the producer.
unsafe impl<P: Sync> Sync for OwnedProducer<P> {}

impl<P> Deref for OwnedProducer<P> {
    type Target = Producer<QueueRing, P>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
