use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{DeviceAddress, Header, Packet, PacketType, SignalHandle};

/// An `hsa_agent_dispatch_packet_t`: calls a function built into the agent.
///
/// ROCm's GPUs have no such functions; soft queues and [gem5](crate::gem5) do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C, align(8))]
pub struct AgentDispatch {
    pub(crate) header: U16,
    pub(crate) function: U16,
    pub(crate) reserved0: U32,
    pub(crate) return_address: U64,
    pub(crate) args: [U64; 4],
    pub(crate) reserved2: U64,
    pub(crate) completion_signal: U64,
}

assert_layout!(AgentDispatch, size 64, {
    header: 0, function: 2, reserved0: 4, return_address: 8, args: 16, reserved2: 48, completion_signal: 56,
});
typed_packet!(AgentDispatch);

impl AgentDispatch {
    /// A call with system-scope fences, and no barrier bit, arguments or signal.
    #[inline]
    pub const fn new(function: u16) -> Self {
        Self::view(Packet::INVALID.with_header(Header::new(PacketType::AgentDispatch)))
            .with_function(function)
    }

    accessors! {
        /// The function's code, whose meaning the agent defines.
        function, with_function: u16;
        /// Where the function puts its result.
        return_address, with_return_address: DeviceAddress;
    }

    /// The function's arguments.
    #[inline]
    pub const fn args(&self) -> [u64; 4] {
        let [a, b, c, d] = self.args;
        [a.get(), b.get(), c.get(), d.get()]
    }

    /// Sets [`args`](Self::args).
    #[inline]
    #[must_use]
    pub const fn with_args(mut self, [a, b, c, d]: [u64; 4]) -> Self {
        self.args = [U64::new(a), U64::new(b), U64::new(c), U64::new(d)];
        self
    }
}
