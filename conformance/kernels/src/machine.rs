//! What a twin needs of the agent that runs it.

use core::time::Duration;

use aql_core::{DeviceAddress, Packet, PacketId, SignalHandle};

/// One dispatch's view of an agent.
///
/// A twin follows whatever addresses its arguments hold, so check them here.
pub trait Machine {
    /// A fault. The twin stops at the first one and returns it.
    type Error;

    /// Reads kernarg bytes, starting `offset` bytes into the block.
    fn kernargs(&mut self, offset: usize, bytes: &mut [u8]) -> Result<(), Self::Error>;

    /// An ordinary read, which may come from a cache until the next acquire fence.
    fn read(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<(), Self::Error>;

    /// An ordinary write, which may stay in a cache until the next release fence.
    fn write(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<(), Self::Error>;

    /// An atomic load at system scope, which no cache may answer.
    fn load_acquire(&mut self, address: DeviceAddress) -> Result<u32, Self::Error>;

    /// An atomic store at system scope, which no cache may hold back.
    fn store_release(&mut self, address: DeviceAddress, value: u32) -> Result<(), Self::Error>;

    /// A signal's value at this moment.
    fn signal_load(&mut self, signal: SignalHandle) -> Result<i64, Self::Error>;

    /// Adds to a signal atomically. Nobody needs waking.
    fn signal_add(&mut self, signal: SignalHandle, amount: i64) -> Result<(), Self::Error>;

    /// The workgroup's group memory: as many bytes as the packet asks for, holding anything.
    fn group_memory(&mut self) -> &mut [u8];

    /// The private memory of the workgroup's `item`th work-item: as many bytes as the packet asks
    /// for, holding anything. No twin asks for an `item` above 63 within its workgroup limit.
    fn private_memory(&mut self, item: u32) -> &mut [u8];

    /// The dispatch's packet.
    fn packet(&self) -> Packet;

    /// That packet's id.
    fn packet_id(&self) -> PacketId;

    /// The time since the dispatch was launched.
    fn elapsed(&self) -> Duration;
}

/// How a call of a twin ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// The workgroup has finished.
    Done,
    /// It is waiting. Do other work, then call again with the same workgroup; there is no state
    /// to keep in between.
    Pending,
    /// It raised an exception, which fails the queue.
    Trapped,
}
