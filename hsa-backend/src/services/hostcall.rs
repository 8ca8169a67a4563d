//! The shared memory through which a kernel calls the host, as AMD's device libraries lay it out.
//!
//! A wave pops a packet from the free stack, fills it, pushes it on the ready stack, adds to the
//! doorbell, and spins until the host clears its flag. A stack links *tagged indices*: the bits above
//! the index count a packet's uses, and 0 is the end.

use std::mem::offset_of;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Release;

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::error::ServiceError;
use crate::memory::words;
use crate::{Agent, Buffer, Capabilities, Error, MemoryKind, Signal};

/// A packet has room for this many lanes, also where a wave has 32.
const LANES: usize = 64;
/// The interpreter keeps up to this many waves of one queue running, whatever the model.
const EMULATED_WAVES: usize = 4096;
const WAITING: u32 = 1;

/// One lane's words.
pub(super) type Request = [u64; 8];
pub(super) type Reply = [u64; 2];

#[derive(Immutable, IntoBytes)]
#[repr(C)]
struct Control {
    headers: U64,
    payloads: U64,
    doorbell: U64,
    free_stack: U64,
    ready_stack: U64,
    index_mask: U64,
}

#[derive(FromBytes, Immutable, IntoBytes)]
#[repr(C)]
struct Header {
    next: U64,
    active_lanes: U64,
    service: U32,
    control: U32,
}

pub(super) struct HostcallBuffer {
    pub(super) memory: Buffer,
    packets: usize,
    pub(super) doorbell: Signal,
}

impl HostcallBuffer {
    pub(super) fn new(agent: &Agent) -> Result<Self, Error> {
        let info = agent.info();
        if !info.capabilities.contains(Capabilities::HOST_ATOMICS) {
            return Err(Error::Unsupported("atomics on host memory".into()));
        }
        // A wave never looks whether the free stack is empty, so each that can run needs a packet.
        let waves = info.compute_units as usize * info.waves_per_unit as usize;
        let packets = waves.max(if info.emulated { EMULATED_WAVES } else { 2 });
        let is_cached = agent.caches_fine_grained_memory();
        let kind = if is_cached { MemoryKind::Kernarg } else { MemoryKind::FineGrained };
        let memory =
            agent.allocate(kind, payloads(packets) + packets * size_of::<[Request; LANES]>())?;
        if memory.words().is_none() {
            return Err(Error::Unsupported("host memory that the host can reach".into()));
        }
        let this = Self { memory, packets, doorbell: agent.signal(1)? };

        // Packet 0 is at the bottom, with a tag so that it is not taken for the end.
        let tagged = |index| if index == 0 { this.index_mask() + 1 } else { index as u64 };
        for index in 1..packets {
            this.write(header(index) + offset_of!(Header, next), &U64::new(tagged(index - 1)));
        }
        let at = |offset: usize| U64::new(this.memory.address().get() + offset as u64);
        let control = Control {
            headers: at(header(0)),
            payloads: at(payloads(packets)),
            doorbell: this.doorbell.handle().get().into(),
            free_stack: tagged(packets - 1).into(),
            ready_stack: U64::ZERO,
            index_mask: this.index_mask().into(),
        };
        this.write(0, &control);
        Ok(this)
    }

    /// How many lanes can be in a call at once.
    pub(super) fn lanes(&self) -> usize {
        self.packets * LANES
    }

    /// Has `serve` answer each lane that is waiting, given its service's number. After an error its
    /// wave waits for ever, so that its kernel cannot seem to have succeeded.
    pub(super) fn serve_ready(
        &mut self,
        mut serve: impl FnMut(u32, Request) -> Result<Reply, ServiceError>,
    ) -> Result<(), ServiceError> {
        for (index, Header { active_lanes, service, .. }) in self.take_ready()?.into_iter().rev() {
            for lane in (0..LANES).filter(|lane| active_lanes.get() >> lane & 1 == 1) {
                let slot = payloads(self.packets) + (index * LANES + lane) * size_of::<Request>();
                let reply = serve(service.get(), self.read::<[U64; 8]>(slot).map(U64::get))?;
                self.write(slot, &reply.map(U64::new));
            }
            // Pairs with the wave's acquire of the flag.
            self.words()[(header(index) + offset_of!(Header, control)) / 4].store(0, Release);
        }
        Ok(())
    }

    /// The packets on the ready stack, the latest first. The whole list is read before any is
    /// answered, since its wave then reuses the link.
    fn take_ready(&mut self) -> Result<Vec<(usize, Header)>, ServiceError> {
        // SAFETY: the field is aligned and in bounds, and `&mut self` keeps the host's other accesses away.
        let mut tagged =
            u64::from_le(unsafe { self.memory.take_u64(offset_of!(Control, ready_stack)) });
        let mut ready = Vec::new();
        while tagged != 0 {
            let index = (tagged & self.index_mask()) as usize;
            if index >= self.packets {
                return Err(ServiceError::WildIndex { index, count: self.packets });
            } else if ready.len() == self.packets {
                return Err(ServiceError::Cycle);
            }
            let packet: Header = self.read(header(index));
            if packet.control.get() & WAITING == 0 {
                return Err(ServiceError::NotWaiting(index));
            }
            tagged = packet.next.get();
            ready.push((index, packet));
        }
        Ok(ready)
    }

    fn index_mask(&self) -> u64 {
        self.packets.next_power_of_two() as u64 - 1
    }

    fn words(&self) -> &[AtomicU32] {
        self.memory.words().expect("`new` checked it")
    }

    fn read<T: FromBytes + IntoBytes>(&self, offset: usize) -> T {
        let mut value = T::new_zeroed();
        words::read(self.words(), offset, value.as_mut_bytes()).expect("the index was checked");
        value
    }

    fn write(&self, offset: usize, value: &(impl IntoBytes + Immutable)) {
        words::write(self.words(), offset, value.as_bytes()).expect("the index was checked");
    }
}

fn header(index: usize) -> usize {
    size_of::<Control>() + index * size_of::<Header>()
}

fn payloads(packets: usize) -> usize {
    header(packets).next_multiple_of(size_of::<Request>())
}
