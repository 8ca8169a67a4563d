//! What packets and kernels can reach. No address outside the host's part of the window is followed.

use core::marker::PhantomData;

use aql_core::{DeviceAddress, SignalHandle, Status};
use aql_window::{Header, Signal, Window, Word};

use crate::board::Board;

/// Group and private memory. One workgroup runs at a time, so all queues share it.
pub struct Segments {
    pub(crate) group: [u8; Self::GROUP],
    pub(crate) private: [[u8; Self::PRIVATE]; 64],
}

impl Segments {
    pub(crate) const GROUP: usize = 64 << 10;
    pub(crate) const PRIVATE: usize = 16 << 10;

    /// A value for a `static`.
    pub const ZEROED: Self = Self { group: [0; _], private: [[0; _]; _] };
}

pub(crate) struct Memory<'a, B> {
    window: Window<'static>,
    pub(crate) segments: &'a mut Segments,
    board: PhantomData<B>,
}

impl<'a, B: Board> Memory<'a, B> {
    pub(crate) fn new(window: Window<'static>, segments: &'a mut Segments) -> Self {
        Self { window, segments, board: PhantomData }
    }

    /// Refuses an address before the end of the header. A packet that could write to the header
    /// could pose as the host, or change the agent's description.
    fn check_past_header(&self, address: u64) -> Result<(), Status> {
        let offset = address.saturating_sub(self.window.base().get());
        if offset < size_of::<Header>() as u64 { Err(Status::MEMORY_FAULT) } else { Ok(()) }
    }

    pub(crate) fn words(&self, address: DeviceAddress, bytes: usize) -> Result<&[Word], Status> {
        self.check_past_header(address.get())?;
        self.window.slice(address, bytes / 4).ok_or(Status::MEMORY_FAULT)
    }

    pub(crate) fn word(&self, address: DeviceAddress) -> Result<&Word, Status> {
        self.check_past_header(address.get())?;
        self.window.get(address).ok_or(Status::MEMORY_FAULT)
    }

    pub(crate) fn signal(&self, signal: SignalHandle) -> Result<&'static Signal, Status> {
        self.check_past_header(signal.get())?;
        self.window.signal(signal).ok_or(Status::MEMORY_FAULT)
    }

    pub(crate) fn load_signal(&self, signal: SignalHandle) -> Result<i64, Status> {
        B::drain();
        self.signal(signal).map(Signal::load)
    }
}
