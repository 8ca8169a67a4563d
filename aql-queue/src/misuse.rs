//! Programs that must not compile. Each differs in one place from the first, which does.
//!
//! Stable rustdoc ignores the error codes, so CI also runs these with `RUSTC_BOOTSTRAP=1`.
//!
//! ```
//! # use aql_core::{AgentLimits, BarrierAnd, PacketId};
//! # use aql_queue::*;
//! static SHARED: StaticRing<4> = StaticRing::new();
//! let (ring, packet) = (StaticRing::<4, _>::single(PacketId::new(0)), BarrierAnd::new().build());
//! let mut slots = ring.producer().try_reserve(1).unwrap();
//! unsafe { slots.push(&packet) }.unwrap();
//! slots.commit();
//! ring.producer().ring().slots().get(PacketId::new(0)).snapshot();
//! Processor::<_, (), 1>::new(ring.consumer().unwrap(), AgentLimits::DEFAULT);
//! std::thread::spawn(move || drop(ring.producer().try_reserve(1)));
//! ```
//!
//! A capacity that is not a power of two:
//!
//! ```compile_fail,E0080
//! static RING: aql_queue::StaticRing<3> = aql_queue::StaticRing::new();
//! ```
//!
//! ```compile_fail,E0080
//! static RING: aql_queue::StaticRing<0> = aql_queue::StaticRing::new();
//! ```
//!
//! A processor that could never launch:
//!
//! ```compile_fail,E0080
//! let ring = aql_queue::StaticRing::<4>::new();
//! aql_queue::Processor::<_, (), 0>::new(ring.consumer().unwrap(), Default::default());
//! ```
//!
//! A second thread under the single protocol:
//!
//! ```compile_fail,E0277
//! let ring = aql_queue::StaticRing::<4, _>::single(Default::default());
//! std::thread::scope(|scope| drop(scope.spawn(|| drop(ring.producer().try_reserve(1)))));
//! ```
//!
//! ```compile_fail,E0277
//! let ring = aql_queue::StaticRing::<4, _>::single(Default::default());
//! let slots = ring.producer().try_reserve(1).unwrap();
//! std::thread::scope(|scope| drop(scope.spawn(|| slots.commit())));
//! ```
//!
//! Submitting from safe code:
//!
//! ```compile_fail,E0133
//! let ring = aql_queue::StaticRing::<4>::new();
//! ring.producer().try_submit(&[aql_core::BarrierAnd::new().build()]);
//! ```
//!
//! ```compile_fail,E0133
//! let ring = aql_queue::StaticRing::<4>::new();
//! ring.producer().try_reserve(1).unwrap().push(&aql_core::BarrierAnd::new().build());
//! ```
//!
//! Storing a header, or choosing a doorbell value, from safe code:
//!
//! ```compile_fail,E0624
//! aql_queue::Slot::new().publish(&aql_core::BarrierAnd::new().build());
//! ```
//!
//! ```compile_fail,E0133
//! use aql_queue::ProducerRing;
//! aql_queue::StaticRing::<4>::new().producer().ring().ring_doorbell(Default::default());
//! ```
//!
//! Writing after the commit:
//!
//! ```compile_fail,E0382
//! let ring = aql_queue::StaticRing::<4>::new();
//! let mut slots = ring.producer().try_reserve(2).unwrap();
//! slots.commit();
//! unsafe { slots.push(&aql_core::BarrierAnd::new().build()) };
//! ```
//!
//! Ringing twice for one reservation:
//!
//! ```compile_fail,E0382
//! let ring = aql_queue::StaticRing::<4>::new();
//! let published = ring.producer().try_reserve(1).unwrap().publish();
//! published.ring();
//! published.ring();
//! ```
//!
//! Ignoring a reservation:
//!
//! ```compile_fail
//! #![deny(unused_must_use)]
//! aql_queue::StaticRing::<4>::new().producer().try_reserve(1).unwrap();
//! ```
//!
//! A reservation that outlives its ring:
//!
//! ```compile_fail,E0505
//! let ring = aql_queue::StaticRing::<4>::new();
//! let slots = ring.producer().try_reserve(1).unwrap();
//! drop(ring);
//! slots.commit();
//! ```
//!
//! A raw view beside an open reservation:
//!
//! ```compile_fail,E0505
//! fn both(producer: aql_queue::Producer<aql_queue::SharedRing, aql_queue::Single>) {
//!     let slots = producer.try_reserve(1).unwrap();
//!     producer.into_raw();
//!     slots.commit();
//! }
//! ```
//!
//! A second consumer:
//!
//! ```compile_fail,E0599
//! aql_queue::StaticRing::<4>::new().consumer().unwrap().clone();
//! ```
//!
//! A slot's number where a packet's id belongs:
//!
//! ```compile_fail,E0308
//! fn first(slots: aql_queue::Slots<'_>) {
//!     slots.get(slots.size().slot(Default::default()));
//! }
//! ```
//!
//! The standard protocol on a ring whose write index cannot be exchanged:
//!
//! ```compile_fail,E0277
//! unsafe fn join(ring: impl aql_queue::ProducerRing) {
//!     unsafe { aql_queue::Producer::standard(ring) };
//! }
//! ```
//!
//! A protocol from another crate:
//!
//! ```compile_fail,E0277
//! struct Mine;
//! impl aql_queue::Protocol<aql_queue::SharedRing> for Mine {}
//! ```
