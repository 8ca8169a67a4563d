//! The start of the window: who the agent is, whether it lives, and a mailbox for one command.

use aql_core::{DeviceAddress, Status};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Description, Record, Word};

/// The first word of a window that has an agent: `AQLW`.
pub const MAGIC: u32 = u32::from_le_bytes(*b"AQLW");

/// The version of the protocol. Both sides must have the same.
pub const VERSION: u32 = 1;

/// What a [`Command`] asks for. An agent refuses a value that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation(pub u32);

impl Operation {
    /// Destroy every queue. A host begins with this, as the one before it may have been killed.
    pub const RESET: Self = Self(1);
    /// Start to serve a [`Queue`](crate::Queue), from its read index.
    pub const CREATE_QUEUE: Self = Self(2);
    /// Abandon a queue's work. After its answer the agent touches nothing that the queue named.
    pub const DESTROY_QUEUE: Self = Self(3);
}

/// What the host asks of the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Command {
    /// An [`Operation`].
    pub operation: U32,
    /// The address of the [`Queue`](crate::Queue) concerned, or 0.
    pub queue: U64,
}

impl Command {
    /// The command to do `operation` with `queue`.
    pub const fn new(operation: Operation, queue: DeviceAddress) -> Self {
        Self { operation: U32::new(operation.0), queue: U64::new(queue.get()) }
    }

    /// What to do.
    pub const fn operation(&self) -> Operation {
        Operation(self.operation.get())
    }

    /// The queue to do it with.
    pub const fn queue(&self) -> DeviceAddress {
        DeviceAddress::new(self.queue.get())
    }
}

/// The first 256 bytes of a window. The host writes only `asked` and `command`.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Header {
    /// [`MAGIC`], once the version and the description are in place.
    pub magic: Word,
    /// The agent's [`VERSION`].
    pub version: Word,
    /// What the agent is. It does not change while the agent runs.
    pub description: Record<Description>,
    /// A word that a live agent changes several times a second.
    pub heartbeat: Word,
    /// The value of `asked` for the last command that the agent has carried out.
    pub answered: Word,
    /// That command's `hsa_status_t`.
    pub status: Word,
    reserved: [Word; 13],
    /// The host adds 1 to this once a command is in place.
    pub asked: Word,
    /// The command. The host leaves it alone until `answered` equals `asked`.
    pub command: Record<Command>,
}

/// The agent's side.
impl Header {
    /// Opens the window for a host. A command that was meant for an earlier agent fails.
    pub fn announce(&self, description: &Description) {
        self.serve(|_| Err(Status::ERROR));
        self.description.set(description);
        self.version.store(VERSION);
        self.magic.store(MAGIC);
    }

    /// Has `carry_out` deal with the host's command if there is one.
    pub fn serve(&self, carry_out: impl FnOnce(Command) -> Result<(), Status>) {
        let asked = self.asked.load();
        if asked != self.answered.load() {
            let outcome = carry_out(self.command.get());
            self.status.store(outcome.err().unwrap_or(Status::SUCCESS).get());
            self.answered.store(asked);
        }
    }
}

/// The host's side.
impl Header {
    /// Posts a command. The one before it must have its [`answer`](Self::answer).
    pub fn ask(&self, command: Command) {
        self.command.set(&command);
        self.asked.store(self.asked.load().wrapping_add(1));
    }

    /// The status of the last command, once the agent has carried it out.
    pub fn answer(&self) -> Option<Status> {
        (self.answered.load() == self.asked.load()).then(|| Status::new(self.status.load()))
    }
}
